"""What each way of challenging the primary estimand did to it."""

from collections.abc import Sequence
from dataclasses import dataclass

from jmreport.report.views.answers import beside_alternatives
from jmreport.report.views.findings import ran
from jmreport.report.views.shifts import view
from jmreport.results import Results
from jmreport.results.answer.estimands import EstimandResult
from jmreport.results.answer.repairs import firm_flags
from jmreport.results.influence import DeletionResult


@dataclass(frozen=True)
class Challenge:
    source: str
    overturns: bool = False
    """Under something that was tried, the interval lies otherwise about zero."""
    largest_move: float | None = None
    """In the primary model's SEs, without its sign."""
    gap: str | None = None
    """Why what was tried does not settle it: not_run, failed, unmended or unchecked."""
    has_every_move: bool = True
    """An alternative on another scale has a conclusion, but no move."""


def challenges(results: Results) -> dict[str, Challenge]:
    """By source. There are none unless the primary estimand is a finding, with an interval."""
    first = results.estimands[0] if results.estimands and results.fit.converged else None
    if first is None or first.zero_by_design or first.held:
        return {}
    if (row := first.leading) is None or row.lower is None or not row.se:
        return {}
    found = _repairs(results), _alternatives(results, first), _deletions(results.deletions, first)
    return {each.source: each for each in found}


def _repairs(results: Results) -> Challenge:
    """With no flag after adjustment, there is nothing to repair and nothing has moved."""
    checks = [check for check in results.checks if check.kind != "dropout"]
    flags = set(firm_flags(checks))
    judged = any(check.count("flagged") or check.count("not flagged") for check in checks)
    searched = judged and len(ran(checks)) == len(checks) and not results.multiplicity.out_of_reach
    unchecked = None if searched and not results.fit.boundaries else "unchecked"
    if (repairs := results.repairs) is None:
        return Challenge("repairs", gap="not_run" if flags else unchecked)
    tried = [*repairs.leaders, *filter(None, [repairs.together])]
    name = results.estimands[0].name
    own = [[shift for shift in repair.shifts if shift.estimand == name] for repair in tried]
    shifts = [shift for each in own for shift in each]
    moves = [abs(shift.in_se) for shift in shifts if shift.in_se is not None]
    cleared = {flag for repair in tried for flag in repair.clears or ()}
    failed = repairs.failure or not all(own) or len(moves) < len(shifts)
    return Challenge(
        "repairs",
        any(shift.changes_conclusion for shift in shifts),
        max(moves, default=None),
        "failed" if failed else "unmended" if flags - cleared else unchecked,
    )


def _alternatives(results: Results, estimand: EstimandResult) -> Challenge:
    others = beside_alternatives(estimand, results.alternatives)[1:]
    moves = [each.distance for each in others if each.move is not None]
    return Challenge(
        "alternatives",
        any(each.overturns for each in others),
        max(moves, default=None),
        "not_run" if not others else "failed" if any(each.gap for each in others) else None,
        len(moves) == len(others),
    )


def _deletions(deletions: Sequence[DeletionResult], estimand: EstimandResult) -> Challenge:
    """A Cox model has no estimand."""
    names = {row.name(estimand.name) for row in estimand.comparisons}
    joint = [deletion for deletion in deletions if deletion.kind != "risk_set"]
    own = [[s.largest_shift for s in d.shifts if s.parameter in names] for d in joint]
    failed = any(not each or None in each for each in own) or any(
        deletion.failed_refits or view(deletion).without_value for deletion in joint
    )
    return Challenge(
        "deletions",
        any(crossing.parameter in names for d in joint for crossing in d.crossings),
        max((abs(shift) for each in own for shift in each if shift is not None), default=None),
        "not_run" if not joint else "failed" if failed else None,
    )
