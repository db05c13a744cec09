"""Counts with mean μ = exp(eta) and variance μ + μ²/size; `ancillary` is log size."""

from typing import cast

import numpy as np
from scipy.special import betainc, expit, gammaln

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Ancillary, Density
from jmreport.model.families.counts import LARGEST_MEAN, CountFamily
from jmreport.model.families.special import log_rising


class NegativeBinomial(CountFamily):
    """P(Y = y) = Γ(y + r) / (Γ(r) y!) · r^r μ^y / (r + μ)^(r + y), where r is the size."""

    name = "negative_binomial"
    parameters = (Ancillary("size", scale=True),)

    def start(self, y: Floats) -> tuple[float, Floats]:
        return float(np.log(y.mean() + 0.01)), np.ones(1)

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        size, (log, slope, weight) = np.exp(ancillary[0]), self.in_predictor(y, eta, ancillary)
        rising = log_rising(size, y)
        log = log + (next(rising) - gammaln(y + 1))
        if order == 0:
            return Density(log)
        expected, by_size = y - slope, size * np.log1p(np.exp(eta - ancillary[0]))
        first = [slope, next(rising) + expected - by_size]
        if order == 1:
            return Density(log, first)
        part = size * expected / (y + size)
        second = {
            (0, 0): -weight,
            (0, 1): weight - part,
            (1, 1): next(rising) + 2 * part - by_size - weight,
        }
        return Density(log, first, second)

    def in_predictor(
        self, y: Floats, eta: Floats, ancillary: Floats
    ) -> tuple[Floats, Floats, Floats]:
        odds, total = np.exp(eta - ancillary[0]), y + np.exp(ancillary[0])
        expected = total * (odds / (1 + odds))
        return y * eta - total * np.log1p(odds), y - expected, expected / (1 + odds)

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return cast(
            Floats,
            np.where(y < 0, 0.0, betainc(np.exp(ancillary[0]), y + 1, expit(ancillary[0] - eta))),
        )

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return cast(
            Floats,
            np.where(y < 0, 1.0, betainc(y + 1, np.exp(ancillary[0]), expit(eta - ancillary[0]))),
        )

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        return np.log(y + 2 / 3), np.sqrt(1 / (y + 1) + np.exp(-ancillary[0]))

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        mean = rng.gamma(np.exp(ancillary[0]), np.exp(eta - ancillary[0]))
        return np.asarray(rng.poisson(np.minimum(mean, LARGEST_MEAN)), float)
