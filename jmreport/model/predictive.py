"""The distribution of a new measurement, given a unit's history.

Nodes that suit the random effects are too far apart for F(y | b), which can be nearly a step. But
F depends on b through the predictor alone. So the other directions are integrated out first, and
the predictor's smooth density is then integrated against F on a grid that crowds around the step.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.interpolate import CubicSpline

from jmreport.model.arrays import Floats, Ints
from jmreport.model.families import Family

REACH = 6
# After heavy-tailed values, the predictor's density has a narrow peak on wide shoulders.
LONG_REACH = 18
STEP_POINTS = 36
POINTS_PER_SD = 3.5
ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class KnownPredictor:
    family: Family
    own: Floats
    eta: Floats

    def tails(self, cut: Floats) -> tuple[Floats, Floats]:
        family, own = self.family, self.own
        return family.cdf(cut, self.eta, own), family.upper_tail(cut, self.eta, own)


@dataclass(frozen=True)
class UncertainPredictor:
    """The predictor is centre + spread · z, where z has density φ(z) exp(2 sinh(bend(z)))."""

    family: Family
    own: Floats
    centre: Floats
    spread: Floats
    bend: Floats
    """(rows, knots). The sinh tames a hazard, whose log density falls exponentially."""

    def tails(self, cut: Floats) -> tuple[Floats, Floats]:
        least, greatest = self.family.limits
        below, above = (cut >= greatest).astype(float), (cut < greatest).astype(float)
        open_rows = np.flatnonzero((cut >= least) & (cut < greatest))
        for first in range(0, len(open_rows), ROWS_AT_ONCE):
            rows = open_rows[first : first + ROWS_AT_ONCE]
            below[rows], above[rows] = self._tails(rows, cut[rows])
        return below, above

    def _tails(self, rows: Ints, cut: Floats) -> tuple[Floats, Floats]:
        centre, spread = self.centre[rows, None], self.spread[rows, None]
        family, bend = self.family.take(rows[:, None]), self.bend[rows]
        step_at, width = family.transition(cut[:, None], self.own)
        step_at, width = (step_at - centre) / spread, width / spread
        reach = _reach(bend)
        if family.heavy_tails or reach > REACH:
            # However far the step is, the bulk holds much of either tail's mass.
            middle, half = np.zeros_like(step_at), reach + 2
            points = round(2 * half * POINTS_PER_SD)
        else:
            # The smaller tail's mass lies between the bulk and the step.
            middle, half, points = step_at / (1 + width**2), reach + 1, STEP_POINTS
        focus = np.clip(step_at, middle - half - 1, middle + half + 1)
        width = np.minimum(width, 20)
        ends = np.arcsinh((middle - focus + np.array([-half, half])) / width)
        gap = np.diff(ends) / (points - 1)
        angles = ends[:, :1] + gap * np.arange(points)
        z = focus + width * np.sinh(angles)
        mass = np.exp(_log_density(bend, z)) * np.cosh(angles)
        lower = step_at[:, 0] < 0
        small = np.empty(len(rows))
        for side, tail in (
            (lower, family.take(lower).cdf),
            (~lower, family.take(~lower).upper_tail),
        ):
            eta = centre[side] + spread[side] * z[side]
            with np.errstate(over="ignore"):
                values = tail(cut[side, None], eta, self.own)
            small[side] = np.einsum("nk,nk->n", mass[side], values)
        small = np.minimum(small * (width * gap)[:, 0] / self._total_mass[rows], 1.0)
        return np.where(lower, small, 1 - small), np.where(lower, 1 - small, small)

    @cached_property
    def _total_mass(self) -> Floats:
        reach, totals = _reach(self.bend), np.empty(len(self.bend))
        z = np.arange(-reach - 1, reach + 1.1, 0.5)
        basis, normal = _spline(reach)(np.clip(z, -reach, reach)).T, 0.5 * np.exp(-0.5 * z * z)
        for first in range(0, len(totals), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            totals[rows] = np.exp(2 * np.sinh(self.bend[rows] @ basis)) @ normal
        return totals


def knots(reach: int) -> Floats:
    return np.arange(-reach, reach + 1.0)


def _reach(bend: Floats) -> int:
    return int(bend.shape[1]) // 2


@cache
def _spline(reach: int) -> CubicSpline:
    return CubicSpline(knots(reach), np.eye(2 * reach + 1))


def _log_density(bend: Floats, z: Floats) -> Floats:
    reach = _reach(bend)
    inside = np.clip(z, -reach, reach - 1e-9) + reach
    piece = inside.astype(np.intp)
    inside -= piece
    piece += 2 * reach * np.arange(len(z))[:, None]
    value, *others = (np.take(bend @ each.T, piece, mode="clip") for each in _spline(reach).c)
    for coefficient in others:
        value *= inside
        value += coefficient
    return np.asarray(2 * np.sinh(value) - 0.5 * z * z)
