"""What each factor of the likelihood gives: its log density in b, and derivatives in θ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Protocol

import numpy as np

from jmreport.model.arrays import Floats, Ints


def transposed(stack: Floats) -> Floats:
    return np.swapaxes(stack, -1, -2)


@dataclass(frozen=True)
class Nodes:
    """The random effects are b = L u, with u standard normal before any data are seen."""

    white: Floats
    """(units, 1 + effects, nodes): a one, then u."""
    lift: Floats
    """Takes (1, u) to (1, b)."""
    values: Floats
    """A one, then b."""
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Posterior:
    """Nodes with weights that sum to one for each unit."""

    nodes: Nodes
    weights: Floats

    @cached_property
    def weighted(self) -> Floats:
        """(units, nodes, 1 + effects) of (1, u)."""
        return transposed(self.nodes.white * self.weights[:, None, :])

    @cached_property
    def moments(self) -> Floats:
        """The mean of (1, u)(1, u)'."""
        return self.nodes.white @ self.weighted

    @property
    def mean_effects(self) -> Floats:
        return self.moments[:, 0] @ self.nodes.lift[1:].T


def stack_times(stack: Floats, matrix: Floats) -> Floats:
    """`stack @ matrix` in one product, where NumPy would make one for each unit."""
    rows = stack.reshape(prod(stack.shape[:-1]), stack.shape[-1])
    return (rows @ matrix).reshape(*stack.shape[:-1], matrix.shape[1])


def each_times(left: Floats, right: Floats) -> Floats:
    """`left @ right`, which NumPy is slow at where there is only one term to add."""
    return np.einsum("nij,njk->nik", left, right) if left.shape[2] == 1 else left @ right


def products(values: Floats) -> Floats:
    """Each pair of rows multiplied, at each node: (units, rows², nodes)."""
    units, rows, nodes = values.shape
    return (values[:, :, None] * values[:, None]).reshape(units, rows * rows, nodes)


def outer(left: Floats, right: Floats) -> Floats:
    return left[..., :, None] * right[..., None, :]


def through(loadings: Floats, left: Floats, right: Floats) -> Floats:
    """Σ loadings[p, t] · left[t] right[t]' over t, for each unit and p."""
    both = outer(left, right)
    units, count, rows, columns = both.shape
    flat = loadings @ both.reshape(units, count, rows * columns)
    return flat.reshape(*flat.shape[:2], rows, columns)


@dataclass(frozen=True)
class Curvature:
    """What Louis's identity needs of a term. g is the gradient of its log density in its own
    effects, and on a sub-grid u stands for just the effects that span it."""

    node_scores: Floats
    """(units, parameters, nodes), or on the term's sub-grid of nodes."""
    node_gradients: Floats
    """The same for g."""
    mean_hessian: Floats
    crossed: Floats
    """The mean of (∂g/∂θ) u': (units, parameters, own effects, u)."""
    rises: Floats
    bends: Floats
    """With `rises`, the mean of ∂g/∂b ⊗ u u' as a sum of Kronecker products, over axis 1."""


@dataclass(frozen=True)
class Derivatives:
    """They wait for the posterior weights."""

    parameters: Ints
    """Distinct places in θ."""
    effects: slice
    means: Callable[[Posterior], tuple[Floats, Floats]]
    """Of the score, and of g u'."""
    curvature: Callable[[Posterior], Curvature]


@dataclass(frozen=True)
class Expansion:
    """A term at a set of nodes."""

    log_density: Floats
    derivatives: Derivatives | None = None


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
    def at(self, theta: Floats) -> BoundTerm: ...


def after_one(effects: slice) -> slice:
    """Where these effects lie in (1, b)."""
    return slice(effects.start + 1, effects.stop + 1)
