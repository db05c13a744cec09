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


@dataclass(frozen=True)
class PredictorDensity:
    """The density of each row's linear predictor: (22) in docs/algorithm.md.

    The predictor is centre + spread · z, and z has a density proportional to φ(z) exp(2
    sinh(c(z))), where c is the cubic spline through `correction`.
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
            log += 2 * np.sinh(value)
        return np.asarray(np.exp(log, out=log))

    def total(self) -> Floats:
        """Each row's integral of `at`."""
        z = np.arange(-self.reach - 1, self.reach + 1.1, 0.5)
        basis = _spline(self.reach)(np.clip(z, -self.reach, self.reach)).T
        return np.asarray(
            np.exp(2 * np.sinh(self.correction @ basis)) @ (0.5 * np.exp(-0.5 * z * z))
        )
