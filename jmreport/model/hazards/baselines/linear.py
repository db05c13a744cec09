"""Baselines whose log is a weighted mean of their parameters."""

from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
lazy from scipy.interpolate import BSpline

from jmreport.model.arrays import Floats, Ints, whitener
from jmreport.model.hazards.baselines.base import Baseline, LogHazard

DEGREE = 3
# Keeps the map finite where given knots lie beyond all events.
RIDGE = 1e-6


class _Linear(Baseline):
    """The weights sum to one at each time. Its features are the weights times `coefficient_map`."""

    def start(self, rate: float) -> Floats:
        return self.internal(np.full(len(self.names[0]), np.log(rate)), 0.0)

    def log_hazard(self, features: Floats, strata: Ints, omega: Floats) -> LogHazard:
        value = np.einsum("k...,k...->...", features, omega.reshape(len(omega), -1, 1))
        return LogHazard(value - self.log_scale, features, {})

    def natural(self, omega: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(omega @ self.coefficient_map.T + shift - self.log_scale)

    def internal(self, values: Floats, shift: float) -> Floats:
        return np.linalg.solve(self.coefficient_map, values - shift + self.log_scale).astype(float)


class Exponential(_Linear):
    """h₀(t) = exp(Intercept)."""

    names = ("Intercept",), ()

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
        return cast(Floats, np.equal.outer(np.arange(len(self.knots) - 1), piece).astype(float))


class SplineBaseline(_Linear):
    """A cubic B-spline, held constant outside the follow-up, where a cubic would run wild."""

    most_knots = 3

    @property
    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return _numbered(len(self.knots) + DEGREE - 1), ()

    @property
    def breaks(self) -> tuple[float, ...]:
        return tuple(sorted(time for time in {*self.knots, *self.event_span} if 0 < time < np.inf))

    @cached_property
    def coefficient_map(self) -> Floats:
        """Makes the basis orthogonal where the events are. Beyond them the fitted curve plunges,
        so a B-spline coefficient can be in the thousands at an otherwise ordinary maximum."""
        edges = np.clip(self.knots, *self.event_span)
        weights = self._basis(np.linspace(edges[:-1], edges[1:], 2 * DEGREE).ravel(), None)
        return whitener(np.vstack([weights, RIDGE * np.eye(weights.shape[1])]))

    def features(self, times: Floats) -> Floats:
        return np.moveaxis(self._basis(times, self.coefficient_map), -1, 0)

    def _basis(self, times: Floats, mix: Floats | None) -> Floats:

        knots = np.pad(self.knots, DEGREE, mode="edge")
        basis = BSpline(knots, np.eye(len(self.names[0])) if mix is None else mix, DEGREE)
        return basis(np.clip(times, knots[0], knots[-1]))


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"baseline{k + 1}" for k in range(count))
