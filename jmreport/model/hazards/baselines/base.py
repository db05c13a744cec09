"""What every baseline hazard provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints


@dataclass(frozen=True)
class LogHazard:
    """log h₀ at (units, times), with its derivatives by the baseline's parameters."""

    value: Floats
    first: Floats
    """The derivatives by each of the baseline's parameters, on a new first axis."""
    second: dict[tuple[int, int], Floats]
    """Keyed by (i, j) with i <= j. A missing key is zero."""


@dataclass(frozen=True)
class Baseline(ABC):
    """A log hazard per unit of the data's time, with parameters on the scale of `time_scale`."""

    time_scale: float
    knots: tuple[float, ...] = ()
    """The first entry (or look), the inner knots and the longest follow-up."""
    event_span: tuple[float, float] = (0.0, np.inf)
    """The first and the last event, where a long stretch without events lies beyond them."""

    most_knots: ClassVar[int] = 0
    """How many inner knots it takes by default, given enough events. With 0, it takes none."""
    extends_to_zero: ClassVar[bool] = False
    """Whether its shape says what the hazard was long before anyone had entered."""

    @property
    @abstractmethod
    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The parameters reported before the covariates, and the positive ones reported last."""

    @property
    def breaks(self) -> tuple[float, ...]:
        """Where the integral of the hazard must be split."""
        return ()

    @property
    def coefficient_map(self) -> Floats:
        """Takes `omega` to values of which each stands for one reported parameter."""
        return np.eye(sum(map(len, self.names)))

    @abstractmethod
    def start(self, rate: float) -> Floats:
        """The parameters of a constant hazard."""

    @abstractmethod
    def features(self, times: Floats) -> Floats:
        """All that `log_hazard` needs of these (units, times), computed once."""

    @abstractmethod
    def log_hazard(self, features: Floats, strata: Ints, omega: Floats) -> LogHazard:
        """`omega` is (parameters), or (parameters, units, 1) where they differ by unit."""

    @abstractmethod
    def natural(self, omega: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        """Reported values, with the `shift` of the log hazard that is due to centring."""

    @abstractmethod
    def internal(self, values: Floats, shift: float) -> Floats:
        """The inverse of `natural`: NaN for a value that the baseline does not allow."""

    def span(self, strata: Ints, times: Floats) -> Floats:
        """(times, parameters): its derivatives at a constant hazard, which span its log hazards."""
        found = self.log_hazard(self.features(times[:, None]), strata, self.start(1))
        return np.asarray(found.first[:, :, 0].T)

    def node_power(self, omega: Floats) -> float:
        """Time nodes are Gauss-Legendre in t^(1/power), which makes the integrand smooth at 0."""
        return 1.0

    @property
    def log_scale(self) -> float:
        return float(np.log(self.time_scale))
