"""Tries the whole menu, ranks it by BIC, and applies the best repairs together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

from jmreport.alternatives.ratios import LEVEL
from jmreport.data import Cohort
from jmreport.inference.study import Study
from jmreport.inference.working import is_hard
from jmreport.parallel import Workers
from jmreport.repairs.edits import Edit, Repairable
from jmreport.repairs.menu import MENU
from jmreport.repairs.screening import rough_fit
from jmreport.repairs.shifts import answers_of, shifts
from jmreport.repairs.trials import Trials
from jmreport.results.answer.repairs import Repair, RepairsResult, firm_flags
from jmreport.results.checks import CheckResult
from jmreport.spec import SpecFile
from jmreport.spec.loading import with_changes

LEADERS = 3
# Beyond either, the menu is screened although the model is not hard.
MANY_EDITS, MANY_MEASUREMENTS = 40, 50_000
MOST_TOGETHER = 5
# In standard errors: how far a rough fit of the model itself may be out.
ROUGH_SHIFT = 0.1

Tried = tuple[Edit, Repair]


def menu_for(spec_file: SpecFile, cohort: Cohort) -> Iterator[Edit]:
    """The edits that leave a valid spec."""
    model = Repairable(spec_file.spec, cohort)
    for kind, edits in MENU.items():
        for edit in edits(model):
            if with_changes(spec_file, edit.change) is not None:
                yield replace(edit, kind=kind)


def ranked(
    spec_file: SpecFile,
    cohort: Cohort,
    study: Study,
    workers: Workers,
    checks: Sequence[CheckResult] | None = None,
) -> tuple[Trials, list[Tried]]:
    """The whole menu, with the best first. Given the `checks`, each repair that is proposed has its
    shifts and, unless the menu was screened, the flags that it clears."""
    edits, fit = list(menu_for(spec_file, cohort)), study.fit
    rough = rough_fit(fit.model, fit.data, fit)
    error = 0.0 if rough.failure else rough.log_likelihood - fit.log_likelihood
    is_large = len(edits) > MANY_EDITS or fit.data.visit_counts.sum() > MANY_MEASUREMENTS
    is_dear = bool(is_large or is_hard(fit))
    trials = Trials(spec_file, cohort.as_stored(), study, len(edits), error, screening=is_dear)
    if checks is not None:
        primary = trials.primary
        answers = answers_of(primary, primary)
        own = shifts(primary, answers, replace(primary, fit=rough))
        unplaced = frozenset(s.name for s in own if s.in_se is None or abs(s.in_se) > ROUGH_SHIFT)
        trials = replace(trials, answers=answers, flags=firm_flags(checks), unplaced=unplaced)
    return trials, _in_order(_tried(trials, edits, workers))


def repairs_of(
    spec_file: SpecFile,
    cohort: Cohort,
    study: Study,
    checks: Sequence[CheckResult],
    workers: Workers,
) -> RepairsResult:
    trials, tried = ranked(spec_file, cohort, study, workers, checks)
    eligible = _best_of_each(tried)
    leaders = _leaders(eligible)
    if trials.screening:
        trials, chosen = replace(trials, screening=False), [edit for edit, _ in leaders]
        again = _in_order(_tried(trials, chosen, workers))
        eligible = leaders = _best_of_each(again)
        # On its own, a screened gain is no ground for a proposal.
        doubt = {} if leaders else {"proposed": False}
        others = [(e, r.model_copy(update=doubt)) for e, r in tried if e not in chosen]
        tried = _in_order(again + others)
    # What moves the answer goes before a larger gain that does not.
    rest = sorted(
        (each for each in eligible if each not in leaders), key=_consequence, reverse=True
    )
    mended, together = _together(trials, [*leaders, *rest][:MOST_TOGETHER], workers)
    shown = [repair for _, repair in leaders]
    return RepairsResult(
        flags=tuple(trials.flags),
        tried=tuple(r.model_copy(update={"clears": None, "shifts": ()}) for _, r in tried),
        leaders=(*shown, *(repair for repair in mended if repair not in shown)),
        mended=tuple(mended),
        together=together,
        rough_error=abs(trials.rough_error),
    )


def _best_of_each(tried: list[Tried]) -> list[Tried]:
    """Kind and target, among those that are proposed."""
    best: dict[tuple[str, str], Tried] = {}
    for edit, repair in tried:
        if repair.proposed:
            best.setdefault((edit.kind, edit.target), (edit, repair))
    return list(best.values())


def _leaders(proposed: list[Tried]) -> list[Tried]:
    """Those that gain most, and the one that matters most to the answer."""
    most = max(proposed, key=_consequence, default=None)
    return [
        each
        for place, each in enumerate(proposed)
        if place < LEADERS or (each is most and _consequence(each) > 0)
    ]


def _together(
    trials: Trials, proposed: list[Tried], workers: Workers
) -> tuple[list[Repair], Repair | None]:
    """The first repair, then each further one that still gains, and all of those at once."""
    if not proposed:
        return [], None
    (applied, whole), mended, offered = proposed[0], [proposed[0][1]], None
    for edit, alone in proposed[1:]:
        if offered is None:
            offered = {_identity(each): each for each in menu_for(*trials.built(applied))}
        if (again := offered.get(_identity(edit))) is not None:
            [(both, found)] = _tried(trials, [applied.then(again)], workers)
            if _still_gains(whole, found, again, trials):
                applied, whole, offered = both, found, None
                mended.append(alone)
    return mended, whole


def _tried(trials: Trials, edits: list[Edit], workers: Workers) -> list[Tried]:
    label = "Repairs (screening)" if trials.screening else "Repairs"
    return list(zip(edits, workers.map(label, trials, edits) if edits else (), strict=True))


def _in_order(tried: list[Tried]) -> list[Tried]:
    def rank(repair: Repair) -> tuple[bool, float]:
        return not repair.proposed, inf if repair.bic_change is None else repair.bic_change

    return sorted(tried, key=lambda each: rank(each[1]))


def _identity(edit: Edit) -> tuple[str, str, str]:
    return edit.kind, edit.target, edit.does


def _consequence(tried: Tried) -> float:
    """The size of its shift, if that matters."""
    shift = tried[1].largest_shift
    return abs(shift.in_se or 0) if shift and shift.matters else 0.0


def _still_gains(before: Repair, after: Repair, edit: Edit, trials: Trials) -> bool:
    doubt = abs(trials.rough_error) * after.screened
    if not after.proposed or (after.bic_change or 0) + 2 * doubt >= (before.bic_change or 0):
        return False
    added = (after.parameters or 0) - (before.parameters or 0)
    p = edit.p_value((after.gain or 0) - (before.gain or 0) - doubt, added)
    return p * trials.n_tried <= LEVEL
