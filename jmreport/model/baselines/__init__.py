"""Baseline hazards. A new baseline is one class and one line here."""

from jmreport.model.baselines.base import Baseline, LogHazard
from jmreport.model.baselines.linear import Exponential, Piecewise, Spline
from jmreport.model.baselines.weibull import Weibull

__all__ = ["BASELINES", "Baseline", "LogHazard"]

BASELINES: dict[str, type[Baseline]] = {
    "weibull": Weibull,
    "exponential": Exponential,
    "piecewise": Piecewise,
    "spline": Spline,
}
