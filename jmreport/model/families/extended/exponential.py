"""Normal errors whose correlation falls exponentially with the time between them."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats
from jmreport.model.families.base import DECAY_STRETCH, Ancillary
from jmreport.model.families.extended.base import Extended

RHO = Ancillary("rho", positive=False, decay=True)
NOISE = Ancillary("noise_sd", scale=True)


@dataclass(frozen=True, kw_only=True)
class ExponentialErrors(Extended):
    """The law of one value. Its error is σ w(t) + τ n, where w is a standard normal process with
    the correlation ρ^|t − s|, and n is independent standard normal noise.

    `ancillary` is log σ, DECAY_STRETCH · log(−log ρ) and, if `noisy`, log τ.
    """

    noisy: bool

    own_traits: ClassVar[dict[str, object]] = {
        "serial": "exponential",
        "requirement": "be above 0 if an SD, and between 0 and 1 if a correlation",
    }

    @property
    def parameters(self) -> tuple[Ancillary, ...]:
        return *self.inner.parameters, RHO, *[NOISE] * self.noisy

    def inner_ancillary(self, ancillary: Floats) -> Floats:
        if not self.noisy:
            return ancillary[:1]
        return np.asarray(np.logaddexp(2 * ancillary[:1], 2 * ancillary[2:3]) / 2)

    def natural(self, ancillary: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        values = np.exp(ancillary)
        values[..., 1] = np.exp(-np.exp(ancillary[..., 1] / DECAY_STRETCH))
        return np.asarray(values)

    def internal(self, values: Floats, shift: float) -> Floats:
        positive = np.where(values > 0, values, np.nan)
        positive[1] = -np.log(positive[1]) if values[1] < 1 else np.nan
        return np.asarray(np.log(positive) * [1, DECAY_STRETCH, 1][: len(values)])

    def ends_reached(self, drift: Floats) -> dict[str, Literal[0, 1]]:
        each = zip(self.parameters, drift, strict=True)
        return {
            own.name: 1 if own.decay and step < 0 else 0
            for own, step in each
            if step < 0 or (own.decay and step > 0)
        }

    def start(self, y: Floats) -> tuple[float, Floats]:
        eta, (log_sigma,) = self.inner.start(y)
        return eta, np.array([log_sigma, 0, log_sigma][: len(self.parameters)])
