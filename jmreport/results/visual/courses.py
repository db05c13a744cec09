"""Summaries of an endpoint or an event over time, by arm."""

from collections.abc import Iterable
from typing import Literal

from jmreport.results.base import Numbers, Record

SeriesKind = Literal[
    "percentile", "share", "at_least", "zero", "below_limit", "above_limit", "measurements",
    "event_free", "incidence", "mean_count",
]  # fmt: skip
Estimator = Literal["kaplan_meier", "aalen_johansen", "turnbull", "nelson_aalen", "ghosh_lin"]


class Series(Record):
    """One summary at each time of a course. Only a visual predictive check has the last three."""

    kind: SeriesKind
    of: str = ""
    """Which percentile, or which level."""
    observed: Numbers
    lower: Numbers = ()
    median: Numbers = ()
    upper: Numbers = ()

    @staticmethod
    def holding(kind: SeriesKind, of: str, rows: Iterable[Iterable[float]]) -> Series:
        """`rows` are the observed values, and then any lower ends, medians and upper ends."""
        numbers = zip(("observed", "lower", "median", "upper"), map(tuple, rows), strict=False)
        return Series(kind=kind, of=of, **dict(numbers))

    @property
    def outside(self) -> list[int]:
        """The places at which the observed value leaves the band."""
        return [k for k, (low, value, high) in self._banded.items() if not low <= value <= high]

    @property
    def compared(self) -> int:
        return len(self._banded)

    @property
    def _banded(self) -> dict[int, tuple[float, float, float]]:
        points = enumerate(zip(self.lower, self.observed, self.upper, strict=False))
        return {
            k: (low, value, high)
            for k, (low, value, high) in points
            if low is not None and value is not None and high is not None
        }


class Course(Record):
    """Of one arm."""

    arm: str
    times: Numbers
    """For an endpoint, the median time of each bin."""
    subjects: tuple[int, ...]
    """Those measured in each bin, or at risk at each time."""
    cuts: Numbers = ()
    """The times that part an endpoint's bins."""
    series: tuple[Series, ...]


class EndpointCourses(Record):
    endpoint: str
    scale: str
    """The column or the expression whose values are shown."""
    transformed: bool
    """The model is of a monotone function of `scale`."""
    courses: tuple[Course, ...]


class EventCourses(Record):
    event: str
    estimator: Estimator
    since: float
    """The curves are of those who are event-free then. It is 0 unless subjects enter late."""
    courses: tuple[Course, ...]
