"""Counts with mean and variance exp(eta)."""

from typing import cast

import numpy as np
from scipy.special import gammainc, gammaincc, gammaln

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Density
from jmreport.model.families.counts import LARGEST_MEAN, CountFamily


class Poisson(CountFamily):
    """P(Y = y) = μ^y exp(−μ) / y!, where μ = exp(eta)."""

    name = "poisson"

    def start(self, y: Floats) -> tuple[float, Floats]:
        return float(np.log(y.mean() + 0.01)), np.empty(0)

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        mean = np.exp(eta)
        log = y * eta - mean - gammaln(y + 1)
        return Density(log, [y - mean], {(0, 0): -mean}) if order else Density(log)

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return cast(Floats, np.where(y < 0, 0.0, gammaincc(y + 1, np.exp(eta))))

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return cast(Floats, np.where(y < 0, 1.0, gammainc(y + 1, np.exp(eta))))

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        return np.log(y + 2 / 3), 1 / np.sqrt(y + 1)

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        return cast(Floats, rng.poisson(np.minimum(np.exp(eta), LARGEST_MEAN)).astype(float))
