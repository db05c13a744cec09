"""Baselines whose log is a weighted mean of their parameters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints
from jmreport.model.baselines.base import Baseline, LogHazard

DEGREE = 3


class _Linear(Baseline):
    """Its features are the weights, which sum to one at each time."""

    def start(self, rate: float) -> Floats:
        return np.full(len(self.names[0]), np.log(rate * self.time_scale))

    def log_hazard(self, features: Floats, strata: Ints, own: Floats) -> LogHazard:
        value = np.einsum("k...,k...->...", features, own.reshape(len(own), -1, 1))
        return LogHazard(value - self.log_scale, features, {})

    def natural(self, own: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(own + shift - self.log_scale)

    def internal(self, values: Floats, shift: float) -> Floats:
        return values - shift + self.log_scale


class Exponential(_Linear):
    @property
    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return ("Intercept",), ()

    def features(self, times: Floats) -> Floats:
        return np.ones((1, *times.shape))


class Piecewise(_Linear):
    """Constant from just after one knot up to and including the next."""

    most_knots = 4

    @property
    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return _numbered(len(self.knots) - 1), ()

    @property
    def breaks(self) -> tuple[float, ...]:
        return self.knots[1:-1]

    def features(self, times: Floats) -> Floats:
        piece = np.searchsorted(self.breaks, times)
        return np.equal.outer(np.arange(len(self.knots) - 1), piece).astype(float)


class Spline(_Linear):
    """A cubic B-spline, held constant outside the follow-up, where a cubic would run wild."""

    most_knots = 3

    @property
    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return _numbered(len(self.knots) + DEGREE - 1), ()

    @property
    def breaks(self) -> tuple[float, ...]:
        return tuple(knot for knot in self.knots if knot > 0)

    def features(self, times: Floats) -> Floats:
        from scipy.interpolate import BSpline  # slow to import, and most studies have no spline

        knots = np.pad(self.knots, DEGREE, mode="edge")
        basis = BSpline(knots, np.eye(len(knots) - DEGREE - 1), DEGREE)
        return np.moveaxis(basis(np.clip(times, knots[0], knots[-1])), -1, 0)


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"baseline{k + 1}" for k in range(count))
