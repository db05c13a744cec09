"""A grid placed on each unit's posterior.

The effects are b = L u, with u standard normal before any data are seen, and u is linear in the
grid's z. So a function that is linear or quadratic in b is one in z, whose coefficients meet the
shared grid in one matrix product, and the nodes themselves are seldom needed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.quadrature.grid import Grid
from jmreport.model.stacks import stack_times, transposed


@dataclass(frozen=True)
class Nodes:
    """A grid's nodes z, with the linear maps that take them to each unit's u and b.

    Each map acts on vectors with a leading one, so that it can add a constant.
    """

    grid: Grid
    z_to_u: Floats
    """Takes (1, z) to (1, u): (units, 1 + effects, 1 + effects)."""
    u_to_b: Floats
    """Takes (1, u) to (1, b): (1 + effects, 1 + effects), which holds L."""
    mixed: int = 0
    """Effect k moves with the coordinates up to its own, and with one more if k < mixed."""

    def period(self, effects: slice) -> int:
        """After how many nodes these effects repeat."""
        if effects.stop == effects.start:
            return 1
        return self.grid.period(effects.stop + (effects.stop <= self.mixed))

    @cached_property
    def z_to_b(self) -> Floats:
        return cast(Floats, self.u_to_b @ self.z_to_u)

    @cached_property
    def u(self) -> Floats:
        """(1, u) at each node: (units, 1 + effects, nodes)."""
        return self.linear(self.z_to_u)

    @cached_property
    def values(self) -> Floats:
        """(1, b) at each node: (units, 1 + effects, nodes)."""
        return self.linear(self.z_to_b)

    def linear(self, rows: Floats, period: int | None = None) -> Floats:
        """Linear functions of (1, z) at the first `period` nodes.

        `rows` is (units, functions, 1 + effects), and the result is (units, functions, nodes).
        """
        return stack_times(rows, self.grid.with_ones[..., :period])

    def quadratic(self, forms: Floats) -> Floats:
        """(1, u)' form (1, u), with one form for each unit: (units, nodes)."""
        in_z = transposed(self.z_to_u) @ forms @ self.z_to_u
        if self.grid.pairs is not None:
            spread, distinct = self.grid.pairs
            return cast(Floats, in_z.reshape(len(in_z), -1) @ spread @ distinct)
        return np.asarray(np.einsum("...ik,...ik->...k", self.linear(in_z), self.grid.with_ones))

    def second_moments(self, masses: Floats) -> Floats:
        """Σ mass (1, u)(1, u)' over the nodes.

        `masses` is (units, rows, nodes), and the result is (units, rows, 1 + effects, 1 + effects).
        """
        grid = self.grid
        if grid.pairs is None:
            each = masses[:, :, None] * grid.with_ones[..., None, :, :]
            flat = stack_times(each.reshape(len(each), -1, len(grid)), transposed(grid.with_ones))
            in_z = flat.reshape(*masses.shape[:2], *self.u_to_b.shape)
        else:
            spread, distinct = grid.pairs
            flat = stack_times(stack_times(masses, distinct.T), spread.T)
            in_z = flat.reshape(*masses.shape[:2], *self.u_to_b.shape)
        half = in_z.reshape(len(in_z), -1, len(self.u_to_b)) @ transposed(self.z_to_u)
        # Each is symmetric, so one more product from the right serves all of a unit's rows at once.
        turned = transposed(half.reshape(in_z.shape)).reshape(half.shape)
        return cast(Floats, (turned @ transposed(self.z_to_u)).reshape(in_z.shape))


@dataclass(frozen=True)
class Posterior:
    """Nodes with weights, (units, nodes), that sum to one for each unit."""

    nodes: Nodes
    weights: Floats

    @cached_property
    def moments(self) -> Floats:
        """The mean of (1, u)(1, u)': (units, 1 + effects, 1 + effects)."""
        return self.nodes.second_moments(self.weights[:, None])[:, 0]

    @property
    def mean_effects(self) -> Floats:
        return cast(Floats, self.moments[:, 0] @ self.nodes.u_to_b[1:].T)

    def folded(self, period: int) -> Floats:
        """The weights of the first `period` nodes, each with those of its repeats."""
        repeats = self.weights.reshape(len(self.weights), -1, period)
        return self.weights if repeats.shape[1] == 1 else np.ones(repeats.shape[1]) @ repeats
