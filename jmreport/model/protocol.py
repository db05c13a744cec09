"""What inference and the checks may ask of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.evaluation import Likelihood
from jmreport.model.parameters.naming import Parameter
from jmreport.model.parameters.structure import Structure
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.quadrature.rules import Rule
from jmreport.model.simulation.courses import Courses


class Predictive(Protocol):
    """The distribution of one value for each row, after any leading axis of draws."""

    def tails(self, cut: Floats) -> tuple[Floats, Floats]:
        """P(Y <= cut) and P(Y > cut), each accurate where it is small. `cut` is (..., rows)."""


class Scheme(StrEnum):
    """What a simulation keeps of the data that it starts from."""

    HELD = "held"
    SIMULATED = "simulated"
    CONDITIONAL = "conditional"


@dataclass(frozen=True)
class Boundary:
    kind: Literal[
        "infinite", "zero_variance", "perfect_correlation", "singular_covariance", "unidentified"
    ]
    parameter: str


class Model(Protocol):
    @property
    def structure(self) -> Structure: ...

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """In the order of `reported`."""

    def start(self, data: Dataset) -> tuple[Floats, Rule]:
        """Starting values, and the coarsest rule."""

    def reported(self, theta: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Parameters by name, in the data's units. Takes leading axes, and complex θ."""

    def internal(self, values: Mapping[str, float]) -> Floats:
        """The inverse of `reported`. Raises Impossible."""

    def dependence_prior(self, theta: Floats, scales: Floats, shape: float) -> tuple[float, Floats]:
        """Half-normal SDs of the random effects and LKJ correlations, as a log density in θ up to
        a constant, with its gradient."""

    def boundaries(self, theta: Floats, drift: Floats) -> list[Boundary]:
        """Name what lies on a boundary, given the direction in which the optimizer runs off."""

    def within_reach(self, rule: Rule) -> bool: ...

    def describe(self, rule: Rule) -> tuple[str, tuple[int, ...], int]:
        """The method, its node counts, and the number of time nodes."""

    def likelihood(self, data: Dataset, rule: Rule) -> Likelihood: ...

    def effects(
        self, theta: Floats, data: Dataset, rule: Rule, draws: int, rng: np.random.Generator
    ) -> Floats:
        """(draws, units, effects), from each unit's posterior given all that it holds."""

    def courses(
        self,
        theta: Floats,
        data: Dataset,
        rule: Rule,
        scheme: Scheme,
        copies: int,
        rng: np.random.Generator,
    ) -> Courses:
        """Copies of these units, with new effects given what the scheme keeps."""

    def predictives(
        self, theta: Floats, data: Dataset, rule: Rule, wanted: Sequence[ConditioningSet]
    ) -> Sequence[Predictive]:
        """For each, the distribution of its endpoint at every one of its rows in `data`."""
