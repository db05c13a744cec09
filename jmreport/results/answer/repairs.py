"""Edits of the spec that were tried on the data, and whether they would change the answer."""

from collections.abc import Sequence

import pandas as pd

from jmreport.results.answer.estimands import EstimandRow, Scale
from jmreport.results.base import Number, Record
from jmreport.results.checks import CheckResult, Label, Statistic

# A bias of a third of a standard error takes about a point off a 95% interval's coverage.
SHIFT_THAT_MATTERS = 1 / 3


class Flag(Record):
    """A statistic of the prespecified model that is flagged after adjustment."""

    check: str
    label: Label


def firm_flags(checks: Sequence[CheckResult]) -> dict[Flag, Statistic]:
    every = ((check, each) for check in checks for each in check.statistics)
    return {Flag(check=c.id, label=s.label): s for c, s in every if c.holds(s)}


class Shift(Record):
    """One estimate under the prespecified model, and under a repaired one."""

    name: str
    """Of the estimand's row, or of the coefficient."""
    estimand: str = ""
    """Empty for a coefficient."""
    before: EstimandRow
    after: EstimandRow | None = None
    scale: Scale = "same"
    not_comparable: str | None = None
    """Why there is no `after`."""

    @property
    def in_se(self) -> float | None:
        """In the prespecified model's SEs. On another scale, the change of estimate / SE."""
        before, after = self.before, self.after
        if after is None or before.estimate is None or after.estimate is None or not before.se:
            return None
        if self.scale == "same":
            return (after.estimate - before.estimate) / before.se
        turn = -1 if self.scale == "decreasing" else 1
        return turn * after.estimate / after.se - before.estimate / before.se if after.se else None

    @property
    def changes_conclusion(self) -> bool | None:
        """Whether the intervals lie differently about zero. None where that cannot be said."""
        before, after = _side(self.before), _side(self.after) if self.after else None
        if before is None or after is None:
            return None
        return before != (-after if self.scale == "decreasing" else after)

    @property
    def matters(self) -> bool | None:
        if self.in_se is None:
            return None
        return abs(self.in_se) >= SHIFT_THAT_MATTERS or bool(self.changes_conclusion)


def _side(row: EstimandRow) -> int | None:
    """Only a row that is tested against zero has a conclusion."""
    if row.lower is None or row.upper is None or row.p_value is None:
        return None
    return (row.lower > 0) - (row.upper < 0)


class Repair(Record):
    kind: str
    target: str
    """The endpoint or event, or `model`."""
    does: str
    """The edit in words, such as `add a random slope in year`."""
    change: str
    """The YAML to merge over the spec."""
    failure: str | None = None
    gain: Number = None
    """In log-likelihood, on the raw columns' scale."""
    parameters: int | None = None
    """How many more than the prespecified model."""
    bic_change: Number = None
    p_value: Number = None
    p_adjusted: Number = None
    """Over all that were tried."""
    screened: bool = False
    """Its gain is from a rough fit."""
    proposed: bool = False
    clears: tuple[Flag, ...] | None = None
    """Of a leader. None where the checks were not computed under it."""
    shifts: tuple[Shift, ...] = ()
    """Of a leader. Each estimand's comparisons or, with no estimand, the coefficients."""

    @property
    def largest_shift(self) -> Shift | None:
        """Of the primary estimand, or among the coefficients. A changed conclusion comes first."""
        own = [each for each in self.shifts if each.estimand == self.shifts[0].estimand]
        return max(own, key=lambda s: (bool(s.changes_conclusion), abs(s.in_se or 0)), default=None)


class RepairsResult(Record):
    flags: tuple[Flag, ...] = ()
    tried: tuple[Repair, ...] = ()
    """In order of rank, with those that failed last."""
    leaders: tuple[Repair, ...] = ()
    """The best proposed repairs, at most one of each kind and target."""
    mended: tuple[Repair, ...] = ()
    """The leaders that still gain once those before them are applied."""
    together: Repair | None = None
    """All of `mended` at once."""
    rough_error: Number = None
    """By how much a rough fit misses the prespecified model's own log-likelihood."""
    failure: str | None = None


def repairs_table(repairs: RepairsResult) -> pd.DataFrame:
    columns = ["kind", "target", "gain", "parameters", "p_adjusted", "proposed", "change"]
    columns += ["failure", "does", "bic_change", "p_value", "screened"]
    rows = [(k, *(getattr(each, c) for c in columns)) for k, each in enumerate(repairs.tried, 1)]
    numbers = dict.fromkeys(("gain", "p_adjusted", "bic_change", "p_value"), "float64")
    return pd.DataFrame(rows, columns=["rank", *columns]).astype(numbers | {"parameters": "Int64"})
