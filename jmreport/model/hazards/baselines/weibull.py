"""The Weibull baseline."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints
from jmreport.model.hazards.baselines.base import Baseline, LogHazard

LONG_WAIT = 0.4


class Weibull(Baseline):
    """exp(Intercept) · shape · t^(shape − 1); `omega` is the scaled intercept and log shape."""

    extends_to_zero = True
    names = ("Intercept",), ("shape",)

    @property
    def breaks(self) -> tuple[float, ...]:
        """After a long wait the shape is large, and could hide the hazard beyond the last node."""
        return self.event_span[:1] if self.event_span[0] > LONG_WAIT * self.time_scale else ()

    def start(self, rate: float) -> Floats:
        return np.array([np.log(rate * self.time_scale), 0.0])

    def features(self, times: Floats) -> Floats:
        return cast(Floats, np.log(times))

    def log_hazard(self, features: Floats, strata: Ints, omega: Floats) -> LogHazard:
        rise = np.exp(omega[1]) * (features - self.log_scale)
        first = np.ones((2, *rise.shape))
        first[1] += rise
        return LogHazard(omega[0] + omega[1] + rise - features, first, {(1, 1): rise})

    def natural(self, omega: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        shape = np.exp(omega[..., 1:])
        return np.concatenate([omega[..., :1] + shift - shape * self.log_scale, shape], -1)

    def internal(self, values: Floats, shift: float) -> Floats:
        intercept, shape = values
        log_shape = np.log(shape) if shape > 0 else np.nan
        return np.array([intercept - shift + shape * self.log_scale, log_shape])

    def node_power(self, omega: Floats) -> float:
        return float(np.clip(2 / np.exp(omega[1]), 1, 20))
