"""How often each check flags, in studies simulated on the user's own design."""

from typing import Literal

from jmreport.results.base import Number, Record
from jmreport.results.checks import Label, Reason
from jmreport.results.study import SeedRecords, StudyRecord


class Rate(Record):
    check: str
    label: Label
    level: float
    flagged: Number
    """The share of studies that flag: false alarms without a departure, and else power."""
    error: Number
    """Its Monte Carlo standard error."""
    inconclusive: Number
    """The share of studies with no verdict."""
    reason: Reason | None
    """The commonest reason for those."""


class Scenario(Record):
    name: str
    """As the user would ask for it, such as `trend:pain=0.3`; `none` for the fitted model."""
    kind: Literal["none", "dependence", "tail_dependence", "overdispersion", "trend"]
    endpoints: tuple[str, ...]
    size: Number
    failed_fits: int
    """Studies whose fit failed. They count as inconclusive."""
    any_adjusted: dict[str, Number]
    """By reference: the share of studies in which some adjusted p-value is at most 0.05."""
    rates: tuple[Rate, ...]


class Calibration(Record):
    format: Literal[1] = 1
    study: StudyRecord
    studies: int
    """Simulated for each scenario."""
    scenarios: tuple[Scenario, ...]
    skipped: tuple[str, ...] = ()
    """Checks with `reference: posterior`, which would need a posterior for every study."""
    working_estimator: bool = False
    """The `refit` checks use it, as they would in a run."""
    seeds: SeedRecords
