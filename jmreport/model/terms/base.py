"""What each factor of the likelihood gives: its log density in b, and derivatives in θ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from jmreport.model.arrays import Floats, Ints


def transposed(stack: Floats) -> Floats:
    return np.swapaxes(stack, -1, -2)


@dataclass(frozen=True)
class Nodes:
    values: Floats
    """(units, 1 + effects, nodes): a one, then the random effects."""
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Posterior:
    """Nodes with weights that sum to one for each unit."""

    nodes: Nodes
    weights: Floats

    @cached_property
    def weighted(self) -> Floats:
        """(units, nodes, 1 + effects)"""
        return transposed(self.nodes.values * self.weights[:, None, :])

    @cached_property
    def moments(self) -> Floats:
        """The mean of (1, b)(1, b)'."""
        return self.nodes.values @ self.weighted

    @cached_property
    def products(self) -> Floats:
        """(1, b)(1, b)' at each node, flattened: (units, (1 + effects)², nodes)."""
        values = self.nodes.values
        return (values[:, :, None] * values[:, None]).reshape(len(values), -1, values.shape[2])


@dataclass(frozen=True)
class Curvature:
    """What Louis's identity needs of a term."""

    node_scores: Floats
    """(units, parameters, nodes), or on the term's sub-grid of nodes."""
    mean_hessian: Floats


@dataclass(frozen=True)
class Expansion:
    """A term at a set of nodes; derivatives wait for the posterior weights."""

    log_density: Floats
    mean_score: Callable[[Posterior], Floats]
    curvature: Callable[[Posterior], Curvature]


@dataclass
class Local:
    """The running sum of log densities at one b for each unit, with derivatives in b."""

    value: Floats
    gradient: Floats
    precision: Floats


class BoundTerm(Protocol):
    """A term at given parameters."""

    def add_local(self, effects: Floats, total: Local) -> None: ...

    def expand(self, nodes: Nodes, order: int) -> Expansion: ...


class Term(Protocol):
    @property
    def parameters(self) -> Ints:
        """The distinct places in θ that the term's derivatives refer to."""

    def at(self, theta: Floats) -> BoundTerm: ...


def after_one(effects: slice) -> slice:
    """Where these effects lie in (1, b)."""
    return slice(effects.start + 1, effects.stop + 1)
