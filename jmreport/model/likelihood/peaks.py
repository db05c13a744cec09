"""Nodes for posteriors with several peaks: (40) in docs/algorithm.md.

Errors with heavy tails give a peak for each choice of the outliers. The one nearest the prior mean
need not be the highest, and a narrow one far away is met by a wide rule only now and then.
"""

from dataclasses import replace

import numpy as np

from jmreport.model.arrays import Bools, Floats
from jmreport.model.likelihood.integrand import Integrand, Placement
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.sobol import log_density
from jmreport.model.stacks import transposed

PEAKS, CHOICES = 3, 48
# In posterior SDs. A start that is nearer to a known peak would only find it again.
APART = 4.0


def peaks_of(integrand: Integrand, first: Placement) -> list[Placement]:
    """The peak that is known, and others from the best starts away from it. Some may coincide."""
    peaks, starts = [first], _starts(integrand, first.modes)
    nodes = integrand.nodes(_as_they_stand(first), Grid(starts, np.zeros(CHOICES)))
    with np.errstate(all="ignore"):
        heights = np.nan_to_num(integrand.expand(nodes, 0)[0], nan=-np.inf, neginf=-np.inf)
    units = np.arange(len(starts))
    while len(peaks) < PEAKS:
        heights[np.linalg.norm(_standardized(peaks[-1], starts), axis=1) < APART] = -np.inf
        best = heights.argmax(axis=1)
        is_new = heights[units, best, None] > -np.inf
        peaks.append(integrand.place(np.where(is_new, starts[units, :, best], first.modes)))
        heights[units, best] = -np.inf
    return peaks


def are_apart(peaks: list[Placement]) -> Bools:
    """For each unit, whether it has more than one peak."""
    others = np.stack([peak.modes for peak in peaks[1:]], axis=2)
    return np.asarray(np.linalg.norm(_standardized(peaks[0], others), axis=1).max(axis=1) > 1)


def mixture(parts: list[tuple[Placement, Grid]], mixed: Bools) -> tuple[Placement, Grid]:
    """Several Sobol rules as one. A node counts by its own rule's share of the density of all
    nodes at its place. A unit that is not `mixed` takes the first rule alone, since that is exact
    for a normal posterior."""
    points = np.concatenate([p.modes[:, :, None] + p.factors @ g.points for p, g in parts], axis=2)
    logs, own = [], []
    for k, (placement, grid) in enumerate(parts):
        log_count = np.where(mixed | (k == 0), np.log(len(grid)), -np.inf)[:, None]
        density = log_density(_standardized(placement, points))
        logs.append(log_count + density - placement.log_determinants[:, None])
        own.append(log_count + log_density(grid.points) + grid.log_weights)
    most = np.max(logs, axis=0)
    total = most + np.log(np.exp(np.array(logs) - most).sum(axis=0))
    return _as_they_stand(parts[0][0]), Grid(points, np.hstack(own) - total, scattered=True)


def _starts(integrand: Integrand, modes: Floats) -> Floats:
    """(units, effects, CHOICES): one Newton step from the mode, if only a few rows of an endpoint
    with outliers counted and were normal."""
    factor, (units, size) = integrand.factor, modes.shape
    values = integrand.u_to_b @ np.vstack([np.ones(units), modes.T])
    gradients, precisions = np.zeros((units, CHOICES, size)), np.zeros((units, CHOICES, size, size))
    others = [t for t in integrand.terms if not t.add_few_rows(values, gradients, precisions)]
    local = Integrand(others, factor, units).local(modes.T)
    precisions = factor.T @ precisions @ factor + local.precision.T[:, None]
    steps = np.linalg.solve(precisions, (gradients @ factor + local.gradient.T[:, None])[..., None])
    return np.asarray(modes[:, :, None] + transposed(steps[..., 0]))


def _standardized(placement: Placement, points: Floats) -> Floats:
    return np.asarray(np.linalg.inv(placement.factors) @ (points - placement.modes[:, :, None]))


def _as_they_stand(like: Placement) -> Placement:
    """The placement under which a grid's points are u itself."""
    identities = np.broadcast_to(np.eye(like.modes.shape[1]), like.factors.shape)
    return replace(
        like, modes=0 * like.modes, factors=identities, log_determinants=np.zeros(len(identities))
    )
