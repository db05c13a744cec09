"""Baseline hazards. A new baseline is one class and one line here."""

from jmreport.model.hazards.baselines.base import Baseline, LogHazard
from jmreport.model.hazards.baselines.linear import Exponential, Piecewise, SplineBaseline
from jmreport.model.hazards.baselines.weibull import Weibull

__all__ = ["BASELINES", "Baseline", "LogHazard"]

BASELINES: dict[str, type[Baseline]] = {
    "weibull": Weibull,
    "exponential": Exponential,
    "piecewise": Piecewise,
    "spline": SplineBaseline,
}
