"""Nodes and weights adapted to each unit's posterior of the random effects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.rules import Grid
from jmreport.model.terms.base import BoundTerm, Expansion, Local, Nodes, Posterior

MODE_STEPS = 200
# Nodes need only be near the mode: the last step is at most a tenth of a posterior SD.
MODE_TOLERANCE = 0.1**2


@dataclass(frozen=True)
class Placement:
    """The centre of each unit's posterior, usually its mode, and a square root of its spread."""

    modes: Floats
    factors: Floats
    log_determinants: Floats

    @staticmethod
    def of(centres: Floats, covariances: Floats) -> "Placement":
        factors = np.asarray(np.linalg.cholesky(covariances), float)
        return Placement(
            centres, factors, np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        )

    def nodes(self, points: Floats, strides: tuple[int, ...]) -> Nodes:
        """`points` are standardized: (effects, nodes), or one such array for each unit."""
        units, size = self.modes.shape
        affine = np.zeros((units, size + 1, size + 1))
        affine[:, 0, 0], affine[:, 1:, 0], affine[:, 1:, 1:] = 1, self.modes, self.factors
        ones = np.ones((*points.shape[:-2], 1, points.shape[-1]))
        return Nodes(affine @ np.concatenate([ones, points], axis=-2), strides)


def place(terms: Sequence[BoundTerm], start: Floats) -> Placement:
    """Newton's method on all units at once; a unit whose step fails halves it."""
    effects, length = start, np.ones((len(start), 1))
    local = _local(terms, effects)
    for _ in range(MODE_STEPS):
        spread = np.asarray(np.linalg.inv(local.precision), float)
        step = np.einsum("nij,nj->ni", spread, local.gradient)
        distance = np.einsum("ni,ni->n", step, local.gradient).max()
        if distance < MODE_TOLERANCE:
            return Placement.of(effects + step, spread)
        if not np.isfinite(distance):
            break
        moved = effects + length * step
        trial = _local(terms, moved)
        worse = ~(trial.value >= local.value - 1e-6)
        if worse.any():
            moved[worse], trial.value[worse] = effects[worse], local.value[worse]
            trial.gradient[worse] = local.gradient[worse]
            trial.precision[worse] = local.precision[worse]
        effects, local, length = moved, trial, np.where(worse[:, None], length / 4, 1.0)
    raise FloatingPointError("a subject's random effects have no computable posterior mode")


def _local(terms: Sequence[BoundTerm], effects: Floats) -> Local:
    units, size = effects.shape
    total = Local(np.zeros(units), np.zeros((units, size)), np.zeros((units, size, size)))
    if size:
        # An overshooting step may overflow; `place` then rejects it.
        with np.errstate(all="ignore"):
            for term in terms:
                term.add_local(effects, total)
    return total


def add_on_grid(total: Floats, part: Floats) -> None:
    """Add values on a sub-grid of the nodes (the last axis) to values on the whole grid."""
    if part.shape[-1] == total.shape[-1]:
        total += part
    else:
        total += np.repeat(part, total.shape[-1] // part.shape[-1], axis=-1)


def log_joint(expansions: Sequence[Expansion], nodes: Nodes) -> Floats:
    total = np.zeros((len(nodes.values), nodes.values.shape[2]))
    for expansion in expansions:
        add_on_grid(total, expansion.log_density)
    return total


def integrate(
    terms: Sequence[BoundTerm], placement: Placement, grid: Grid, order: int
) -> tuple[Floats, Posterior, list[Expansion]]:
    """Each unit's log integral and posterior, and the terms at its nodes."""
    nodes = placement.nodes(grid.points, grid.strides)
    expansions = [term.expand(nodes, order) for term in terms]
    log_mass = log_joint(expansions, nodes) + grid.log_weights
    peak = log_mass.max(axis=1, keepdims=True)
    mass = np.exp(log_mass - peak)
    total = mass.sum(axis=1, keepdims=True)
    log_integral = (peak + np.log(total))[:, 0] + placement.log_determinants
    return log_integral, Posterior(nodes, mass / total), expansions
