"""Counts with mean μ = exp(eta) and variance μ + μ²/size; `own` is log size."""

import numpy as np
from scipy.special import betainc, expit, gammaln

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Density, Parameter
from jmreport.model.families.counts import LARGEST_MEAN, CountFamily
from jmreport.model.families.special import log_rising


class NegativeBinomial(CountFamily):
    name = "negative_binomial"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("size"),)

    def start(self, y: Floats) -> tuple[float, Floats]:
        return float(np.log(y.mean() + 0.01)), np.ones(1)

    def density(self, y: Floats, eta: Floats, own: Floats, order: int) -> Density:
        size = np.exp(own[0])
        odds = np.exp(eta - own[0])
        log_total = np.log1p(odds)
        rising, d_rising, d2_rising = log_rising(size, y)
        log = rising - gammaln(y + 1) + y * eta - (y + size) * log_total
        if order == 0:
            return Density(log)
        share = odds / (1 + odds)
        expected = (y + size) * share
        first = [y - expected, d_rising + expected - size * log_total]
        if order == 1:
            return Density(log, first)
        bend = expected / (1 + odds)
        second = {
            (0, 0): -bend,
            (0, 1): bend - size * share,
            (1, 1): d2_rising + size * (2 * share - log_total) - bend,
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
