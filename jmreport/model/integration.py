"""Nodes and weights adapted to each unit's posterior of the random effects.

All is done in u, where b = L u. L is never inverted, so the covariance may be singular.
"""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.rules import Grid
from jmreport.model.terms.base import (
    BoundTerm,
    Expansion,
    Local,
    Nodes,
    Posterior,
    stack_times,
    transposed,
)

LOG_TWO_PI = float(np.log(2 * np.pi))
MODE_STEPS = 200
# Nodes need only be near the mode: the last step is at most a tenth of a posterior SD.
NEAR_MODE = 0.1
# For proposals and importance weights, where no optimizer has to settle on the result.
ROUGHLY = 2.0


@dataclass(frozen=True)
class Placement:
    """The centre of each unit's posterior, usually its mode, and a square root of its spread."""

    modes: Floats
    factors: Floats
    log_determinants: Floats

    @staticmethod
    def of(centres: Floats, covariances: Floats) -> "Placement":
        factors = np.asarray(np.linalg.cholesky(covariances), float)
        diagonals = np.diagonal(factors, axis1=1, axis2=2)
        return Placement(centres, factors, np.log(diagonals) @ np.ones(centres.shape[1]))


@dataclass(frozen=True)
class Integrand:
    """A block's terms at given parameters, times the standard normal density of u."""

    terms: list[BoundTerm]
    factor: Floats

    def place(self, start: Floats, last_step: float = NEAR_MODE) -> Placement:
        """Newton's method on all units at once; a unit whose step fails shortens it."""
        modes, length = start, np.ones((len(start), 1))
        local = self._local(modes)
        for _ in range(MODE_STEPS):
            roots = _inverse_roots(local.precision)
            white = np.einsum("ijn,ni->jn", roots, local.gradient)
            step = np.einsum("ijn,jn->ni", roots, white)
            distance = np.einsum("jn,jn->n", white, white).max()
            if distance < last_step**2:
                sizes = np.log(np.diagonal(roots)).sum(axis=1)
                return Placement(modes + step, roots.transpose(2, 0, 1), sizes)
            if not np.isfinite(distance):
                break
            moved = modes + length * step
            trial = self._local(moved)
            worse = ~(trial.value >= local.value - 1e-6)
            if worse.any():
                moved[worse], trial.value[worse] = modes[worse], local.value[worse]
                trial.gradient[worse] = local.gradient[worse]
                trial.precision[worse] = local.precision[worse]
            modes, local, length = moved, trial, np.where(worse[:, None], length / 4, 1.0)
        raise FloatingPointError("a subject's random effects have no computable posterior mode")

    def nodes(self, placement: Placement, points: Floats, strides: tuple[int, ...]) -> Nodes:
        """`points` are standardized: (effects, nodes), or one such array for each unit."""
        units, size = placement.modes.shape
        affine, lift = np.zeros((units, size + 1, size + 1)), np.eye(size + 1)
        affine[:, 0, 0], lift[1:, 1:] = 1, self.factor
        affine[:, 1:, 0], affine[:, 1:, 1:] = placement.modes, placement.factors
        ones = np.ones((*points.shape[:-2], 1, points.shape[-1]))
        points = np.concatenate([ones, points], axis=-2)
        if points.ndim > 2:
            white = affine @ points
            return Nodes(white, lift, lift @ white, strides)
        return Nodes(stack_times(affine, points), lift, stack_times(lift @ affine, points), strides)

    def expand(self, nodes: Nodes, order: int) -> tuple[Floats, list[Expansion]]:
        """The log of the integrand at the nodes, and each term there."""
        expansions = [term.expand(nodes, order) for term in self.terms]
        white = nodes.white[:, 1:]
        total = -0.5 * (np.einsum("nik,nik->nk", white, white) + len(self.factor) * LOG_TWO_PI)
        for part in (expansion.log_density for expansion in expansions):
            repeats = total.shape[1] // part.shape[1]
            total += part if repeats == 1 else np.repeat(part, repeats, axis=1)
        return total, expansions

    def integrate(
        self, placement: Placement, grid: Grid, order: int
    ) -> tuple[Floats, Posterior, list[Expansion]]:
        """Each unit's log integral and posterior, and the terms at its nodes."""
        nodes = self.nodes(placement, grid.points, grid.strides)
        mass, expansions = self.expand(nodes, order)
        mass += grid.log_weights
        peak = mass.max(axis=1, keepdims=True)
        mass -= peak
        total = np.exp(mass, out=mass) @ np.ones((len(grid), 1))
        mass /= total
        log_integral = (peak + np.log(total))[:, 0] + placement.log_determinants
        return log_integral, Posterior(nodes, mass), expansions

    def _local(self, white: Floats) -> Local:
        units, size = white.shape
        total = Local(np.zeros(units), np.zeros((units, size)), np.zeros((units, size, size)))
        if not size:
            return total
        # An overshooting step may overflow; `place` then rejects it.
        with np.errstate(all="ignore"):
            effects = white @ self.factor.T
            for term in self.terms:
                term.add_local(effects, total)
            half = stack_times(total.precision, self.factor)
            return Local(
                total.value - 0.5 * np.einsum("ni,ni->n", white, white),
                total.gradient @ self.factor - white,
                stack_times(transposed(half), self.factor) + np.eye(size),
            )


def _inverse_roots(precisions: Floats) -> Floats:
    """Lower Cholesky factors of the inverses, with the units last. NaN where there is none.

    LAPACK takes one small matrix at a time, and a call costs more than its arithmetic.
    """
    left = np.moveaxis(precisions, 0, 2).copy()
    roots = np.zeros_like(left)
    with np.errstate(all="ignore"):
        for k in reversed(range(len(left))):
            roots[k, k], scale = 1, 1 / np.sqrt(left[k, k])
            roots[k:, k] *= scale
            if k:
                column = left[:k, k] * scale
                left[:k, :k] -= column[:, None] * column
                roots[k:, :k] -= roots[k:, k, None] * column
    return roots
