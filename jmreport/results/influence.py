"""Martingale residuals, case deletions and the subjects that lead them."""

from typing import Literal

from pydantic import Field

from jmreport.results.base import Number, Numbers, Record


class FollowUpRecords(Record):
    """One entry for each subject, in the order of `subjects`."""

    subjects: tuple[str, ...]
    entry: Numbers
    time: Numbers
    event: tuple[str | None, ...]
    """None where censored."""
    martingale: dict[str, Numbers]
    """By event."""
    after: Numbers = ()
    """Where some events lie within intervals: the last time known to be free of any."""
    occurrences: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    """How many, by recurrent event."""

    def had(self, event: str) -> list[bool]:
        if event in self.occurrences:
            return [count > 0 for count in self.occurrences[event]]
        return [ending == event for ending in self.event]


class Shifts(Record):
    """One parameter under a deletion. Shifts are in full-data standard errors."""

    parameter: str
    estimand: str = ""
    """Set where this is a row of an estimand. Those come first, and the primary one leads."""
    estimate: Number
    se: Number
    is_coefficient: bool
    """Whether zero means no effect."""
    largest_unit: str | None
    largest_shift: Number
    largest_is_exact: bool
    exact: Numbers = ()
    """By unit; None where it was not refitted, or its refit failed. This column and those below
    are kept for the survival parameters (in a model without any, for the coefficients), and
    for the parameter and the coefficient with the largest shift."""
    one_step: Numbers = ()
    score_own_event: Numbers = ()
    score_at_risk: Numbers = ()


class Crossing(Record):
    """A deletion that carries the 95% interval onto zero, or off it, with the SE after deletion."""

    unit: str
    parameter: str
    exact: bool
    estimate: Number
    lower: Number
    upper: Number


class FailedRefit(Record):
    unit: str
    cause: str


class LeftOut(Record):
    name: str
    """An event, or one term of its hazard."""
    reason: str


class DeletionResult(Record):
    id: str
    kind: Literal["conditional", "full", "risk_set"]
    ties: Literal["efron", "breslow"]
    unit: str
    failure: str | None = None
    """Why no deletion could be made at all."""
    units: tuple[str, ...] = ()
    refitted: int = 0
    shifts: tuple[Shifts, ...] = ()
    failed_refits: tuple[FailedRefit, ...] = ()
    crossings: tuple[Crossing, ...] = ()
    leaders: tuple[str, ...] = ()
    """The units with the largest shift in the first estimand or, with none, in any parameter."""
    left_out: tuple[LeftOut, ...] = ()
    """What the Cox models of a `risk_set` deletion cannot hold."""


class TrajectoryRecord(Record):
    endpoint: str
    times: Numbers
    observed: Numbers
    """Ordinal levels are coded 0, 1, 2, ..."""
    grid: Numbers
    fitted: Numbers
    """The mean response on the grid, at the subject's E[b | measurements]."""


class RiskSetRecord(Record):
    """The event times at which a subject was at risk."""

    event: str
    times: Numbers
    sizes: tuple[int, ...]


class CaseCard(Record):
    subject: str
    covariates: dict[str, Number]
    trajectories: tuple[TrajectoryRecord, ...]
    risk_sets: tuple[RiskSetRecord, ...]
    """Of the terminal events, unless some lie within intervals."""
    occurrences: dict[str, Numbers] = Field(default_factory=dict)
    """Their times, by recurrent event."""
