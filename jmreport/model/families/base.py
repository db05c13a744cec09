"""What every response distribution provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Bools, Floats, Ints

# Stands in for a positive value that has underflowed.
SMALLEST_VALUE = 1e-300
# As ρ falls to zero the likelihood flattens so fast that, unstretched, Newton's steps would be too
# short to show the boundary.
DECAY_STRETCH = 3.0


@dataclass(frozen=True)
class Density:
    """A log density with its derivatives. Index 0 is the predictor; 1, 2, ... index `ancillary`."""

    log: Floats
    first: list[Floats] = field(default_factory=list)
    second: dict[tuple[int, int], Floats] = field(default_factory=dict)
    """Keyed by (i, j) with i <= j. A missing key is zero."""

    @property
    def in_predictor(self) -> tuple[Floats, Floats, Floats]:
        return self.log, self.first[0], np.maximum(-self.second[0, 0], 0)


@dataclass(frozen=True)
class Ancillary:
    """A parameter of the family beside the predictor, such as a scale or a threshold."""

    name: str
    positive: bool = True
    """Then the optimizer works with its log."""
    prior: tuple[float, float] | None = None
    """The default mean and SD on the optimizer's scale, unless the data must set the scale."""
    scale: bool = False
    """It is a scale or dispersion, on whose log a `spread` formula acts."""
    effect: bool = False
    """It is a coefficient whose zero means no effect."""
    decay: bool = False
    """It is a correlation ρ, and the optimizer works with DECAY_STRETCH · log(−log ρ)."""
    in_matrix: bool = False
    """It is one of a matrix of correlations, which have one prior."""
    visits: tuple[float, ...] = ()
    """Of an unstructured covariance: the time of this SD, or the two of this correlation."""


@dataclass(frozen=True)
class RowFacts:
    """What a family may need to know of some rows, beside their predictor."""

    times: Floats
    trials: Floats | None = None
    spread: Floats | None = None
    """(rows, terms)"""
    limits: Floats | None = None
    """(2, rows): the lower and the upper limit at which a value is censored."""


@dataclass(frozen=True)
class Family(ABC):
    """A distribution of y given the predictor `eta` and the family's `ancillary` parameters.

    `ancillary` is on the scale that the optimizer uses; `natural` gives the reported values. Under
    a `spread` formula, each of its entries is an array that broadcasts against y.
    """

    link: str
    n_levels: int = 0
    trials: Floats | None = field(default=None, compare=False)
    """Of the rows at hand, in a shape that broadcasts against y."""

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    """The default comes first."""
    support: ClassVar[str]
    """The allowed values, in words."""
    remedy: ClassVar[str] = "Correct the value, or choose another family."
    """For a value outside the support."""
    requirement: ClassVar[str] = "be above 0"
    """What a parameter must do that `internal` refuses."""
    discrete: ClassVar[bool] = True
    counts: ClassVar[bool] = False
    takes_levels: ClassVar[bool] = False
    takes_intercept: ClassVar[bool] = True
    takes_trials: ClassVar[bool] = False
    additive: ClassVar[bool] = False
    """y is the predictor plus an error, in one unit, and `ancillary` starts with log sigma."""
    multiplicative: ClassVar[bool] = False
    """y is exp(predictor) times an error."""
    heavy_tails: ClassVar[bool] = False
    """A value can lie far from its predictor at little cost, so integrals must reach further."""
    normal_errors: ClassVar[bool] = False
    serial: ClassVar[str] = ""
    """How a unit's errors are correlated, if they are. The family is then the law of one value."""
    varies_by_row: ClassVar[bool] = False
    """Two rows with one predictor can have different distributions."""

    @property
    def parameters(self) -> tuple[Ancillary, ...]:
        """The ancillary parameters, in the order of `ancillary`. A subclass may set a constant."""
        return ()

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @property
    def limits(self) -> tuple[float, Floats | float]:
        """The ends of the support, which a continuous value never reaches."""
        return 0.0, np.inf

    @property
    def uncensored(self) -> Family:
        """The family of the value itself, before any limit has censored it."""
        return self

    def sides(self, y: Floats) -> Ints | None:
        """−1 where y is censored at its lower limit, 1 at its upper, and else 0. None for a family
        that censors nothing."""
        return None

    def at(self, rows: RowFacts) -> Self:
        """The family of one value in each of these rows."""
        return self if rows.trials is None else replace(self, trials=rows.trials)

    def in_rows(self, ancillary: Floats) -> Floats:
        """(parameters, [rows]): `ancillary` after any `spread` has acted on it."""
        return ancillary

    def take(self, index: Any) -> Self:
        """The family of `y[index]`."""
        return self if self.trials is None else replace(self, trials=self.trials[index])

    def outside_support(self, y: Floats) -> Bools:
        least, greatest = self.limits
        if self.discrete:
            return np.asarray(~np.isfinite(y) | (y < least) | (y > greatest) | (y != np.round(y)))
        return np.asarray(~((y > least) & (y < greatest)))

    def natural(self, ancillary: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        """Reported values. Without an intercept, they absorb the `shift` due to centring."""
        return np.where(
            [parameter.positive for parameter in self.parameters], np.exp(ancillary), ancillary
        )

    def internal(self, values: Floats, shift: float) -> Floats:
        """The inverse of `natural`: NaN for a value that the family does not allow."""
        logs = np.log(np.where(values > 0, values, np.nan))
        return np.where([parameter.positive for parameter in self.parameters], logs, values)

    def correlation_prior(self, ancillary: Floats, shape: float) -> tuple[float, Floats]:
        """The LKJ log density of those that are `in_matrix`, up to a constant, and its gradient."""
        return 0.0, np.zeros(len(ancillary))

    def ends_reached(self, drift: Floats) -> dict[str, Literal[0, 1]]:
        """The SDs and correlations of the errors that this drift of `ancillary` takes to 0 or 1.
        The model is still a regular one there."""
        return {}

    def without_outliers(self, residuals: Floats) -> Floats:
        """For scales and starts: with those values pulled in that the fit would discount."""
        return residuals

    def in_predictor(
        self, y: Floats, eta: Floats, ancillary: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """All that the search for a mode needs: the log density up to a constant in eta, its slope,
        and minus its second derivative or, where that can be negative, a stand-in."""
        return self.density(y, eta, ancillary, 2).in_predictor

    def restrict(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        """A start, and the directions (columns) in which these data let `ancillary` move."""
        return ancillary, np.eye(len(ancillary))

    @abstractmethod
    def start(self, y: Floats) -> tuple[float, Floats]:
        """A constant predictor and `ancillary` that suit y."""

    @abstractmethod
    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        """The log density, with its derivatives up to `order`.

        `y` and `eta` broadcast against each other, as (rows, 1) and (rows, nodes) do, and each
        result has the shape of both. The derivatives are by `eta` and by `ancillary`, on the
        optimizer's scale.
        """

    @abstractmethod
    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        """E[Y] at each `eta`."""

    @abstractmethod
    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        """P(Y <= y), for y in the support or one below it."""

    @abstractmethod
    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        """P(Y > y), accurate where it is tiny."""

    @abstractmethod
    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        """The least y whose CDF reaches p."""

    @abstractmethod
    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        """Roughly where, and over what width, P(Y <= y) falls as the predictor rises.

        Both are on the predictor's scale, in the shape of y. They only place integration nodes.
        """

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        return self.quantile(rng.random(eta.shape), eta, ancillary)
