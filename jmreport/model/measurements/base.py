"""What every measurement model provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset, Measurements
from jmreport.model.families import Family
from jmreport.model.likelihood.terms.base import BoundTerm, LikelihoodTerm
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint

HistoryTerms = Callable[[Ints, Ints], BoundTerm]
"""Takes the first row and the number of rows of each history, and gives their term."""


@dataclass(frozen=True)
class GivenEarlier:
    """The law of each row, given b and its unit's earlier errors.

    It is `family` at the predictor eta + carried(y − eta). `carried` is linear, and takes and gives
    (rows, columns).
    """

    family: Family
    ancillary: Floats
    carried: Callable[[Floats], Floats]

    def moved(self, eta: Floats, y: Floats) -> Floats:
        """That predictor, for `eta` of shape ([draws,] rows)."""
        return eta + self.carried(np.atleast_2d(y - eta).T).T.reshape(eta.shape)


class MeasurementModel(ABC):
    """The joint distribution of one unit's values of an endpoint, given its random effects b.

    `rows` are the endpoint's measurements, and `subjects` the subject behind each of their units.
    """

    is_normal: ClassVar[bool] = False
    """The log density is a quadratic in b, so these effects need few nodes."""
    is_lean: ClassVar[bool] = False
    """For a summed information, its term forms no matrix of the coefficients for each unit."""
    sums_hessian: ClassVar[bool] = False
    """Its term gives `Derivatives.summed_hessian`."""

    @staticmethod
    @abstractmethod
    def serves(family: Family) -> bool:
        """Whether this model can be used for an endpoint of this family."""

    @abstractmethod
    def term(self, endpoint: ScaledEndpoint, rows: Measurements, subjects: Ints) -> LikelihoodTerm:
        """The endpoint's factor of each unit's likelihood, (4) in docs/algorithm.md."""

    @abstractmethod
    def histories(
        self, endpoint: ScaledEndpoint, theta: Floats, rows: Measurements, subjects: Ints
    ) -> HistoryTerms:
        """That factor for runs of rows that start at a unit's first. It needs no derivatives."""

    @abstractmethod
    def sample(
        self,
        family: Family,
        ancillary: Floats,
        rows: Measurements,
        eta: Floats,
        scores: Floats | None,
        state: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """A value for each row at its predictor `eta`, after those that `state` has seen.

        Standard normal `scores`, if given, set what is new in each. `state` is updated in place.
        """

    def first_state(self, family: Family, units: int, rng: np.random.Generator) -> Floats:
        """(units, ...): what simulated errors carry from visit to visit, before any visit."""
        return np.empty((units, 0))

    def given_earlier(
        self, endpoint: ScaledEndpoint, theta: Floats, data: Dataset, rows: Measurements
    ) -> GivenEarlier | None:
        """None where earlier errors tell nothing."""
        return None

    def start(
        self, family: Family, ancillary: Floats, rows: Measurements, residuals: Floats
    ) -> Floats:
        """A start for `ancillary`, from one for independent errors and the rows' residuals."""
        return ancillary
