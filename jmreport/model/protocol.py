"""What inference and the checks may ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from math import prod
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.evaluation import Likelihood
from jmreport.model.likelihood.terms.base import Built
from jmreport.model.parameters.constraint import Constraint
from jmreport.model.parameters.inverse import internal_parameters
from jmreport.model.parameters.jacobian import running_off
from jmreport.model.parameters.naming import Parameter
from jmreport.model.parameters.structure import Structure
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.quadrature.rules import MOST_NODES, Rule
from jmreport.model.simulation.courses import Courses


class Predictive(Protocol):
    """The distribution of one value for each row, after any leading axis of draws."""

    def tails(self, cut: Floats) -> tuple[Floats, Floats]:
        """P(Y <= cut) and P(Y > cut), each accurate where it is small. `cut` is (..., rows)."""


class Scheme(StrEnum):
    """What a simulation keeps of the data that it starts from.

    HELD keeps each subject's follow-up and draws b given it. SIMULATED keeps only the entry time,
    and draws new events. CONDITIONAL keeps the follow-up and draws b given all of the subject's
    data.
    """

    HELD = "held"
    SIMULATED = "simulated"
    CONDITIONAL = "conditional"


@dataclass(frozen=True)
class Boundary:
    """A reported parameter whose maximum is not an ordinary interior point."""

    kind: Literal[
        "infinite", "zero_variance", "perfect_correlation", "singular_covariance", "unidentified"
    ]
    parameter: str


@dataclass(frozen=True)
class Model(ABC):
    """What the joint model and the copula share. θ starts with the structure's parameters."""

    structure: Structure
    held: Constraint = field(default_factory=Constraint)
    """θ keeps all its entries, and whatever moves it must stay within this."""

    @property
    def free(self) -> Floats:
        """(parameters, free parameters): orthonormal directions that move no held parameter."""
        return self.held.free_among(np.eye(len(self.parameters)))

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """What each reported parameter is, in the order of `reported`."""
        return self.structure.parameters

    def reported(self, theta: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Parameters by name, in the data's units. θ may have leading axes, and be complex."""
        return self.held.imposed_on(self.structure.reported(theta))

    def internal(self, values: Mapping[str, float]) -> Floats:
        """The inverse of `reported`. Raises Impossible."""
        return internal_parameters(self.structure, values)

    def boundaries(self, theta: Floats, drift: Floats) -> list[Boundary]:
        """Name what lies on a boundary, given the direction in which the optimizer runs off."""
        places, singular = self.singularities(theta, drift)
        elsewhere = drift.copy()
        elsewhere[places] = 0
        for endpoint in self.structure.endpoints:
            own, family = elsewhere[endpoint.ancillary], endpoint.family
            for term, end in family.ends_reached(own).items():
                name = Parameter(endpoint.source.name, "ancillary", term).name
                singular.append(Boundary("perfect_correlation" if end else "zero_variance", name))
                own[family.parameter_names.index(term)] = 0
        singular = [each for each in singular if each.parameter not in self.held.values]
        names = running_off(self.reported, theta, elsewhere)
        if not names and not singular:
            names = running_off(self.reported, theta, drift)
        return [Boundary("infinite", name) for name in names] + singular

    def within_reach(self, rule: Rule) -> bool:
        """Whether the rule exists, and has few enough nodes to be used."""
        exists = all(k < len(ladder) for k, ladder in zip(rule.rungs, self.ladders, strict=True))
        return exists and prod(self.describe(rule)[1]) <= MOST_NODES

    @property
    @abstractmethod
    def ladders(self) -> list[tuple[int, ...]]:
        """For each direction of integration, the node counts among which a rule chooses."""

    @abstractmethod
    def singularities(self, theta: Floats, drift: Floats) -> tuple[slice, list[Boundary]]:
        """Where θ holds the covariance or correlation matrix, and what makes it singular."""

    @abstractmethod
    def start(self, data: Dataset) -> tuple[Floats, Rule]:
        """Starting values, which have any held values, and the coarsest rule."""

    @abstractmethod
    def dependence_prior(self, theta: Floats, scales: Floats, shape: float) -> tuple[float, Floats]:
        """Half-normal SDs of the random effects and LKJ correlations, as a log density in θ up to
        a constant, with its gradient."""

    @abstractmethod
    def describe(self, rule: Rule) -> tuple[str, tuple[int, ...], int]:
        """The method, its node counts, and the number of time nodes."""

    @abstractmethod
    def likelihood(self, data: Dataset, rule: Rule, built: Built | None = None) -> Likelihood:
        """The likelihood of these data, with all prepared that does not depend on θ. `built` is
        shared by likelihoods of the same data."""

    @abstractmethod
    def effects(
        self, theta: Floats, data: Dataset, rule: Rule, draws: int, rng: np.random.Generator
    ) -> Floats:
        """(draws, units, effects), from each unit's posterior given all that it holds."""

    @abstractmethod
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

    @abstractmethod
    def predictives(
        self, theta: Floats, data: Dataset, rule: Rule, wanted: Sequence[ConditioningSet]
    ) -> Sequence[Predictive]:
        """For each, the distribution of its endpoint at every one of its rows in `data`."""
