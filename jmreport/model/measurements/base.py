"""What every measurement model provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Measurements
from jmreport.model.families import Family
from jmreport.model.likelihood.terms.base import BoundTerm, LikelihoodTerm
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint

HistoryTerms = Callable[[Ints, Ints], BoundTerm]
"""Takes the first row and the number of rows of each history, and gives their term."""


class MeasurementModel(ABC):
    """The joint distribution of one unit's values of an endpoint, given its random effects b.

    `rows` are the endpoint's measurements, and `subjects` the subject behind each of their units.
    """

    is_normal: ClassVar[bool] = False
    """The log density is a quadratic in b, so these effects need few nodes."""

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
        """That factor for runs of consecutive rows, which may overlap. It needs no derivatives."""

    @abstractmethod
    def sample(
        self,
        family: Family,
        ancillary: Floats,
        rows: Measurements,
        eta: Floats,
        scores: Floats | None,
        rng: np.random.Generator,
    ) -> Floats:
        """A value for each row at its predictor `eta`. Standard normal `scores`, if given, set
        their quantiles."""
