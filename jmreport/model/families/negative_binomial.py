"""Counts with mean μ = exp(eta) and variance μ + μ²/size; `own` is log size."""

import numpy as np
from scipy.special import betainc, betaln, digamma, expit, zeta

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Density
from jmreport.model.families.counts import LARGEST_MEAN, CountFamily


class NegativeBinomial(CountFamily):
    name = "negative_binomial"

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ("size",)

    def start(self, y: Floats) -> tuple[float, Floats]:
        return float(np.log(y.mean() + 0.01)), np.ones(1)

    def density(self, y: Floats, eta: Floats, own: Floats, order: int) -> Density:
        size = np.exp(own[0])
        log_odds = eta - own[0]
        odds = np.exp(log_odds)
        log_total = np.log1p(odds)
        # betaln keeps its digits at a large size, where a difference of gammaln does not.
        constant = -betaln(size, y + 1) - np.log(y + size)
        log = constant + y * log_odds - (y + size) * log_total
        if order == 0:
            return Density(log)
        share = odds / (1 + odds)
        d_eta = y - (y + size) * share
        through_size = size * (digamma(y + size) - digamma(size) - log_total)
        first = [d_eta, through_size - d_eta]
        if order == 1:
            return Density(log, first)
        bend = (y + size) * share / (1 + odds)
        trigamma = size**2 * (zeta(2, y + size) - zeta(2, size))
        second = {
            (0, 0): -bend,
            (0, 1): bend - size * share,
            (1, 1): through_size + trigamma + 2 * size * share - bend,
        }
        return Density(log, first, second)

    def cdf(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        return np.where(y < 0, 0.0, betainc(np.exp(own[0]), y + 1, expit(own[0] - eta)))

    def upper_tail(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        return np.where(y < 0, 1.0, betainc(y + 1, np.exp(own[0]), expit(eta - own[0])))

    def transition(self, y: Floats, own: Floats) -> tuple[Floats, Floats]:
        return np.log(y + 2 / 3), np.sqrt(1 / (y + 1) + np.exp(-own[0]))

    def sample(self, eta: Floats, own: Floats, rng: np.random.Generator) -> Floats:
        mean = rng.gamma(np.exp(own[0]), np.exp(eta - own[0]))
        return np.asarray(rng.poisson(np.minimum(mean, LARGEST_MEAN)), float)
