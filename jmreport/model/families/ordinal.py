"""Ordered levels 0, 1, ... with P(Y <= k) = G(threshold_k - eta); `own` holds the thresholds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Density, Family, Parameter
from jmreport.model.families.links import LINKS

# Stands in for an infinite threshold, and keeps 0 * inf out of the derivatives.
FAR = 600.0


class Ordinal(Family):
    name = "ordinal"
    links = tuple(LINKS)
    support = "the listed levels"
    takes_levels = True
    takes_intercept = False
    requirement = "be above the one before"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(f"threshold{k}", positive=False) for k in range(1, self.n_levels))

    @property
    def limits(self) -> tuple[float, float]:
        return 0.0, self.n_levels - 1.0

    def natural(self, own: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(own - shift)

    def internal(self, values: Floats, shift: float) -> Floats:
        return np.where(np.diff(values, prepend=-np.inf) > 0, values + shift, np.nan)

    def start(self, y: Floats) -> tuple[float, Floats]:
        counts = np.bincount(y.astype(np.intp), minlength=self.n_levels) + 0.5
        return 0.0, LINKS[self.link].quantile(np.cumsum(counts)[:-1] / counts.sum())

    def restrict(self, y: Floats, own: Floats) -> tuple[Floats, Floats]:
        """Merge each absent level with its neighbour, by tying the thresholds around it."""
        present = np.bincount(y.astype(np.intp), minlength=self.n_levels) > 0
        levels_below = np.cumsum(present)[:-1]
        tied = (levels_below[:, None] == np.arange(1, present.sum())).astype(float)
        start = tied @ (own @ tied / tied.sum(axis=0))
        start[levels_below == 0] = -FAR
        start[levels_below == present.sum()] = FAR
        return start, tied

    def density(self, y: Floats, eta: Floats, own: Floats, order: int) -> Density:
        top, bottom = _threshold(y, own), _threshold(y - 1, own)
        log, slopes = LINKS[self.link].log_between(bottom - eta, top - eta, top - bottom, order)
        if order == 0:
            return Density(log)
        (d_upper, d_lower), thresholds = slopes[:2], range(len(own))
        first = [-d_upper - d_lower]
        first += [d_upper * (y == k) + d_lower * (y == k + 1) for k in thresholds]
        if order == 1:
            return Density(log, first)
        d2_upper, d2_lower, cross = slopes[2:]
        second = {(0, 0): d2_upper + d2_lower + 2 * cross}
        for k in thresholds:
            second[0, k + 1] = -(d2_upper + cross) * (y == k) - (d2_lower + cross) * (y == k + 1)
            second[k + 1, k + 1] = d2_upper * (y == k) + d2_lower * (y == k + 1)
            if k:
                second[k, k + 1] = cross * (y == k)
        return Density(log, first, second)

    def mean(self, eta: Floats, own: Floats) -> Floats:
        return np.asarray(LINKS[self.link].upper_tail(own - eta[..., None]).sum(axis=-1))

    def cdf(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        return LINKS[self.link].cdf(_threshold(y, own, np.inf) - eta)

    def upper_tail(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        return LINKS[self.link].upper_tail(_threshold(y, own, np.inf) - eta)

    def quantile(self, p: Floats, eta: Floats, own: Floats) -> Floats:
        return np.searchsorted(own, eta + LINKS[self.link].quantile(p)).astype(float)

    def transition(self, y: Floats, own: Floats) -> tuple[Floats, Floats]:
        return _threshold(y, own), np.full_like(y, LINKS[self.link].spread)


def _threshold(y: Floats, own: Floats, end: float = FAR) -> Floats:
    """The threshold above level y."""
    return np.concatenate([[-end], own, [end]])[y.astype(np.intp) + 1]
