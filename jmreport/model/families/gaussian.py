"""Normal errors; `own` is log sigma."""

import numpy as np
from scipy.special import ndtr, ndtri

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Density, Family

HALF_LOG_TWO_PI = 0.5 * float(np.log(2 * np.pi))


class Gaussian(Family):
    name = "gaussian"
    links = ("identity",)
    support = "finite numbers"
    discrete = False
    quadratic = True

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ("sigma",)

    @property
    def limits(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def start(self, y: Floats) -> tuple[float, Floats]:
        return float(y.mean()), np.log([y.std()])

    def density(self, y: Floats, eta: Floats, own: Floats, order: int) -> Density:
        inverse = np.exp(-own[0])
        z = (y - eta) * inverse
        square = z * z
        log = -0.5 * square - own[0] - HALF_LOG_TWO_PI
        if order == 0:
            return Density(log)
        slope = z * inverse
        second = {(0, 0): np.full_like(z, -(inverse**2)), (0, 1): -2 * slope, (1, 1): -2 * square}
        return Density(log, [slope, square - 1], second)

    def cdf(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        return np.asarray(ndtr((y - eta) * np.exp(-own[0])))

    def upper_tail(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        return self.cdf(eta, y, own)

    def quantile(self, p: Floats, eta: Floats, own: Floats) -> Floats:
        return np.asarray(eta + np.exp(own[0]) * ndtri(p))

    def transition(self, y: Floats, own: Floats) -> tuple[Floats, Floats]:
        return y, np.full_like(y, np.exp(own[0]))

    def sample(self, eta: Floats, own: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(eta, np.exp(own[0]))
