"""The density of each row's predictor, as a smooth correction to a normal one."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from jmreport.model.arrays import Floats, Ints

REACH = 6
# After heavy-tailed values, the predictor's density has a narrow peak on wide shoulders.
LONG_REACH = 18


def knots(reach: int) -> Floats:
    return np.arange(-reach, reach + 1.0)


@cache
def _spline(reach: int) -> CubicSpline:
    return CubicSpline(knots(reach), np.eye(2 * reach + 1))


@cache
def _trapezoid(reach: int) -> tuple[Floats, Floats]:
    """Points half a unit apart, and the spline's weights on the knots at each."""
    z = np.arange(-reach - 1, reach + 1.1, 0.5)
    return z, _spline(reach)(np.clip(z, -reach, reach))


def _twice_sinh(x: Floats) -> Floats:
    """In place. NumPy's sinh takes five times as long as an exponential."""
    np.exp(x, out=x)
    x -= 1 / x
    return x


@dataclass(frozen=True)
class PredictorDensity:
    """The density of each row's linear predictor: (22) in docs/algorithm.md.

    The predictor is centre + spread · z, and z has a density proportional to φ(z) exp(2
    sinh(c(z))), where c is the cubic spline through `correction`. Beside an extreme hazard's cliff
    that spline can overflow, which raises FloatingPointError.
    """

    centre: Floats
    spread: Floats
    correction: Floats
    """(rows, knots). The sinh tames a hazard, whose log density falls exponentially."""

    @property
    def reach(self) -> int:
        return int(self.correction.shape[1]) // 2

    def take(self, rows: Ints | slice) -> PredictorDensity:
        return PredictorDensity(self.centre[rows], self.spread[rows], self.correction[rows])

    @np.errstate(over="raise")
    def at(self, z: Floats) -> Floats:
        """The density at z of shape (rows, points), before division by `total`."""
        log, reach = -0.5 * z * z, self.reach
        if self.correction.any():
            inside = np.clip(z, -reach, reach - 1e-9) + reach
            piece = inside.astype(np.intp)
            inside -= piece
            piece += 2 * reach * np.arange(len(z))[:, None]
            value, *others = (
                (self.correction @ c.T).take(piece, mode="clip") for c in _spline(reach).c
            )
            for coefficient in others:
                value *= inside
                value += coefficient
            log += _twice_sinh(value)
        return np.asarray(np.exp(log, out=log))

    def total(self) -> Floats:
        """Each row's integral of `at`."""
        return np.asarray(self._moments(1)[0])

    def cumulants(self) -> Floats:
        """(4, rows): the first four of the predictor."""
        total, *raw = self._moments(5)
        mean, second, third, fourth = raw / total
        variance = second - mean**2
        skew = third - mean * (3 * variance + mean**2)
        excess = fourth - mean * (4 * skew + mean * (6 * variance + mean**2)) - 3 * variance**2
        found = np.array([mean, variance, skew, excess]) * self.spread ** np.arange(1, 5)[:, None]
        found[0] += self.centre
        return np.asarray(found)

    @np.errstate(over="raise")
    def _moments(self, count: int) -> Floats:
        """(count, rows): the integrals of `at` times 1, z, z², ..."""
        z, basis = _trapezoid(self.reach)
        weights = z ** np.arange(count)[:, None] * (0.5 * np.exp(-0.5 * z * z))
        return np.asarray(weights @ np.exp(_twice_sinh(basis @ self.correction.T)))
