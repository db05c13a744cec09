"""Whom each deletion removes at a time, and whether anything is then left to estimate."""

import numpy as np

from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Grouping
from jmreport.errors import Problems, RefusalError
from jmreport.model.arrays import Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.design import FRAILTY, Cause
from jmreport.spec import SpecFile
from jmreport.spec.deletions import SUBJECT

Units = dict[str, tuple[Ints, tuple[str, ...]]]
"""By a deletion's `unit`: each subject's code, and the labels."""


def deletion_units(spec_file: SpecFile, scope: Scope, problems: Problems) -> Units:
    everyone = np.arange(len(scope.subject_ids))
    units = {SUBJECT: (everyone, scope.subject_ids)}
    for check, settings in spec_file.spec.deletions.items():
        name = settings.unit
        if name in units:
            continue
        with problems.gathering(), spec_file.at("deletions", check, "unit"):
            if name.casefold() == scope.owner(name, [SUBJECT]).source.id.casefold():
                units[name] = units[SUBJECT]
                continue
            why = "every subject belongs to one unit"
            steps = scope.require_constant(name, scope.covariate(name), why)
            scope.require_everyone(name, steps, why)
            grouping = Grouping(steps, np.unique(steps.values))
            if len(grouping.values) < 2:
                cause = f"{name} is the same for everyone, so deleting it would leave nobody."
                raise RefusalError(cause, "Use another column, or `subject`.")
            units[name] = grouping.at(everyone, np.zeros(len(everyone))), grouping.labels
    return units


def require_estimable_deletions(
    spec_file: SpecFile,
    units: Units,
    causes: tuple[Cause, ...],
    follow_up: FollowUp | None,
    problems: Problems,
) -> None:
    """`causes` are all the events, in the order of their indices."""
    for name, deletion in spec_file.spec.deletions.items():
        if deletion.kind == "risk_set":
            if causes and follow_up and (cause := _why_nothing_for_cox(causes, follow_up)):
                problems.append(
                    spec_file.problem(("deletions", name), cause, "Use another `kind`.")
                )
        elif deletion.unit in units and _each_holds_a_stratum(*units[deletion.unit], causes):
            cause = (
                f"Deleting any one {deletion.unit} removes a whole stratum of a hazard, so no "
                "refit could estimate that stratum's baseline."
            )
            remedy = "Use `kind: risk_set`, whose Cox model has no baseline, or another `unit`."
            problems.append(spec_file.problem(("deletions", name, "unit"), cause, remedy))


def why_no_risk_sets(cause: Cause, index: int, follow_up: FollowUp) -> str | None:
    """Why this event can have no Cox model, if it cannot."""
    if index not in follow_up.recurrences:
        if cause.in_intervals:
            return "it is known only within intervals, and a Cox risk set needs exact times"
        if follow_up.in_interval.any():
            return (
                "a competing event is known only within intervals, so who was still at risk is "
                "not known"
            )
        return None
    if cause.on_gap_time:
        return (
            "it is on gap time, where a Cox model without its frailty would be biased by the many "
            "short gaps of frail subjects"
        )
    seen = follow_up.occurrences(index)
    if ((np.diff(seen.unit) == 0) & (np.diff(seen.time) == 0)).any():
        return "a subject has two occurrences at one time, and a Cox risk set allows it only one"
    return None


def _why_nothing_for_cox(causes: tuple[Cause, ...], follow_up: FollowUp) -> str | None:
    reasons = []
    for index, each in enumerate(causes):
        if reason := why_no_risk_sets(each, index, follow_up):
            reasons.append(f"No Cox model can be fitted to {each.name}: {reason}.")
        elif each.contrasts or any(a.form != FRAILTY for a in each.associations):
            return None
    if len(reasons) < len(causes):
        which = "The other hazards have" if reasons else "The hazard has"
        other = " but a frailty" * any(a.form == FRAILTY for c in causes for a in c.associations)
        reasons.append(f"{which} no covariate or association{other} for a Cox model to estimate.")
    return " ".join(reasons)


def _each_holds_a_stratum(codes: Ints, labels: tuple[str, ...], causes: tuple[Cause, ...]) -> bool:
    strata = (codes[c.strata == k] for c in causes for k in range(len(c.stratum_labels)))
    return len({own[0] for own in strata if (own == own[0]).all()}) == len(labels)
