"""Whom each deletion removes at a time, and whether anything is then left to estimate."""

import numpy as np

from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Grouping
from jmreport.errors import Problems, RefusalError
from jmreport.model.arrays import Ints
from jmreport.model.design import Cause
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
    spec_file: SpecFile, units: Units, causes: tuple[Cause, ...], problems: Problems
) -> None:
    for name, deletion in spec_file.spec.deletions.items():
        if deletion.kind == "risk_set":
            if causes and not any(each.contrasts or each.associations for each in causes):
                cause = "The hazard has no covariate or association for a Cox model to estimate."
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


def _each_holds_a_stratum(codes: Ints, labels: tuple[str, ...], causes: tuple[Cause, ...]) -> bool:
    strata = (codes[c.strata == k] for c in causes for k in range(len(c.stratum_labels)))
    return len({own[0] for own in strata if (own == own[0]).all()}) == len(labels)
