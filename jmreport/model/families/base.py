"""What every response distribution provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Bools, Floats


@dataclass(frozen=True)
class Density:
    """A log density with its derivatives. Index 0 is the predictor; 1, 2, ... index `own`."""

    log: Floats
    first: list[Floats] = field(default_factory=list)
    second: dict[tuple[int, int], Floats] = field(default_factory=dict)
    """Keyed by (i, j) with i <= j. A missing key is zero."""


@dataclass(frozen=True)
class Family(ABC):
    """A distribution of y given the predictor `eta` and the family's `own` parameters.

    `own` is on the scale that the optimizer uses; `natural` gives the reported values.
    """

    link: str
    n_levels: int = 0

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    """The default comes first."""
    support: ClassVar[str]
    """The allowed values, in words."""
    discrete: ClassVar[bool] = True
    counts: ClassVar[bool] = False
    takes_levels: ClassVar[bool] = False
    takes_intercept: ClassVar[bool] = True
    positive: ClassVar[bool] = True
    """Whether `own` holds the logs of positive parameters."""
    quadratic: ClassVar[bool] = False
    """Normal errors around the predictor, so that sufficient statistics carry the likelihood."""

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ()

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest possible value."""
        return 0.0, np.inf

    def outside_support(self, y: Floats) -> Bools:
        least, greatest = self.limits
        outside = ~np.isfinite(y) | (y < least) | (y > greatest)
        return outside | (y != np.round(y)) if self.discrete else outside

    def natural(self, own: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        """Reported values. Without an intercept, `own` absorbs the `shift` due to centring."""
        return np.asarray(np.exp(own))

    def internal(self, values: Floats, shift: float) -> Floats:
        """The inverse of `natural`: NaN for a value that the family does not allow."""
        return np.log(np.where(values > 0, values, np.nan))

    def restrict(self, y: Floats, own: Floats) -> tuple[Floats, Floats]:
        """A start, and the directions (columns) in which these data let `own` move."""
        return own, np.eye(len(own))

    @abstractmethod
    def start(self, y: Floats) -> tuple[float, Floats]:
        """A constant predictor and `own` that suit y."""

    @abstractmethod
    def density(self, y: Floats, eta: Floats, own: Floats, order: int) -> Density:
        """The log density, with derivatives up to `order`."""

    @abstractmethod
    def cdf(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        """P(Y <= y), for y in the support or one below it."""

    @abstractmethod
    def upper_tail(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        """P(Y > y), accurate where it is tiny."""

    @abstractmethod
    def quantile(self, p: Floats, eta: Floats, own: Floats) -> Floats: ...

    @abstractmethod
    def transition(self, y: Floats, own: Floats) -> tuple[Floats, Floats]:
        """Roughly where, and over what width, P(Y <= y) falls as the predictor rises."""

    def sample(self, eta: Floats, own: Floats, rng: np.random.Generator) -> Floats:
        return self.quantile(rng.random(eta.shape), eta, own)
