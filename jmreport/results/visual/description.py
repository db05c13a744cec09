"""The data by arm, with no model."""

from typing import Literal

from jmreport.results.base import Number, Numbers, Record
from jmreport.results.visual.courses import EndpointCourses, EventCourses


class ArmRecord(Record):
    label: str
    """Empty for all subjects together, and for those of a level that the estimand leaves out."""
    subjects: int


class Cell(Record):
    count: int | None = None
    share: Number = None
    quartiles: Numbers = ()


class Characteristic(Record):
    """One row of the table of subjects."""

    kind: Literal["covariate", "endpoint", "time", "event", "censored", "recurrent"]
    name: str
    level: str = ""
    """Or, for an endpoint's quartiles, their scale."""
    summary: Literal["quartiles", "level", "other_levels", "missing"]
    by_arm: tuple[Cell, ...]
    """Empty with one group, and where so few subjects would be given away."""
    overall: Cell


class Path(Record):
    """One subject's measurements. It has no id."""

    arm: str
    times: Numbers
    values: Numbers


class Trajectories(EndpointCourses):
    paths: tuple[Path, ...] = ()
    thinned: bool = False
    """Some subjects, or some of a subject's visits, are not among the paths."""


class AtRisk(Record):
    arm: str
    subjects: tuple[int | None, ...]
    """None where so few would be given away."""


class EventCurves(EventCourses):
    thinned: bool = False
    """The curves are given at some of their steps alone."""
    risk_times: Numbers
    at_risk: tuple[AtRisk, ...]


class Description(Record):
    treatment: str | None = None
    """The column that makes the arms. None with one group."""
    arms: tuple[ArmRecord, ...] = ()
    fewest: int | None = None
    """Under `report.subjects: none`: the fewest subjects behind any summary."""
    fewest_counted: int | None = None
    """Likewise, the least count above zero that is given by arm."""
    characteristics: tuple[Characteristic, ...] = ()
    trajectories: tuple[Trajectories, ...] = ()
    events: tuple[EventCurves, ...] = ()
    failure: str | None = None
