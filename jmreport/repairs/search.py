"""Tries the whole menu, ranks it by BIC, and applies the best repairs together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

from jmreport.alternatives.ratios import LEVEL, chi_square_p
from jmreport.data import Cohort
from jmreport.inference.study import Study
from jmreport.inference.working import is_hard
from jmreport.parallel import Workers
from jmreport.repairs.clearing import firm_flags
from jmreport.repairs.edits import Edit, Repairable
from jmreport.repairs.menu import MENU
from jmreport.repairs.screening import rough_fit
from jmreport.repairs.shifts import answers_of
from jmreport.repairs.trials import Trials
from jmreport.results.answer.repairs import Repair, RepairsResult
from jmreport.results.checks import CheckResult
from jmreport.spec import SpecFile
from jmreport.spec.loading import with_changes

LEADERS = 3
# Beyond this many edits, they are screened even where a fit is cheap.
MANY_EDITS = 40
# How many further repairs are tried on top of the best, where a fit is cheap and where it is dear.
FURTHER, FURTHER_IF_DEAR = 4, 1

Tried = tuple[Edit, Repair]


def menu_for(spec_file: SpecFile, cohort: Cohort) -> Iterator[Edit]:
    """The edits that leave a valid spec."""
    model = Repairable(spec_file.spec, cohort)
    for kind, edits in MENU.items():
        for edit in edits(model):
            if with_changes(spec_file, edit.change) is not None:
                yield replace(edit, kind=kind)


@dataclass(frozen=True)
class Ranking:
    trials: Trials
    tried: list[Tried]
    """The best first."""

    @staticmethod
    def of(
        spec_file: SpecFile,
        cohort: Cohort,
        study: Study,
        workers: Workers,
        checks: Sequence[CheckResult] | None = None,
    ) -> Ranking:
        """With the `checks`, each repair that is proposed has its flags and shifts."""
        edits, fit = list(menu_for(spec_file, cohort)), study.fit
        trials = Trials(spec_file, cohort.as_stored(), study, len(edits))
        if checks is not None:
            answers = answers_of(trials.primary, trials.primary)
            trials = replace(trials, answers=answers, flags=firm_flags(checks))
        if not is_hard(fit) and len(edits) <= MANY_EDITS:
            return Ranking(trials, _in_order(_tried(trials, edits, workers)))
        rough = rough_fit(fit.model, fit.data, fit)
        screen = replace(trials, rough_value=None if rough.failure else rough.log_likelihood)
        screened = Ranking(trials, _in_order(_tried(screen, edits, workers)))
        chosen = [edit for edit, repair in screened.leaders if repair.screened]
        exact = _tried(trials, chosen, workers)
        others = [each for each in screened.tried if each[0] not in chosen]
        if chosen and not any(repair.proposed for _, repair in exact):
            # A rough gain is no ground on its own.
            others = [(e, r.model_copy(update={"proposed": False})) for e, r in others]
        return Ranking(trials, _in_order(exact + others))

    @property
    def proposed(self) -> list[Tried]:
        """The best of each kind and target."""
        best: dict[tuple[str, str], Tried] = {}
        for edit, repair in self.tried:
            if repair.proposed:
                best.setdefault((edit.kind, edit.target), (edit, repair))
        return list(best.values())

    @property
    def leaders(self) -> list[Tried]:
        """Those that gain most. A smaller gain joins them if it matters more to the answer."""
        proposed = sorted(self.proposed, key=lambda each: each[1].screened)
        most = max(proposed, key=lambda each: _consequence(each[1]), default=None)
        return [
            each
            for place, each in enumerate(proposed)
            if place < LEADERS or (each is most and _consequence(each[1]) > 0)
        ]

    def together(self, workers: Workers) -> tuple[list[Repair], Repair | None]:
        """The best repair, then each further one that still gains, and all of those at once."""
        first, *others = [each for each in self.proposed if not each[1].screened] or [None]
        if first is None:
            return [], None
        (applied, whole), mended = first, [first[1]]
        # What moves the answer must not be left out for the sake of a larger gain.
        leaders = self.leaders
        others.sort(key=lambda each: -inf if each in leaders else -_consequence(each[1]))
        offered = None
        for edit, alone in others[: FURTHER_IF_DEAR if is_hard(self.trials.study.fit) else FURTHER]:
            if offered is None:
                offered = {_identity(e): e for e in menu_for(*self.trials.built(applied))}
            if (again := offered.get(_identity(edit))) is not None:
                [(both, found)] = _tried(self.trials, [applied.then(again)], workers)
                if _still_gains(whole, found, again, self.trials.n_tried):
                    applied, whole, offered = both, found, None
                    mended.append(alone)
        return mended, whole


def repairs_of(
    spec_file: SpecFile,
    cohort: Cohort,
    study: Study,
    checks: Sequence[CheckResult],
    workers: Workers,
) -> RepairsResult:
    ranking = Ranking.of(spec_file, cohort, study, workers, checks)
    mended, together = ranking.together(workers)
    leaders = [repair for _, repair in ranking.leaders if not repair.screened]
    return RepairsResult(
        flags=tuple(ranking.trials.flags),
        tried=tuple(r.model_copy(update={"clears": None, "shifts": ()}) for _, r in ranking.tried),
        leaders=(*leaders, *(repair for repair in mended if repair not in leaders)),
        mended=tuple(mended),
        together=together,
    )


def _tried(trials: Trials, edits: list[Edit], workers: Workers) -> list[Tried]:
    label = "Repairs" if trials.rough_value is None else "Repairs (screening)"
    return list(zip(edits, workers.map(label, trials, edits) if edits else (), strict=True))


def _in_order(tried: list[Tried]) -> list[Tried]:
    def rank(repair: Repair) -> tuple[bool, float]:
        return not repair.proposed, inf if repair.bic_change is None else repair.bic_change

    return sorted(tried, key=lambda each: rank(each[1]))


def _identity(edit: Edit) -> tuple[str, str, str]:
    return edit.kind, edit.target, edit.does


def _consequence(repair: Repair) -> float:
    """The size of its shift, if that matters."""
    shift = repair.largest_shift
    return abs(shift.in_se or 0) if shift and shift.matters else 0.0


def _still_gains(before: Repair, after: Repair, edit: Edit, n_tried: int) -> bool:
    if not after.proposed or (after.bic_change or 0) >= (before.bic_change or 0):
        return False
    added = (after.parameters or 0) - (before.parameters or 0) + edit.beyond
    p = chi_square_p(2 * ((after.gain or 0) - (before.gain or 0)), max(added, 1), False)
    return p * n_tried <= LEVEL
