"""What the families of counts share."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Family

# NumPy's Poisson sampler refuses a mean near 2**63.
LARGEST_MEAN = 1e15


class CountFamily(Family):
    links: ClassVar[tuple[str, ...]] = ("log",)
    support = "whole numbers from 0"
    counts = True

    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(np.exp(eta))

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        """The least count whose CDF reaches p, by doubling and then bisection."""
        mean = np.minimum(np.exp(eta), LARGEST_MEAN)
        high = np.ceil(mean + np.sqrt(mean) * np.clip(ndtri(p), 0, 9))
        low = np.full_like(high, -1)
        while (short := (self.cdf(high, eta, ancillary) < p) & (high < LARGEST_MEAN)).any():
            low, high = np.where(short, high, low), np.where(short, 2 * high + 1, high)
        return least_reaching(p, lambda y: self.cdf(y, eta, ancillary), low, high)


def least_reaching(p: Floats, cdf: Callable[[Floats], Floats], low: Floats, high: Floats) -> Floats:
    """The least whole number in (low, high] whose CDF reaches p."""
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        short = (cdf(middle) < p) & (middle < high)
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high
