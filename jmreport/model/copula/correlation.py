"""The copula's correlation matrix, built from partial correlations so that any θ is valid."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats
from jmreport.model.copula.jet import Jet
from jmreport.model.parameters.inverse import correlation_factor
from jmreport.model.parameters.naming import Parameter, correlation_of

# A partial correlation is tanh(θ / STRETCH). An empty cell sends it to ±1 while the likelihood
# flattens like a normal tail, and without the stretch Newton's steps would be too short to show it.
STRETCH = 5.0
# Keeps the matrix invertible on a boundary: no eigenvalue falls below this.
LEAST_EIGENVALUE = 1e-6

Pair = tuple[int, int]


@dataclass(frozen=True)
class Correlation:
    """One parameter for each pair of endpoints: (28) in docs/algorithm.md.

    That of the pair (i, j), i < j, sets their correlation given the endpoints before i.
    """

    endpoints: tuple[str, ...]
    places: slice

    @property
    def pairs(self) -> list[Pair]:
        return list(combinations(range(len(self.endpoints)), 2))

    @cached_property
    def parameters(self) -> dict[Pair, Parameter]:
        return {(i, j): correlation_of(self.endpoints[i], self.endpoints[j]) for i, j in self.pairs}

    def reported(self, theta: NDArray[Any]) -> dict[str, NDArray[Any]]:
        angles = np.moveaxis(theta[..., self.places], -1, 0) / STRETCH
        values = self._correlations(list(np.tanh(angles)), list(1 / np.cosh(angles)))
        return {self.parameters[pair].name: value for pair, value in values.items()}

    def matrix(self, theta: Floats) -> Floats:
        upper = np.zeros((len(self.endpoints),) * 2)
        upper[np.triu_indices(len(upper), 1)] = list(self.reported(theta).values())
        return np.asarray(np.eye(len(upper)) + upper + upper.T)

    def internal(self, values: Mapping[str, float]) -> Floats:
        factor = correlation_factor(len(self.endpoints), self.parameters, values)
        left = 1 - np.cumsum(factor**2, axis=1) + factor**2
        return cast(
            Floats,
            STRETCH * np.arctanh([factor[j, i] / np.sqrt(left[j, i]) for i, j in self.pairs]),
        )

    def log_prior(self, theta: Floats, shape: float) -> tuple[float, Floats]:
        """Under LKJ the partial correlations are independent symmetric betas."""
        powers = 2 * shape + len(self.endpoints) - 2 - np.array([i for i, _ in self.pairs])
        angles, gradient = theta[self.places] / STRETCH, np.zeros(len(theta))
        gradient[self.places] = -powers * np.tanh(angles) / STRETCH
        return float(-powers @ np.logaddexp(angles, -angles)), gradient

    def jets(self, theta: Floats, variables: int, order: int) -> dict[Pair, Jet]:
        """Every entry (i, j), i <= j. The parameters are the last of the variables."""
        partials, rests = [], []
        for k, parameter in enumerate(theta[self.places], variables - len(self.pairs)):
            parts = (np.array([parameter]), np.ones((1, 1)), np.zeros((1, 1, 1)))
            angle = Jet(parts[: order + 1]).among(variables, slice(k, k + 1)) * (1 / STRETCH)
            tanh, sech = np.tanh(angle.value), 1 / np.cosh(angle.value)
            partials.append(angle.through(tanh, sech**2, -2 * tanh * sech**2))
            rests.append(angle.through(sech, -sech * tanh, sech * (tanh**2 - sech**2)))
        one = Jet.constant(np.ones(1), variables, order)
        diagonal = {(j, j): one for j in range(len(self.endpoints))}
        return diagonal | self._correlations(partials, rests)

    def tied(self, theta: Floats, drift: Floats) -> list[str]:
        """The correlations to blame, if `drift` heads for a singular matrix."""
        outward = theta[self.places] * drift[self.places] > 0
        if not outward.any():
            return []
        limit = theta.copy()
        limit[self.places][outward] = 20 * STRETCH * np.sign(drift[self.places][outward])
        eigenvalues, axes = np.linalg.eigh(self.matrix(limit))
        null = axes[:, eigenvalues < 2 * LEAST_EIGENVALUE]
        blame = np.abs(np.triu(null @ null.T, 1))
        return [p.name for pair, p in self.parameters.items() if blame[pair] > 0.25 * blame.max()]

    def _correlations[Number: (Jet, NDArray[Any])](
        self, partials: list[Number], rests: list[Number]
    ) -> dict[Pair, Number]:
        """Undo the conditioning one endpoint at a time. A rest is √(1 − partial²)."""
        partial = dict(zip(self.pairs, partials, strict=True))
        rest = dict(zip(self.pairs, rests, strict=True))
        values = {}
        for i, j in self.pairs:
            value = partial[i, j]
            for k in reversed(range(i)):
                value = value * rest[k, i] * rest[k, j] + partial[k, i] * partial[k, j]
            values[i, j] = value * (1 - LEAST_EIGENVALUE)
        return values
