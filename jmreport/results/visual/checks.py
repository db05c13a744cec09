"""The data beside the fitted model, for the eye. Nothing here has a verdict."""

from typing import Literal

from jmreport.results.base import Number, Numbers, Record
from jmreport.results.visual.courses import EndpointCourses, EventCourses

Lack = Literal["no_replicates", "too_few_replicates", "chain_not_mixed", "events_held"]


class Bands(Record):
    """What the replicates gave at every point of every series, end to end, on the model's scale."""

    reference: str
    follow_up: str
    replicates: int
    level: Number = None
    lower: Numbers = ()
    median: Numbers = ()
    upper: Numbers = ()
    failure: str | None = None


class Agreement(Record):
    """An endpoint's observed values against their fitted means."""

    endpoint: str
    scale: str
    transformed: bool
    given: Literal["covariates", "effects"]
    """With the random effects at zero, or at each subject's own."""
    fitted: Numbers
    observed: Numbers
    """Single measurements, which categories do not have."""
    thinned: bool
    group_fitted: Numbers
    group_observed: Numbers
    """The means of groups with like fitted values."""
    usual: Numbers
    """The outer percentiles of the observed values, beside which a gap is large or small."""


class Shrinkage(Record):
    """One random effect's means given each subject's data, as a histogram."""

    part: str
    term: str
    sd: float
    """The model's."""
    sd_of_means: float
    shrinkage: Number
    """1 − sd_of_means / sd, or None where the SD is on its boundary at zero."""
    edges: Numbers = ()
    subjects: tuple[int, ...] = ()
    expected: Numbers = ()
    """In each bin, of effects from the model's normal distribution."""


class VisualChecks(Record):
    reference: str | None = None
    follow_up: str | None = None
    replicates: int = 0
    level: Number = None
    """Of each band, at one point."""
    lack: Lack | None = None
    """Why there are no bands, or none for the events."""
    endpoints: tuple[EndpointCourses, ...] = ()
    events: tuple[EventCourses, ...] = ()
    agreements: tuple[Agreement, ...] = ()
    effects: tuple[Shrinkage, ...] = ()
    failure: str | None = None
