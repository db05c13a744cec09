"""The distribution of a new measurement, given a unit's history.

Nodes that suit the random effects are too far apart for F(y | b), which can be nearly a step. But
F depends on b through the predictor alone. So the other directions are integrated out first, and
the predictor's smooth density is then integrated against F on a grid that crowds around the step.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import ndtr, ndtri

from jmreport.model.arrays import Floats, Ints, distinct_pairs
from jmreport.model.families import Family
from jmreport.model.predictive.lattice import lattice_tails
from jmreport.model.predictive.predictor_density import REACH, PredictorDensity

STEP_POINTS = 36
POINTS_PER_SD = 3.5
ROWS_AT_ONCE = 1024
# The mass of a smaller tail may lie beyond the lattice.
FAR_TAIL = 1e-6
SMALLEST_TAIL = 1e-300


def normal_score(below: Floats, above: Floats) -> Floats:
    """Φ⁻¹(below), from whichever tail has kept its digits."""
    depth = ndtri(np.maximum(np.minimum(below, above), SMALLEST_TAIL))
    return np.asarray(np.copysign(depth, below - above))


@dataclass(frozen=True)
class KnownPredictor:
    """The family's own distribution, where each row's predictor `eta` is known."""

    family: Family
    ancillary: Floats
    eta: Floats

    def tails(self, cut: Floats) -> tuple[Floats, Floats]:
        family, ancillary = self.family, self.ancillary
        return family.cdf(cut, self.eta, ancillary), family.upper_tail(cut, self.eta, ancillary)


@dataclass(frozen=True)
class CubicScore:
    """An approximate distribution, in which Φ⁻¹(F) is a cubic in the standardized value.

    `coefficients` is (4, rows).
    """

    centre: Floats
    spread: Floats
    coefficients: Floats

    def tails(self, cut: Floats) -> tuple[Floats, Floats]:
        z: Floats = np.asarray(
            polyval((cut - self.centre) / self.spread, self.coefficients, tensor=False)
        )
        return ndtr(z), ndtr(-z)


@dataclass(frozen=True)
class UncertainPredictor:
    """The family's distribution averaged over each row's predictor: (21) in docs/algorithm.md."""

    family: Family
    ancillary: Floats
    density: PredictorDensity

    def tails(self, cut: Floats) -> tuple[Floats, Floats]:
        """P(Y <= cut) and P(Y > cut), for `cut` of shape (..., rows).

        A shared lattice serves where it can, and the remaining cuts get a grid each.
        """
        least, greatest = self.family.limits
        tails = lattice_tails(self.family, self.ancillary, self.density, cut)
        below, above = np.array([cut >= greatest, cut < least], float) if tails is None else tails
        left = (cut >= least) & (cut < greatest) & ~(np.minimum(below, above) > FAR_TAIL)
        if left.any():
            rows, cuts, places = distinct_pairs(left.nonzero()[-1], cut[left], self.family.discrete)
            parts = (slice(k, k + ROWS_AT_ONCE) for k in range(0, len(rows), ROWS_AT_ONCE))
            found = np.hstack([self._tails(rows[part], cuts[part]) for part in parts])
            below[left], above[left] = found[:, places]
        return below, above

    @cached_property
    def interpolated(self) -> CubicScore:
        """A quick approximation for many typical cuts. It needs normal errors, under which Φ⁻¹(F)
        is nearly a line. With the value's skewness s and excess kurtosis k, Cornish and Fisher's
        series is x − s (x² − 1) / 6 − k (x³ − 3x) / 24 + s² (4x³ − 7x) / 36."""
        mean, variance, third, fourth = self.density.cumulants()
        error = self.family.uncensored.quantile(ndtr(1 + 0 * mean), 0 * mean, self.ancillary)
        spread = np.sqrt(variance + error**2)
        s, k = third / spread**3, fourth / spread**4
        terms = s / 6, 1 + k / 8 - 7 * s**2 / 36, -s / 6, s**2 / 9 - k / 24
        return CubicScore(mean, spread, np.array(terms))

    def _tails(self, rows: Ints, cut: Floats) -> tuple[Floats, Floats]:
        """Both tails at one cut for each of `rows`. The smaller one is integrated.

        The rule is the trapezoid rule in arcsinh((z − focus) / width), whose points crowd around
        the step of F.
        """
        family, density = self.family.take(rows[:, None]), self.density.take(rows)
        centre, spread, reach = density.centre[:, None], density.spread[:, None], density.reach
        step_at, width = family.transition(cut[:, None], self.ancillary)
        step_at, width = (step_at - centre) / spread, width / spread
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
        # The sum and difference of these two are the angle's cosh and sinh.
        rising = np.exp(ends[:, :1] - np.log(2) + gap * np.arange(points))
        falling = 0.25 / rising
        z = focus + width * (rising - falling)
        mass = density.at(z) * (rising + falling)
        lower = step_at[:, 0] < 0
        small = np.empty(len(rows))
        for side, tail in (
            (lower, family.take(lower).cdf),
            (~lower, family.take(~lower).upper_tail),
        ):
            eta = centre[side] + spread[side] * z[side]
            with np.errstate(over="ignore"):
                values = tail(cut[side, None], eta, self.ancillary)
            small[side] = np.einsum("nk,nk->n", mass[side], values)
        small = np.minimum(small * (width * gap)[:, 0] / density.total(), 1.0)
        return np.where(lower, small, 1 - small), np.where(lower, 1 - small, small)
