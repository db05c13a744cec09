"""The copula model, as inference and the checks see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats
from jmreport.model.copula import ladder
from jmreport.model.copula.correlation import Correlation
from jmreport.model.copula.likelihood import CopulaLikelihood
from jmreport.model.copula.predictive import CopulaPredictive
from jmreport.model.copula.table import DistinctUnits
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.terms.base import Built
from jmreport.model.parameters.naming import Parameter
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.protocol import Boundary, Model, Predictive, Scheme
from jmreport.model.quadrature.rules import Rule
from jmreport.model.simulation.courses import Courses

# The nodes multiply with each discrete endpoint, and a seventh would take hours to check.
MOST_ENDPOINTS = 6


@dataclass(frozen=True)
class CopulaModel(Model):
    """θ is the structure's parameters, followed by one for each pair of endpoints."""

    def __post_init__(self) -> None:
        if not 2 <= len(self.structure.endpoints) <= MOST_ENDPOINTS:
            raise ValueError(f"a copula joins 2 to {MOST_ENDPOINTS} endpoints")
        if self.structure.n_effects or self.structure.hazards:
            raise ValueError("a copula takes no random effects and no survival model")

    @cached_property
    def correlation(self) -> Correlation:
        names = tuple(endpoint.source.name for endpoint in self.structure.endpoints)
        first = self.structure.n_parameters
        return Correlation(names, slice(first, first + comb(len(names), 2)))

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*super().parameters, *self.correlation.parameters.values())

    @property
    def ladders(self) -> list[tuple[int, ...]]:
        return [ladder.POINTS] * len(ladder.first_rungs(self.structure))

    def start(self, data: Dataset) -> tuple[Floats, Rule]:
        theta = np.concatenate([self.structure.start(data), np.zeros(len(self.correlation.pairs))])
        theta = self.held.nearest(self.structure, theta)
        return theta, Rule(ladder.first_rungs(self.structure), theta)

    def reported(self, theta: NDArray[Any]) -> dict[str, NDArray[Any]]:
        values = self.structure.reported(theta) | self.correlation.reported(theta)
        return self.held.imposed_on(values)

    def internal(self, values: Mapping[str, float]) -> Floats:
        return np.concatenate([super().internal(values), self.correlation.internal(values)])

    def dependence_prior(self, theta: Floats, scales: Floats, shape: float) -> tuple[float, Floats]:
        return self.correlation.log_prior(theta, shape)

    def singularities(self, theta: Floats, drift: Floats) -> tuple[slice, list[Boundary]]:
        tied = self.correlation.tied(theta, drift)
        return self.correlation.places, [Boundary("perfect_correlation", name) for name in tied]

    def describe(self, rule: Rule) -> tuple[str, tuple[int, ...], int]:
        return "copula", ladder.points(rule), 0

    def likelihood(self, data: Dataset, rule: Rule, built: Built | None = None) -> CopulaLikelihood:
        table = DistinctUnits.of(self.structure, data)
        return CopulaLikelihood(self.structure, self.correlation, table, rule)

    def effects(
        self, theta: Floats, data: Dataset, rule: Rule, draws: int, rng: np.random.Generator
    ) -> Floats:
        return np.empty((draws, len(data), 0))

    def courses(
        self,
        theta: Floats,
        data: Dataset,
        rule: Rule,
        scheme: Scheme,
        copies: int,
        rng: np.random.Generator,
    ) -> Courses:
        """Without random effects or follow-up, the schemes have nothing to differ in."""
        factor = np.linalg.cholesky(self.correlation.matrix(theta))
        scores = rng.standard_normal((copies, len(data), len(factor))) @ factor.T
        return Courses(self.structure, theta, data, scores[:, :, :0], scores=scores)

    def predictives(
        self, theta: Floats, data: Dataset, rule: Rule, wanted: Sequence[ConditioningSet]
    ) -> Sequence[Predictive]:
        return [
            CopulaPredictive(
                self.structure,
                self.correlation,
                theta,
                given.histories(data),
                ladder.points(rule),
                given.endpoint,
                data.measurements[given.endpoint].time,
            )
            for given in wanted
        ]
