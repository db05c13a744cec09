"""A grid placed on each unit's posterior.

The effects are b = L u, with u standard normal before any data are seen, and u is linear in the
grid's z. So a function that is linear or quadratic in b is one in z, whose coefficients meet the
shared grid in one matrix product, and the nodes themselves are seldom needed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.quadrature.grid import Grid
from jmreport.model.stacks import stack_times, transposed


@dataclass(frozen=True)
class Nodes:
    grid: Grid
    to_white: Floats
    """For each unit, takes (1, z) to (1, u)."""
    lift: Floats
    """Takes (1, u) to (1, b)."""
    mixed: int = 0
    """Effect k moves with the coordinates up to its own, and with one more if k < mixed."""

    def period(self, effects: slice) -> int:
        """After how many nodes these effects repeat."""
        if effects.stop == effects.start:
            return 1
        return self.grid.period(effects.stop + (effects.stop <= self.mixed))

    @cached_property
    def to_values(self) -> Floats:
        return self.lift @ self.to_white

    @cached_property
    def white(self) -> Floats:
        """(units, 1 + effects, nodes): a one, then u."""
        return self.linear(self.to_white)

    @cached_property
    def values(self) -> Floats:
        """A one, then b."""
        return self.linear(self.to_values)

    def linear(self, rows: Floats, period: int | None = None) -> Floats:
        """Rows of coefficients of (1, z), at the first `period` nodes."""
        return stack_times(rows, self.grid.with_ones[..., :period])

    def quadratic(self, forms: Floats) -> Floats:
        """(1, u)' form (1, u) at each node."""
        in_z = transposed(self.to_white) @ forms @ self.to_white
        if self.grid.pairs is not None:
            spread, distinct = self.grid.pairs
            return in_z.reshape(len(in_z), -1) @ spread @ distinct
        return np.asarray(np.einsum("...ik,...ik->...k", self.linear(in_z), self.grid.with_ones))

    def second_moments(self, masses: Floats) -> Floats:
        """Σ mass (1, u)(1, u)' over the nodes, for each of a unit's rows of masses."""
        grid = self.grid
        if grid.pairs is None:
            in_z = stack_times(masses[:, :, None] * grid.with_ones, grid.with_ones.T)
        else:
            spread, distinct = grid.pairs
            flat = stack_times(stack_times(masses, distinct.T), spread.T)
            in_z = flat.reshape(*masses.shape[:2], *self.lift.shape)
        half = in_z.reshape(len(in_z), -1, len(self.lift)) @ transposed(self.to_white)
        # Each is symmetric, so one more product from the right serves all of a unit's rows at once.
        turned = transposed(half.reshape(in_z.shape)).reshape(half.shape)
        return (turned @ transposed(self.to_white)).reshape(in_z.shape)


@dataclass(frozen=True)
class Posterior:
    """Nodes with weights that sum to one for each unit."""

    nodes: Nodes
    weights: Floats

    @cached_property
    def moments(self) -> Floats:
        """The mean of (1, u)(1, u)'."""
        return self.nodes.second_moments(self.weights[:, None])[:, 0]

    @property
    def mean_effects(self) -> Floats:
        return self.moments[:, 0] @ self.nodes.lift[1:].T

    def folded(self, period: int) -> Floats:
        """The weights of the first `period` nodes, each with those of its repeats."""
        repeats = self.weights.reshape(len(self.weights), -1, period)
        return self.weights if repeats.shape[1] == 1 else np.ones(repeats.shape[1]) @ repeats
