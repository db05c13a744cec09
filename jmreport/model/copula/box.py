"""The log probability of a box under three or more correlated normals.

The normals are (I + C) e, for independent standard e and strictly lower triangular C. Given the
earlier e, the next is confined to an interval: its probability is a factor of the integrand, and
its quantiles are the nodes (Genz's separation of variables). Each e is shifted towards the box's
mass (Botev's minimax tilting), which keeps the relative error small far in a tail.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp

from jmreport.model.arrays import Floats
from jmreport.model.copula.interval import (
    interval,
    interval_hessian,
    interval_slopes,
    log_difference,
    log_pdf,
    mirrored,
)
from jmreport.model.copula.jet import Jet, log_sum
from jmreport.model.quadrature.grid import hermite_grid

NODES_AT_ONCE = 4096
TILT_STEPS = 40
# Beyond this a node's probability rounds to 1, and its weight is below 1e-12.
FARTHEST_NODE = 7.5


@dataclass(frozen=True)
class Step:
    """One coordinate at every node. Pairs are stacked lower limit first."""

    limits: Floats
    log: Floats
    quantile: Floats
    """e less its tilt."""
    shares: Floats
    """Φ(quantile) is Φ(limits), weighted by these."""

    def quantile_slopes(self) -> Floats:
        return np.asarray(self.shares * np.exp(0.5 * (self.quantile**2 - self.limits**2)))


def box(inputs: Floats, points: tuple[int, ...], order: int) -> Jet:
    """The variables, and the rows of `inputs`, are each coordinate's two limits, then C by rows."""
    size = len(points) + 1
    shares, log_weights = _nodes(points)
    limits = inputs[: 2 * size].reshape(size, 2, -1)
    loadings = np.zeros((size, size, inputs.shape[1]))
    loadings[np.tril_indices(size, -1)] = inputs[2 * size :]
    tilts = _tilts(limits, loadings)
    result = Jet.constant(np.zeros(inputs.shape[1]), len(inputs), order)
    stride = max(1, NODES_AT_ONCE // len(log_weights))
    for first in range(0, inputs.shape[1], stride):
        units = np.arange(first, min(first + stride, inputs.shape[1]))
        block = np.s_[..., units, None]
        integrand = _Integrand(limits[block], loadings[block], tilts[block], shares)
        result.put(units, integrand.integral(log_weights, order))
    return result


@cache
def _nodes(points: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Gauss-Hermite nodes as (axes, [1 − u, u], 1, nodes), u = Φ(node), and their log weights."""
    grid = hermite_grid(points)
    kept = np.abs(grid.points).max(axis=0) < FARTHEST_NODE
    nodes = grid.points[:, kept]
    shares = ndtr(np.stack([-nodes, nodes], axis=1))[:, :, None]
    return shares, grid.log_weights[kept] + log_pdf(nodes).sum(axis=0)


def _tilts(limits: Floats, loadings: Floats) -> Floats:
    """The shifts at which the integrand is flat at its centre, by Newton's method.

    The integral is the same for any shifts, so the derivatives hold them fixed.
    """
    identity = np.eye(len(limits))
    factor = identity + np.moveaxis(loadings, 2, 0)
    coupling = factor @ factor.mT - identity
    shifts = np.zeros(limits[:, 0].shape)
    for _ in range(TILT_STEPS):
        _, slopes, hessian = interval(limits.swapaxes(0, 1) - shifts, 2).parts
        means, shrinkage = -slopes.sum(axis=0), np.clip(-hessian.sum(axis=(0, 1)), 0, 1)
        excess = shifts.T[..., None] - coupling @ means.T[..., None]
        if not (np.abs(excess) > 1e-6).any():
            break
        shifts -= np.linalg.solve(identity + coupling * shrinkage.T[:, None], excess)[..., 0].T
    return np.asarray(np.einsum("kjn,kn->jn", loadings, means))


class _Integrand:
    """A block of units at every node. Arrays end in (units, nodes)."""

    def __init__(self, limits: Floats, loadings: Floats, tilts: Floats, shares: Floats) -> None:
        self.loadings, self.tilts = loadings, tilts
        self.steps: list[Step] = []
        self.effects: list[Floats] = []
        for k, tilt in enumerate(self.tilts):
            shift = sum((self.loadings[k, j] * e for j, e in enumerate(self.effects)), tilt)
            step = _step(limits[k] - shift, shares[k] if k < len(shares) else None)
            self.steps.append(step)
            self.effects.append(tilt + step.quantile)

    def integral(self, log_weights: Floats, order: int) -> Jet:
        log = log_weights
        for step, tilt in zip(self.steps, self.tilts, strict=True):
            log = log + step.log - tilt * (tilt / 2 + step.quantile)
        total = log_sum(Jet((log,))).value
        if order == 0:
            return Jet((total,))
        posterior = np.exp(log - total[:, None])
        size = len(self.steps)
        log_slopes = [interval_slopes(step.limits, step.log) for step in self.steps]
        moves = [step.quantile_slopes() for step in self.steps[:-1]] + [np.zeros((2, 1, 1))]
        # Backwards: the log integrand's derivatives in each e, and in each pair of limits.
        by_effect, by_limits = np.empty((size, *log.shape)), np.empty((size, 2, *log.shape))
        by_shift = np.empty_like(by_effect)
        for k in reversed(range(size)):
            later = (self.loadings[i, k] * by_shift[i] for i in range(k + 1, size))
            by_effect[k] = sum(later, -self.tilts[k])
            by_limits[k] = log_slopes[k] + by_effect[k] * moves[k]
            by_shift[k] = -by_limits[k].sum(axis=0)
        by_loading = [by_shift[k] * self.effects[j] for k in range(size) for j in range(k)]
        scores = np.stack([*by_limits.reshape(-1, *log.shape), *by_loading], axis=1)
        first = scores @ posterior[..., None]
        if order == 1:
            return Jet((total, first[..., 0].T))
        scores -= first
        second = (scores * posterior[:, None]) @ scores.mT
        # Forwards: how each e moves with the inputs, which carries each step's curvature to them.
        tangents: list[Floats] = []
        for k, step in enumerate(self.steps):
            shift = np.zeros_like(scores)
            for j, tangent in enumerate(tangents):
                loading = 2 * size + k * (k - 1) // 2 + j
                shift += self.loadings[k, j][:, None] * tangent
                shift[:, loading] += self.effects[j]
                cross = (tangent @ (posterior * by_shift[k])[..., None])[..., 0]
                second[:, loading] += cross
                second[:, :, loading] += cross
            hessian = interval_hessian(step.limits, log_slopes[k])
            hessian = hessian + by_effect[k] * step.quantile * moves[k] * moves[k][:, None]
            hessian[[0, 1], [0, 1]] -= by_effect[k] * step.limits * moves[k]
            hessian *= posterior
            pair = slice(2 * k, 2 * k + 2)
            cross = shift @ hessian.sum(axis=0).transpose(1, 2, 0)
            second += (shift * hessian.sum(axis=(0, 1))[:, None]) @ shift.mT
            second[:, :, pair] -= cross
            second[:, pair] -= cross.mT
            second[:, pair, pair] += np.moveaxis(hessian.sum(axis=3), 2, 0)
            tangents.append(-moves[k].sum(axis=0)[:, None] * shift)
            tangents[k][:, pair] += moves[k].swapaxes(0, 1)
        return Jet((total, first[..., 0].T, np.moveaxis(second, 0, 2)))


def _step(limits: Floats, shares: Floats | None) -> Step:
    """The last coordinate has no `shares`: nothing follows it, so it needs no nodes."""
    log_inner, log_outer = map(log_ndtr, mirrored(*limits))
    log = log_difference(log_inner, log_outer)
    if shares is None:
        return Step(limits, log, np.zeros(1), np.zeros(1))
    flipped = limits[0] + limits[1] > 0
    inner, outer = np.where(flipped, shares[::-1], shares)
    quantile = ndtri_exp(log_outer + np.log(outer + inner * np.exp(log_inner - log_outer)))
    return Step(limits, log, np.where(flipped, -quantile, quantile), shares)
