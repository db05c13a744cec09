"""A binary value with P(Y = 1) = G(eta)."""

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Density, Family
from jmreport.model.families.links import LINKS


class Bernoulli(Family):
    """P(Y = y) = μ^y (1 − μ)^(1 − y), where μ = G(eta) and G is the inverse link."""

    name = "bernoulli"
    links = tuple(LINKS)
    support = "0 and 1"
    limits = (0.0, 1.0)

    def start(self, y: Floats) -> tuple[float, Floats]:
        share = np.array([(y.sum() + 0.5) / (len(y) + 1)])
        return float(LINKS[self.link].quantile(share)[0]), np.empty(0)

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        sign = 2 * y - 1
        log, *slopes = LINKS[self.link].log_cdf_slopes(sign * eta, y == 0, order)
        if order == 0:
            return Density(log)
        slopes[0] *= sign
        return Density(log, slopes[:1], {(0, 0): slopes[1]} if order > 1 else {})

    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        return LINKS[self.link].cdf(eta)

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.where(y == 0, LINKS[self.link].upper_tail(eta), y > 0)

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.where(y == 0, LINKS[self.link].cdf(eta), y < 0)

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return (p > LINKS[self.link].upper_tail(eta)).astype(float)

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        return np.zeros_like(y), np.full_like(y, LINKS[self.link].spread)
