"""All that the report shows: the content of results.json."""

from typing import Any, Literal

from pydantic import Field, model_validator

from jmreport.results.answer.alternatives import ModelResult
from jmreport.results.answer.estimands import (
    EstimandResult,
    Overturning,
    ReplicatedEstimate,
    TippingResult,
)
from jmreport.results.answer.repairs import RepairsResult
from jmreport.results.base import Number, Record
from jmreport.results.checks import CheckResult, Multiplicity
from jmreport.results.fit import FitResult
from jmreport.results.influence import CaseCard, DeletionResult, FollowUpRecords
from jmreport.results.migration import with_discreteness, with_typed_parameters
from jmreport.results.observation import LooksRecord, ObservationRecord
from jmreport.results.overview import as_html
from jmreport.results.posterior import PosteriorResult
from jmreport.results.predictions import PredictionResult
from jmreport.results.visual.checks import VisualChecks
from jmreport.results.visual.description import Description


class StudyRecord(Record):
    id: str
    title: str
    version: str
    protocol: str | None
    authors: tuple[str, ...]
    date: str | None
    purpose: str | None
    chosen_on_data: tuple[str, ...] = Field(default=(), exclude_if=lambda steps: not steps)
    """The changes that were made to the prespecified model after seeing these data."""


class LimitsRecord(Record):
    """In the measured column's units, whichever way the response turns it."""

    lower: float | str | None
    upper: float | str | None
    """A number or a column, as the spec gives it. Cells may give others."""
    censored_below: int
    censored_above: int
    subjects_all_censored: int


class EndpointRecord(Record):
    name: str
    label: str
    family: str
    discrete: bool
    link: str
    formula: str
    random: str | None
    levels: tuple[str, ...]
    repeated: bool
    measurements: int
    subjects: int
    trials: str | None = None
    computed_time: tuple[str, ...] = ()
    """Where the time is no column: its name in the formulas, and its expression or columns."""
    offsets: tuple[str, ...] = ()
    serial: str = "none"
    spread: str = "~ 1"
    limits: LimitsRecord | None = None


class IntervalsRecord(Record):
    """Of the events that are known only to lie between two looks."""

    events: int
    narrowest: float
    median_width: float
    widest: float


class EventRecord(Record):
    name: str
    formula: str
    baseline: str
    association: dict[str, tuple[str, ...]]
    """By endpoint or recurrent event: forms such as `value`, or `value:drug` for one that differs
    by a covariate."""
    events: int
    knots: tuple[float, ...] = ()
    """The inner knots of a piecewise or spline baseline."""
    strata: tuple[str, ...] = ()
    """The columns within whose levels the baseline has its own parameters."""
    offsets: tuple[str, ...] = ()
    with_time: tuple[str, ...] = ()
    """The terms, and the columns that multiply an association, that are functions of time."""
    time_alone: tuple[str, ...] = ()
    """The terms that are functions of nothing else."""
    carried_forward: tuple[str, ...] = ()
    """The columns in this hazard that change at visits."""
    intervals: IntervalsRecord | None = None
    """None where every time is exact."""
    unconfirmed: int = 0
    """Subjects without this event whose `after` lies before the end of their follow-up. They count
    as free of it up to that end."""
    unconfirmed_competing: int = 0
    """Those of them whose follow-up ended in a competing event. The others were censored."""


class RecurrentRecord(EventRecord):
    """Its `events` are the occurrences."""

    subjects: int
    """Those with any occurrence."""
    most: int
    """Occurrences of one subject."""
    timescale: Literal["total", "gap"]


class KnotsRecord(Record):
    part: str
    term: str
    """An `ns` or `bs` term as it is written, or `baseline`."""
    inner: tuple[float, ...]
    boundary: tuple[float, float]


class PolynomialsRecord(Record):
    """An orthogonal `poly` term, by the two `coefs` from which R's `poly` rebuilds its basis."""

    part: str
    term: str
    alpha: tuple[float, ...]
    norm2: tuple[float, ...]


class ExclusionCount(Record):
    reason: str
    rows: int


class HiddenColumnRecord(Record):
    """A hazard's column with one value a subject, where the visits have one that changes."""

    event: str
    column: str
    not_at_entry: int
    """The subjects for whom the value that is taken is not the visits' value at entry."""


class DataRecord(Record):
    time_unit: str | None
    subjects: int
    subjects_without_measurements: int
    dependence: Literal["correlated", "independent", "copula"]
    endpoints: tuple[EndpointRecord, ...]
    events: tuple[EventRecord, ...]
    """The terminal ones."""
    censored: int
    late_entries: int
    longest_follow_up: Number
    carried_forward: tuple[str, ...]
    exclusions: tuple[ExclusionCount, ...]
    factor_levels: dict[str, dict[str, int]] = Field(default_factory=dict)
    """By text column of the model: each level, with the number of subjects who ever have it."""
    knots: tuple[KnotsRecord, ...] | None = None
    """None in a run of 0.2.0, which stored neither these nor the covariance matrix."""
    polynomials: tuple[PolynomialsRecord, ...] = ()
    recurrent: tuple[RecurrentRecord, ...] = ()
    hidden_columns: tuple[HiddenColumnRecord, ...] = ()

    @property
    def hazards(self) -> tuple[EventRecord, ...]:
        return *self.events, *self.recurrent


class StreamRecord(Record):
    """Generators `first` to `last` of one stream; index 0 serves the observed data."""

    stream: str
    purpose: str
    key: tuple[int, ...]
    """The spawn key of each generator is this key, then its index."""
    first: int
    last: int


class SeedRecords(Record):
    master: int
    randomizations: int
    generator: str
    streams: tuple[StreamRecord, ...]


class Results(Record):
    format: Literal[1] = 1
    study: StudyRecord
    data: DataRecord
    description: Description | None = None
    """None in a run of 0.2.0."""
    fit: FitResult
    estimands: tuple[EstimandResult, ...] = ()
    replicated_estimates: tuple[ReplicatedEstimate, ...] = ()
    overturning: tuple[Overturning, ...] = ()
    tipping_points: tuple[TippingResult, ...] = ()
    alternatives: tuple[ModelResult, ...] = ()
    """With any alternative, the primary model comes first."""
    checks: tuple[CheckResult, ...]
    multiplicity: Multiplicity
    visual: VisualChecks | None = None
    """None in a run of 0.2.0, and where the fit failed."""
    repairs: RepairsResult | None = Field(default=None, exclude_if=lambda repairs: repairs is None)
    """None where none were tried."""
    observation: ObservationRecord | None = None
    looks: LooksRecord | None = Field(default=None, exclude_if=lambda looks: looks is None)
    follow_up: FollowUpRecords | None
    deletions: tuple[DeletionResult, ...]
    cases: tuple[CaseCard, ...]
    posterior: PosteriorResult | None = None
    predictions: tuple[PredictionResult, ...] = ()
    seeds: SeedRecords

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, stored: Any) -> Any:
        return with_discreteness(with_typed_parameters(stored))

    @property
    def complete(self) -> bool:
        """False where a part of the run failed. A flag or a single failed refit is a finding."""
        parts = self.estimands + self.tipping_points + self.checks + self.deletions
        failures = [part.failure for part in parts + self.predictions]
        return self.fit.converged and not any(
            [*failures, *(each and each.failure for each in (self.posterior, self.repairs))]
        )

    def _repr_html_(self) -> str:
        """For a notebook: the estimates and the verdicts. `Run` shows the whole report."""
        return as_html(self.fit, self.checks)

    def check(self, check_id: str) -> CheckResult:
        return {check.id: check for check in self.checks}[check_id]
