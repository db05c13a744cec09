"""Normal errors; `ancillary` is log sigma."""

import numpy as np
from scipy.special import ndtr, ndtri

from jmreport.model.arrays import LOG_TWO_PI, Floats
from jmreport.model.families.base import Density
from jmreport.model.families.location import SIGMA, LocationFamily


class Gaussian(LocationFamily):
    """f(y) = φ((y − eta) / σ) / σ, where φ is the standard normal density."""

    name = "gaussian"
    normal_errors = True
    parameters = (SIGMA,)

    def start(self, y: Floats) -> tuple[float, Floats]:
        return float(y.mean()), np.log([y.std()])

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        inverse = np.exp(-ancillary[0])
        z = (y - eta) * inverse
        square = z * z
        log = -0.5 * square - (ancillary[0] + LOG_TWO_PI / 2)
        if order == 0:
            return Density(log)
        slope = z * inverse
        second = {(0, 0): np.full_like(z, -(inverse**2)), (0, 1): -2 * slope, (1, 1): -2 * square}
        return Density(log, [slope, square - 1], second)

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(ndtr((y - eta) * np.exp(-ancillary[0])))

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(eta + np.exp(ancillary[0]) * ndtri(p))

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(eta, np.exp(ancillary[0]))
