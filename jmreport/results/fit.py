"""The fitted model."""

from typing import Literal

from jmreport.results.base import Number, Record


class AssociationRecord(Record):
    """What an association multiplies."""

    form: str
    endpoint: str
    effect: str
    """The column of one random effect, or empty."""
    by: str
    """The covariate by which it differs, or empty."""
    lag: float = 0.0
    """How long before the current time the form is taken."""


class Estimate(Record):
    parameter: str
    estimate: Number
    se: Number
    """None where the fit did not converge, or this parameter is held or on a boundary."""
    lower: Number
    upper: Number
    """A 95% Wald interval, for the coefficients whose zero means no effect."""
    part: str
    """Its endpoint or event. A correlation has none."""
    role: Literal[
        "intercept", "coefficient", "association", "ancillary", "baseline", "sd", "correlation"
    ]
    term: str
    """Its name, less its part and its stratum. A correlation has its two ends, as in `a,b`."""
    stratum: str = ""
    association: AssociationRecord | None = None
    of_spread: bool = False
    """A coefficient of the endpoint's `spread` formula."""
    decay: bool = False
    """A serial correlation, one unit of time apart."""
    visits: tuple[float, ...] = ()
    """Of an unstructured covariance: the time of this SD, or the two of this correlation."""
    se_robust: Number = None
    """From the sandwich over subjects. The interval and the p-value use `se`."""
    p_value: Number = None
    """Of the two-sided Wald test of zero, wherever there is an interval."""
    hazard_ratio: Number = None
    """exp(estimate), for a hazard's coefficients and associations."""
    hazard_ratio_lower: Number = None
    hazard_ratio_upper: Number = None
    half_life: Number = None
    """The time over which a serial correlation halves. Its interval is symmetric in its log."""
    half_life_lower: Number = None
    half_life_upper: Number = None
    held: bool = False
    """The spec's `fixed` gave the value, and it was not estimated."""


class BoundaryRecord(Record):
    kind: Literal[
        "infinite", "zero_variance", "perfect_correlation", "singular_covariance", "unidentified"
    ]
    parameter: str


class Integration(Record):
    method: str
    """gauss_hermite, spherical, sobol, copula, or none where there are no random effects."""
    nodes: tuple[int, ...]
    """Where subjects have their own: the most under a product rule, and otherwise the fewest."""
    time_nodes: int
    estimate_change: Number
    """The largest move of an estimate, in SE, under the last refinement of the rule."""
    se_change: Number
    """The largest relative change of a standard error."""
    log_likelihood_change: Number


class FitResult(Record):
    log_likelihood: Number
    converged: bool
    imported: bool = False
    """The estimates were made elsewhere; `converged` then says that they could be evaluated."""
    failure: str | None
    boundaries: tuple[BoundaryRecord, ...]
    integration: Integration
    estimates: tuple[Estimate, ...]
