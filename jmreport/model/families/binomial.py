"""Successes in each row's `trials`, each with the chance G(eta)."""

import numpy as np
from scipy.special import betainc, betaln

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Density, Family
from jmreport.model.families.counts import least_reaching
from jmreport.model.families.links import LINKS


class Binomial(Family):
    """P(Y = y) = C(n, y) μ^y (1 − μ)^(n − y), where μ = G(eta) and n is the row's trials."""

    name = "binomial"
    links = tuple(LINKS)
    support = "whole numbers from 0 to its trials"
    remedy = "Give the number of successes, and not their share."
    counts = True
    takes_trials = True
    varies_by_row = True

    @property
    def limits(self) -> tuple[float, Floats | float]:
        return 0.0, np.inf if self.trials is None else self.trials

    @property
    def _n(self) -> Floats:
        assert self.trials is not None, "a binomial family needs its rows: use Endpoint.family_at"
        return self.trials

    def start(self, y: Floats) -> tuple[float, Floats]:
        share = np.asarray((y.sum() + 0.5) / (self._n.sum() + 1))
        return float(LINKS[self.link].quantile(share)), np.empty(0)

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        failures = self._n - y
        log, *slopes = (y * a + failures * b for a, b in LINKS[self.link].both_sides(eta, order))
        log = log - (betaln(y + 1, failures + 1) + np.log1p(self._n))
        return Density(log, slopes[:1], {(0, 0): slopes[1]} if order > 1 else {})

    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        return self._n * LINKS[self.link].cdf(eta)

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        inner = betainc(self._n - y, y + 1, LINKS[self.link].upper_tail(eta))
        return np.where((y >= 0) & (y < self._n), inner, y >= 0)

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        inner = betainc(y + 1, self._n - y, LINKS[self.link].cdf(eta))
        return np.where((y >= 0) & (y < self._n), inner, y < 0)

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        high = self._n + np.zeros(np.broadcast(p, eta).shape)
        return least_reaching(
            p, lambda y: self.cdf(y, eta, ancillary), np.full_like(high, -1), high
        )

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        size = self._n + 1 / 3
        return LINKS[self.link].located((np.minimum(y, self._n - 1) + 2 / 3) / size, size)

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.binomial(self._n.astype(np.int64), LINKS[self.link].cdf(eta)), float)
