"""A check: statistics of the observed data, each judged against simulated replicates."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from jmreport.results.base import Number, Numbers, Record

Verdict = Literal["flagged", "not flagged", "inconclusive"]
Alternative = Literal["two_sided", "greater", "less"]
Reason = Literal[
    "fit_failed",
    "fit_on_boundary",
    "chain_not_mixed",
    "undefined",
    "too_many_failures",
    "too_few_replicates",
    "too_sparse",
    "matched_by_fit",
    "check_failed",
]


class Label(Record):
    kind: str
    """qq, histogram, dispersion, zeros, serial_correlation, variogram, trend, spread, mean;
    pearson, spearman, upper_tail, lower_tail, distance; discrepancy; incidence,
    proportional_hazards, form, curvature, missing_association, last_residual; mean_count, counts,
    number_so_far, since_last, study_time; effect_qq, skewness, kurtosis; leaving, visit_gap,
    missing, covariate_change; or `all`, the one row of a check that could not run."""
    of: tuple[str, ...] = ()
    """The endpoints, or the event."""
    against: str = ""
    group: str = ""
    """A subgroup such as `drug=1`, an ordering such as `a > b`, or a pairing (visit, subject)."""

    @property
    def name(self) -> str:
        arguments = ", ".join(filter(None, (*self.of, self.against)))
        return f"{self.kind}({arguments})" if arguments else self.kind


class Curve(Record):
    x: Numbers
    observed: Numbers
    expected: Numbers
    lower: Numbers
    upper: Numbers
    """The global envelope: the curve is flagged if it leaves it anywhere."""


class Statistic(Record):
    label: Label
    verdict: Verdict
    reason: Reason | None = None
    """Why the verdict is inconclusive."""
    observed: Number = None
    """For a curve, its largest distance from the replicates' mean, in their SDs."""
    expected: Number = None
    lower: Number = None
    upper: Number = None
    p_value: Number = None
    p_error: Number = None
    """The Monte Carlo standard error of `p_value`."""
    p_adjusted: Number = None
    """Over the whole report."""
    distance: Number = None
    """From the mean of all data sets, in their SDs; for a curve, the largest along it."""
    randomization_sd: Number = None
    """The SD over single randomizations; for a curve, the largest along it."""
    replicates_used: int = 0
    replicates_undefined: int = 0
    curve: Curve | None = None
    replicate_values: Numbers = ()
    """For a discrepancy: the first 1,000, on the statistic's own scale."""

    @property
    def rank(self) -> tuple[float, float]:
        """Many flags share the least p that the replicates allow, and then the farthest leads."""
        return 1.0 if self.p_adjusted is None else self.p_adjusted, -(self.distance or 0.0)


class Scatter(Record):
    """An even sample of one randomization: a residual against an axis, or against another."""

    of: tuple[str, ...]
    against: str
    x: Numbers
    y: Numbers


class CheckResult(Record):
    id: str
    kind: str
    """The start of its id, and the name of its template."""
    target: Literal["population", "conditional", "sequential"]
    reference: Literal["refit", "fixed", "posterior"]
    follow_up: Literal["held", "simulated", "conditional"]
    replicates: int
    level: float
    prespecified: bool
    alternative: Alternative = "two_sided"
    expression: str | None = None
    question: str | None = None
    inner_simulations: int = 0
    """Behind each expectation, where the statistic is centred on it."""
    working_estimator: bool = False
    """The statistics of the observed data and of each replicate are at their working estimates.
    Scatters and tables of residuals are at the reported ones."""
    streams: tuple[str, ...] = ()
    """The random streams that it draws from. A run of 0.2.0 did not record them."""
    failed_replicates: dict[str, int] = Field(default_factory=dict)
    """By cause."""
    failure: str | None = None
    """Why the check could not be run at all."""
    redraws_visits: bool = False
    """Visits depend on measured values, so its replicates follow the fitted process."""
    rests_on_visits: bool = False
    """Its statistics would move if visits or dropout depended on outcomes in another way."""
    in_doubt: bool = False
    """It rests on the observation process, and that failed its own check after adjustment."""
    statistics: tuple[Statistic, ...] = ()
    scatters: tuple[Scatter, ...] = ()

    def count(self, verdict: Verdict) -> int:
        return sum(statistic.verdict == verdict for statistic in self.statistics)

    def holds(self, statistic: Statistic) -> bool:
        """Whether it is flagged after adjustment too."""
        return statistic.verdict == "flagged" and statistic.rank[0] <= at_most(1 - self.level)


def at_most(alpha: float) -> float:
    """The bound for `p <= alpha`, where alpha is 1 − level and carries its rounding."""
    return alpha + 1e-12


def flags_in_order(checks: Iterable[CheckResult]) -> list[tuple[CheckResult, Statistic]]:
    """The leading flag comes first."""
    flags = [(c, s) for c in checks for s in c.statistics if s.verdict == "flagged"]
    return sorted(flags, key=lambda flag: flag[1].rank)


class Multiplicity(Record):
    statistics: int
    flagged: int
    inconclusive: int
    expected_by_chance: float
    flagged_after_adjustment: int
    groups: int | None = None
    """How many sets of replicates the adjustment spans. None where it works within each alone."""
    out_of_reach: tuple[str, ...] = ()
    """The checks with too few replicates for any flag to hold after adjustment."""
