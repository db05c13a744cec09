"""Baseline hazards. A new baseline is one class and one line of BASELINES."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats


@dataclass(frozen=True)
class LogHazard:
    value: Floats
    first: Floats
    """The derivatives by each of the baseline's parameters, on a new first axis."""
    second: dict[tuple[int, int], Floats]
    """Keyed by (i, j) with i <= j. A missing key is zero."""


@dataclass(frozen=True)
class Baseline(ABC):
    """A log hazard per unit of the data's time, with parameters on the scale of `time_scale`."""

    time_scale: float

    @property
    @abstractmethod
    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The parameters reported before the covariates, and the positive ones reported last."""

    @abstractmethod
    def start(self, rate: float) -> Floats:
        """The parameters of a constant hazard."""

    @abstractmethod
    def log_hazard(self, log_time: Floats, own: Floats) -> LogHazard: ...

    @abstractmethod
    def natural(self, own: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        """Reported values, with the `shift` of the log hazard that is due to centring."""

    @abstractmethod
    def internal(self, values: Floats, shift: float) -> Floats:
        """The inverse of `natural`: NaN for a value that the baseline does not allow."""

    def node_power(self, own: Floats) -> float:
        """Time nodes are Gauss-Legendre in t^(1/power), which makes the integrand smooth at 0."""
        return 1.0


class Weibull(Baseline):
    """exp(Intercept) · shape · t^(shape − 1); `own` is the scaled intercept and log shape."""

    @property
    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return ("Intercept",), ("shape",)

    def start(self, rate: float) -> Floats:
        return np.array([np.log(rate * self.time_scale), 0.0])

    def log_hazard(self, log_time: Floats, own: Floats) -> LogHazard:
        rise = np.exp(own[1]) * (log_time - np.log(self.time_scale))
        first = np.ones((2, *rise.shape))
        first[1] += rise
        return LogHazard(own[0] + own[1] + rise - log_time, first, {(1, 1): rise})

    def natural(self, own: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        shape = np.exp(own[..., 1:])
        return np.concatenate([own[..., :1] + shift - shape * np.log(self.time_scale), shape], -1)

    def internal(self, values: Floats, shift: float) -> Floats:
        intercept, shape = values
        log_shape = np.log(shape) if shape > 0 else np.nan
        return np.array([intercept - shift + shape * np.log(self.time_scale), log_shape])

    def node_power(self, own: Floats) -> float:
        return float(np.clip(2 / np.exp(own[1]), 1, 20))


BASELINES: dict[str, type[Baseline]] = {"weibull": Weibull}
