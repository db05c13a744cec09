"""Marks each acceptance criterion as met, not met or not judged, from the stored results."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from jmreport.report.presentation import Criterion
from jmreport.report.views.challenges import challenges
from jmreport.report.views.findings import ran
from jmreport.report.views.risks import risk_views
from jmreport.results import Results


@dataclass(frozen=True)
class Mark:
    criterion: Criterion
    verdict: Literal["met", "not met", "not judged"]
    value: float | None = None
    """The count, move or AUC that was found."""
    gap: str | None = None
    """Why it was not judged."""


def marked(criterion: Criterion, results: Results) -> Mark:
    if not results.fit.converged:
        return Mark(criterion, "not judged", gap="no_fit")
    return _KINDS[criterion.kind](criterion, results)


def _mark(criterion: Criterion, missed: bool, value: float | None, gap: str | None) -> Mark:
    """A miss stands whatever else is unknown, but a gap is never a pass."""
    if missed:
        return Mark(criterion, "not met", value)
    return Mark(criterion, "not judged" if gap else "met", value, gap)


def _no_flag(criterion: Criterion, results: Results) -> Mark:
    """A statistic that the fit matches by construction is no test, and leaves no gap."""
    checks = [c for c in results.checks if c.id in criterion.checks or not criterion.checks]
    chosen = [
        (check, s)
        for check in checks
        for s in check.statistics
        if s.reason != "matched_by_fit" and (not criterion.of or criterion.of in s.label.of)
    ]
    used = {check.id for check, _ in chosen}
    gaps = {
        "failed": len(ran(checks)) < len(checks),
        "untested": not chosen or not used.issuperset(criterion.checks),
        "inconclusive": any(s.verdict == "inconclusive" for _, s in chosen),
        "out_of_reach": bool(used.intersection(results.multiplicity.out_of_reach)),
        "in_doubt": any(check.in_doubt for check, _ in chosen),
    }
    flags = sum(check.holds(s) for check, s in chosen)
    return _mark(criterion, flags > 0, flags, next(filter(gaps.get, gaps), None))


def _same_conclusion(criterion: Criterion, results: Results) -> Mark:
    found = challenges(results).get(criterion.under or "")
    if found is None or not _has_conclusion(results):
        return _mark(criterion, False, None, "no_conclusion")
    return _mark(criterion, found.overturns, None, found.gap)


def _largest_move(criterion: Criterion, results: Results) -> Mark:
    if (found := challenges(results).get(criterion.under or "")) is None:
        return _mark(criterion, False, None, "no_conclusion")
    missed = (found.largest_move or 0) > (criterion.at_most or 0)
    gap = found.gap or (None if found.has_every_move else "other_scale")
    return _mark(criterion, missed, found.largest_move, gap)


def _overturning_set(criterion: Criterion, results: Results) -> Mark:
    found = next((each for each in results.overturning if each.unit == "subject"), None)
    if found is None:
        return _mark(criterion, False, None, "not_run")
    least = criterion.at_least or 0
    if found.removed:
        return _mark(criterion, len(found.removed) < least, len(found.removed), None)
    return _mark(criterion, False, None, "stopped" if found.searched + 1 < least else None)


def _auc(criterion: Criterion, results: Results) -> Mark:
    """The least over landmarks and events."""
    chosen = [p for p in results.predictions if p.id == f"predictions.{criterion.prediction}"]
    views = [seen for prediction in chosen for seen in risk_views(prediction)]
    scores = [seen.stored.accuracy for seen in views if not seen.biased]
    areas = [each.auc.value for each in scores if each and each.auc.value is not None]
    due = sum(max(len(at.events), 1) for prediction in chosen for at in prediction.landmarks)
    least = min(areas, default=None)
    missed = least is not None and least < (criterion.at_least or 0)
    return _mark(criterion, missed, least, None if 0 < due == len(areas) else "unmeasured")


def _has_conclusion(results: Results) -> bool:
    return all(row.p_value is not None for row in results.estimands[0].comparisons)


_KINDS: dict[str, Callable[[Criterion, Results], Mark]] = {
    "no_flag": _no_flag,
    "same_conclusion": _same_conclusion,
    "largest_move": _largest_move,
    "overturning_set": _overturning_set,
    "auc": _auc,
}
