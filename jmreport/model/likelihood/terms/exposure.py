"""Survival over a stretch of time, at given parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.terms.base import BoundTerm, Expansion, LocalExpansion
from jmreport.model.quadrature.nodes import Nodes, Posterior
from jmreport.model.stacks import each_times, stack_times, transposed

# Far enough to leave no posterior weight, near enough that 0 * rate² stays 0.
LARGEST_LOG_RATE = 150.0


def rates(logs: Floats) -> Floats:
    if not logs.max(initial=0) < LARGEST_LOG_RATE:
        np.minimum(logs, LARGEST_LOG_RATE, out=logs)
    return np.asarray(np.exp(logs, out=logs))


@dataclass(frozen=True)
class NegativeHazardIncrements:
    """Minus each time node's share of the cumulative hazard, at each node of a grid.

    The log hazard is linear in z, so the hazard is a product of one factor for each half of the
    grid. `head` and `tail` are those factors, each of shape (units, times, that half's nodes).
    """

    head: Floats
    tail: Floats

    @property
    def total(self) -> Floats:
        """Minus the cumulative hazard: (units, nodes)."""
        return cast(Floats, (transposed(self.tail) @ self.head).reshape(len(self.head), -1))

    @property
    def each(self) -> Floats:
        """The increments multiplied out: (units, times, nodes)."""
        both = self.tail[..., None] * self.head[:, :, None]
        return both.reshape(*both.shape[:2], -1)

    def moments(self, posterior: Posterior) -> Floats:
        """The posterior mean of each increment times (1, u): (units, times, 1 + effects)."""
        head, tail = posterior.nodes.grid.halves
        weights = posterior.weights.reshape(len(self.head), tail.shape[-1], -1)
        in_z = stack_times(each_times(self.tail, weights) * self.head, transposed(head))
        if tail.size:
            rest = stack_times((self.head @ transposed(weights)) * self.tail, tail.T)
            in_z = np.concatenate([in_z, rest], axis=2)
        return cast(Floats, in_z @ transposed(posterior.nodes.z_to_u))


class Exposure(BoundTerm):
    """At each time node, the log hazard is `loadings` @ (1, b). Arrays are (units, times, ...)."""

    def __init__(self, loadings: Floats, time_weights: Floats, at_events: Floats) -> None:
        """`at_events` is the loadings summed over each unit's occurrences, (units, 1 + effects)."""
        self.loadings, self.time_weights, self.at_events = loadings, time_weights, at_events

    @property
    def n_times(self) -> int:
        return int(self.time_weights.shape[1])

    def take(self, units: Ints) -> Exposure:
        parts = self.loadings, self.time_weights, self.at_events
        return Exposure(*(part.take(units, axis=0) for part in parts))

    def add_quadratic(self, form: Floats) -> None:
        form[0] -= self.at_events.T
        form[:, 0] -= self.at_events.T

    def cumulative(self, values: Floats) -> Floats:
        """The cumulative hazard, for `values` of (1, b) with shape (units, ·, nodes)."""
        return np.asarray((self.time_weights[:, None] @ rates(self.loadings @ values))[:, 0])

    def add_local(self, values: Floats, total: LocalExpansion) -> None:
        columns, weights = self._units_last
        shares = rates(np.einsum("itn,in->tn", columns, values)) * weights
        slopes = columns[1:] * shares
        total.value -= shares.sum(axis=0)
        total.gradient -= slopes.sum(axis=1)
        total.precision += np.einsum("itn,jtn->ijn", slopes, columns[1:])

    @cached_property
    def _units_last(self) -> tuple[Floats, Floats]:
        return self.loadings.T.copy(), self.time_weights.T.copy()

    def increments(self, nodes: Nodes) -> NegativeHazardIncrements:
        in_z, (head, tail) = self.loadings @ nodes.z_to_b, nodes.grid.halves
        leading, factors = head.shape[-2], -self.time_weights[:, :, None]
        if tail.size:
            factors = factors * rates(stack_times(in_z[:, :, leading:], tail))
        return NegativeHazardIncrements(rates(stack_times(in_z[:, :, :leading], head)), factors)

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        return Expansion(self.increments(nodes).total)
