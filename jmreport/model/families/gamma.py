"""Positive values with mean μ = exp(eta) and variance μ²/shape; `ancillary` is log shape."""

import numpy as np
from scipy.special import digamma, gammainc, gammaincc, gammaincinv, gammaln

from jmreport.model.arrays import Floats
from jmreport.model.families.base import SMALLEST_VALUE, Ancillary, Density, Family
from jmreport.model.families.special import trigamma


class Gamma(Family):
    """f(y) = (κ / μ)^κ y^(κ − 1) exp(−κ y / μ) / Γ(κ), where κ is the shape."""

    name = "gamma"
    links = ("log",)
    support = "numbers above 0"
    discrete = False
    multiplicative = True
    parameters = (Ancillary("shape", prior=(2.0, 2.0), scale=True),)

    def start(self, y: Floats) -> tuple[float, Floats]:
        # The random effects and covariates will explain part of the spread.
        return float(np.log(y.mean())), np.log([2 / np.var(y / y.mean())])

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        shape, log_y = np.exp(ancillary[0]), np.log(y)
        log_ratio = log_y - eta
        ratio = np.exp(log_ratio)
        kernel = shape * (ancillary[0] + log_ratio - ratio)
        log = kernel - (gammaln(shape) + log_y)
        if order == 0:
            return Density(log)
        slope, d_shape = shape * (ratio - 1), kernel + shape * (1 - digamma(shape))
        second = {
            (0, 0): -shape * ratio,
            (0, 1): slope,
            (1, 1): d_shape + shape * (1 - shape * trigamma(shape)),
        }
        return Density(log, [slope, d_shape], second)

    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(np.exp(eta))

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(
            gammainc(np.exp(ancillary[0]), np.maximum(y, 0) * np.exp(ancillary[0] - eta))
        )

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(
            gammaincc(np.exp(ancillary[0]), np.maximum(y, 0) * np.exp(ancillary[0] - eta))
        )

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        y = gammaincinv(np.exp(ancillary[0]), p) * np.exp(eta - ancillary[0])
        return np.asarray(np.maximum(y, SMALLEST_VALUE))

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        return np.log(y), np.full_like(y, np.exp(-ancillary[0] / 2))

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        y = rng.gamma(np.exp(ancillary[0]), np.exp(eta - ancillary[0]))
        return np.asarray(np.maximum(y, SMALLEST_VALUE))
