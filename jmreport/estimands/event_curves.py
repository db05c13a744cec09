"""Survival, risk and event-free time at known random effects: (30) in docs/algorithm.md.

Each time node j stands for the hazard m[l, j] that its weight gives to cause l. A quantity Q at a
time then has the derivative m[l, j] (B[l, j] − V) by the log hazard at each node up to that time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.likelihood.terms.exposure import Exposure
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.parameters.scaled_cause import ScaledCause
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.rules import time_nodes

POINTS_A_CELL = 5
# Early cells are shorter: a hazard changes fastest there, and survival may soon be over.
GRADING = 1.5
LARGEST_LOG_HAZARD = 60.0


@dataclass(frozen=True)
class Stretch:
    """Every cause's hazard on one set of time nodes, (units, nodes), from each unit's `start`."""

    start: Floats
    nodes: Floats
    hazards: tuple[Hazard, ...]

    @staticmethod
    def of(
        structure: Structure,
        subjects: Ints,
        start: Floats,
        times: Floats,
        cells: int,
        anchor: Floats,
        causes: Sequence[ScaledCause] = (),
    ) -> Stretch:
        """Up to the last of `times`, in cells that are also cut there and at each jump.

        The causes are by default the terminal ones. A baseline on gap time is held at its value
        at its `time_scale`.
        """
        causes, stop = causes or structure.causes, np.full(len(subjects), times[-1])
        graded = start[:, None] + np.outer(stop - start, (np.arange(1, cells) / cells) ** GRADING)
        shared = np.union1d(times[:-1], [c.origin for c in causes if c.origin > start.min()])
        jumps = (cause.breaks(subjects, FollowUp.event_free(stop, start)) for cause in causes)
        cuts = np.sort(np.hstack([graded, np.tile(shared, (len(subjects), 1)), *jumps]))
        cuts = np.minimum(cuts, times[-1])
        cuts = cuts[:, (np.diff(cuts, append=times[-1]) > 0).any(axis=0)]
        power = max(cause.node_power(anchor) for cause in causes)
        nodes, weights = time_nodes(start, stop, cuts, POINTS_A_CELL, power)
        hazards = (
            Hazard.on_nodes(
                c,
                structure.n_effects,
                subjects,
                nodes,
                weights * (nodes > c.origin),
                nodes[:, :0],
                np.full_like(nodes, c.baseline.time_scale) if c.source.on_gap_time else None,
            )
            for c in causes
        )
        return Stretch(start, nodes, tuple(hazards))


def hazard_masses(hazards: Sequence[Exposure], effects: Floats) -> Floats:
    """m, as (causes, units, time nodes, effect nodes), at `effects` (1, b) of shape
    ([units,] 1 + effects, effect nodes)."""
    masses = np.empty((len(hazards), *hazards[0].time_weights.shape, effects.shape[-1]))
    for hazard, logs in zip(hazards, masses, strict=True):
        loadings = hazard.loadings.copy()
        loadings[:, :, 0] += np.log(np.maximum(hazard.time_weights, 1e-200))
        np.matmul(loadings, effects, out=logs)
    if masses.max(initial=0) > LARGEST_LOG_HAZARD:
        np.minimum(masses, LARGEST_LOG_HAZARD, out=masses)
    return np.asarray(np.exp(masses, out=masses))


@dataclass(frozen=True)
class Curve:
    """Q and V are (units, times, effect nodes). B broadcasts against m, and None is zero."""

    values: Floats
    by_time: Floats
    by_node: Floats | None = None


@dataclass(frozen=True)
class EventCurves:
    """At `times`, from each unit's `start` and time nodes."""

    start: Floats
    nodes: Floats
    masses: Floats
    times: Floats

    def survival(self) -> Curve:
        return Curve(self._survival, self._survival)

    def risk(self, cause: int) -> Curve:
        """F = Σ p e, where e is the fall of survival at a node and p the cause's share of it."""
        if len(self.masses) == 1:
            return Curve(1 - self._survival, -self._survival)
        after, total = self._after, np.maximum(self._total, 1e-300)
        falls = -np.diff(after, axis=1, prepend=1)
        per_hazard, share = falls / total, self.masses[cause] / total
        risks = self._running @ (share * falls)
        by_node = np.repeat([share * (after - per_hazard) + risks], len(self.masses), axis=0)
        by_node[cause] += per_hazard
        values = self._until @ (share * falls)
        return Curve(values, values, by_node)

    def event_free_time(self) -> Curve:
        """The area under survival, which falls at the nodes alone, from the start."""
        nodes = self.nodes - self.start[:, None]
        gaps = np.diff(nodes, append=nodes[:, -1:])
        areas = (np.tril(self._running, -1) * gaps[:, None]) @ self._after
        areas += nodes[:, :1, None]
        ends = self.times - self.start[:, None]
        lengths = np.diff(np.minimum(nodes[:, None], ends[:, :, None]), append=ends[:, :, None])
        values = np.minimum(nodes[:, :1], ends)[:, :, None] + lengths @ self._after
        return Curve(values, values, areas)

    def means(self, curve: Curve, effects: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """E[Q] as (units, times), and E[∂Q/∂(log hazard) (1, u)] as (units, causes, times, time
        nodes, 1 + effects). `effects` is (1, u) at each effect node, and `weights` are theirs."""
        (causes, units, nodes, count), weighted = self.masses.shape, (effects * weights).T
        each = (curve.by_time.swapaxes(1, 2)[..., None] * weighted[:, None]).reshape(
            units, count, -1
        )
        found = -(self.masses @ each).reshape(causes, units, nodes, len(self.times), -1)
        if curve.by_node is not None:
            found += ((self.masses * curve.by_node) @ weighted)[:, :, :, None]
        found *= self._until.swapaxes(1, 2)[..., None]
        return curve.values @ weights, found.transpose(1, 0, 3, 2, 4)

    @cached_property
    def _until(self) -> Floats:
        """(units, times, time nodes): one where the node is not after the time."""
        return np.asarray(self.nodes[:, None] <= self.times[:, None], float)

    @cached_property
    def _running(self) -> Floats:
        """Takes running sums over the time nodes, far quicker than np.cumsum on a middle axis."""
        return np.tri(self.masses.shape[2])

    @cached_property
    def _total(self) -> Floats:
        return np.asarray(self.masses[0] if len(self.masses) == 1 else self.masses.sum(axis=0))

    @cached_property
    def _after(self) -> Floats:
        """Survival just after each node."""
        logs = -self._running @ self._total
        return np.asarray(np.exp(np.maximum(logs, -200, out=logs), out=logs))

    @cached_property
    def _survival(self) -> Floats:
        return np.asarray(np.exp(-(self._until @ self._total)))
