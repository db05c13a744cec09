"""Normal errors whose correlation falls exponentially with the time between them."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Ancillary
from jmreport.model.families.extended.base import Extended

RHO = Ancillary("rho", positive=False, decay=True)
NOISE = Ancillary("noise_sd", scale=True)


@dataclass(frozen=True, kw_only=True)
class ExponentialErrors(Extended):
    """The law of one value. Its error is σ w(t) + τ n, where w is a standard normal process with
    the correlation ρ^|t − s|, and n is independent standard normal noise.

    `ancillary` is log σ, log(−log ρ) and, if `noisy`, log τ.
    """

    noisy: bool

    own_traits: ClassVar[dict[str, object]] = {
        "serial": "exponential",
        "requirement": "be above 0, and a correlation below 1",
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
        values[..., 1] = np.exp(-values[..., 1])
        return np.asarray(values)

    def internal(self, values: Floats, shift: float) -> Floats:
        positive = np.where(values > 0, values, np.nan)
        positive[1] = -np.log(positive[1]) if values[1] < 1 else np.nan
        return np.log(positive)

    def start(self, y: Floats) -> tuple[float, Floats]:
        eta, (log_sigma,) = self.inner.start(y)
        return eta, np.array([log_sigma, 0, log_sigma][: len(self.parameters)])
