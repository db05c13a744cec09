"""Normal errors about a mean of eta, or of exp(eta); `ancillary` is log sigma."""

import numpy as np
from scipy.special import ndtr, ndtri

from jmreport.model.arrays import LOG_TWO_PI, Floats
from jmreport.model.families.base import SMALLEST_VALUE, Density
from jmreport.model.families.location import SIGMA, LocationFamily

WIDEST_TRANSITION = 3.0


class Gaussian(LocationFamily):
    """f(y) = φ((y − μ) / σ) / σ, where φ is the standard normal density and link(μ) = eta."""

    name = "gaussian"
    links = ("identity", "log")
    parameters = (SIGMA,)

    # These three depend on the link, so they must be asked of an instance.
    @property
    def additive(self) -> bool:  # type: ignore[override]
        return self.link == "identity"

    @property
    def normal_errors(self) -> bool:  # type: ignore[override]
        return self.additive

    @property
    def heavy_tails(self) -> bool:  # type: ignore[override]
        """Under the log link, the density levels off as eta falls."""
        return not self.additive

    def start(self, y: Floats) -> tuple[float, Floats]:
        if self.additive:
            return float(y.mean()), np.log([y.std()])
        # The values' mean may be negative, which no exp(eta) is.
        return float(np.log(max(y.mean(), y.std() / len(y) ** 0.5))), np.log([y.std()])

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        inverse, mean = np.exp(-ancillary[0]), self.mean(eta, ancillary)
        z = (y - mean) * inverse
        square = z * z
        log = -0.5 * square - (ancillary[0] + LOG_TWO_PI / 2)
        if order == 0:
            return Density(log)
        if self.additive:
            slope, bend = z * inverse, np.full_like(z, -(inverse**2))
        else:
            signal = mean * inverse
            slope, bend = z * signal, (z - signal) * signal
        second = {(0, 0): bend, (0, 1): -2 * slope, (1, 1): -2 * square}
        return Density(log, [slope, square - 1], second)

    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        return eta if self.additive else np.exp(eta)

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(ndtr((y - self.mean(eta, ancillary)) * np.exp(-ancillary[0])))

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(ndtr((self.mean(eta, ancillary) - y) * np.exp(-ancillary[0])))

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(self.mean(eta, ancillary) + np.exp(ancillary[0]) * ndtri(p))

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(self.mean(eta, ancillary), np.exp(ancillary[0]))

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        if self.additive:
            return super().transition(y, ancillary)
        # At y <= 0 the CDF is below a half at every eta, so its step lies below them all.
        sigma = np.exp(ancillary[0])
        return np.log(np.maximum(y, SMALLEST_VALUE)), sigma / np.maximum(
            y, sigma / WIDEST_TRANSITION
        )
