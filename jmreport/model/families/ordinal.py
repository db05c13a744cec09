"""Ordered levels 0, 1, ... with P(Y <= k) = G(threshold_k - eta); `ancillary` is the thresholds."""

from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Ancillary, Density, Family
from jmreport.model.families.links import LINKS

# Stands in for an infinite threshold, and keeps 0 * inf out of the derivatives.
FAR = 600.0


class Ordinal(Family):
    """P(Y = k) = G(τ[k + 1] − eta) − G(τ[k] − eta), where G is the inverse link.

    τ[1], τ[2], ... are the thresholds, with −∞ before them and ∞ after them.
    """

    name = "ordinal"
    links = tuple(LINKS)
    support = "the listed levels"
    takes_levels = True
    takes_intercept = False
    requirement = "be above the one before"

    @property
    def parameters(self) -> tuple[Ancillary, ...]:
        return tuple(Ancillary(f"threshold{k}", positive=False) for k in range(1, self.n_levels))

    @property
    def limits(self) -> tuple[float, float]:
        return 0.0, self.n_levels - 1.0

    def natural(self, ancillary: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(ancillary - shift)

    def internal(self, values: Floats, shift: float) -> Floats:
        return np.where(np.diff(values, prepend=-np.inf) > 0, values + shift, np.nan)

    def start(self, y: Floats) -> tuple[float, Floats]:
        counts = np.bincount(y.astype(np.intp), minlength=self.n_levels) + 0.5
        return 0.0, LINKS[self.link].quantile(np.cumsum(counts)[:-1] / counts.sum())

    def restrict(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        """Merge each absent level with its neighbour, by tying the thresholds around it."""
        present = np.bincount(y.astype(np.intp), minlength=self.n_levels) > 0
        levels_below = np.cumsum(present)[:-1]
        tied = (levels_below[:, None] == np.arange(1, present.sum())).astype(float)
        start = tied @ (ancillary @ tied / tied.sum(axis=0))
        start[levels_below == 0] = -FAR
        start[levels_below == present.sum()] = FAR
        return start, tied

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        density, slopes = self._between(y, eta, ancillary, order)
        at = [1.0 * (y == level) for level in range(self.n_levels if order else 0)]
        for k, (below, above) in enumerate(pairwise(at)):
            density.first.append(slopes[0] * below + slopes[1] * above)
            if order > 1:
                second, (d2_upper, d2_lower, cross) = density.second, slopes[2:]
                second[0, k + 1] = -(d2_upper + cross) * below - (d2_lower + cross) * above
                second[k + 1, k + 1] = d2_upper * below + d2_lower * above
                if k:
                    second[k, k + 1] = cross * below
        return density

    def in_predictor(
        self, y: Floats, eta: Floats, ancillary: Floats
    ) -> tuple[Floats, Floats, Floats]:
        return self._between(y, eta, ancillary, 2)[0].in_predictor

    def _between(
        self, y: Floats, eta: Floats, ancillary: Floats, order: int
    ) -> tuple[Density, list[Floats]]:
        """The density with its derivatives in eta alone, and those by the level's two ends."""
        bottom, top = _threshold(y - 1, ancillary), _threshold(y, ancillary)
        log, slopes = LINKS[self.link].log_between(bottom, top, eta, order)
        first = [-slopes[0] - slopes[1]] if order else []
        second = {(0, 0): slopes[2] + slopes[3] + 2 * slopes[4]} if order > 1 else {}
        return Density(log, first, second), slopes

    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(LINKS[self.link].upper_tail(ancillary - eta[..., None]).sum(axis=-1))

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return LINKS[self.link].cdf(_threshold(y, ancillary, np.inf) - eta)

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return LINKS[self.link].upper_tail(_threshold(y, ancillary, np.inf) - eta)

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.searchsorted(ancillary, eta + LINKS[self.link].quantile(p)).astype(float)

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        return _threshold(y, ancillary), np.full_like(y, LINKS[self.link].spread)


def _threshold(y: Floats, ancillary: Floats, end: float = FAR) -> Floats:
    """The threshold above level y."""
    return cast(Floats, np.concatenate([[-end], ancillary, [end]]).take(y.astype(np.intp) + 1))
