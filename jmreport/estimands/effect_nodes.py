"""Nodes for a mean over the random effects' own distribution: (29) in docs/algorithm.md."""

from functools import lru_cache
from math import prod

import numpy as np
from scipy.special import softmax

from jmreport.model.arrays import Floats
from jmreport.model.quadrature.grid import Grid, hermite_grid
from jmreport.model.quadrature.sobol import sobol_grid

NEGLIGIBLE, REACH = 0.003, 4.4
MOST_POINTS, LARGEST_PRODUCT, SOBOL_POINTS = 160, 60_000, 8192


def effect_nodes(loadings: Floats) -> tuple[Floats, Floats]:
    """Nodes (1, u), as (1 + effects, nodes), and weights, for a function of `loadings` @ u.

    `loadings` is (rows, effects), on a scale where the function bends over about one unit. However
    many effects there are, the rows span few directions, so the nodes lie along the rows' principal
    axes, and are as dense on each as the largest loading on it needs.
    """
    axes = np.linalg.eigh(loadings.T @ loadings)[1][:, ::-1]
    spreads = np.abs(loadings @ axes).max(axis=0, initial=0)
    axes, spreads = axes[:, spreads > NEGLIGIBLE], spreads[spreads > NEGLIGIBLE]
    counts = np.minimum(np.ceil(1.5 + 3 * spreads + 6 * spreads**2), MOST_POINTS).astype(int)
    points, weights = _standard(tuple(counts.tolist()))
    return np.vstack([np.ones(len(weights)), axes @ points]), weights


@lru_cache(64)
def _standard(counts: tuple[int, ...]) -> tuple[Floats, Floats]:
    if prod(counts) > LARGEST_PRODUCT:
        return _weighted(sobol_grid(len(counts), SOBOL_POINTS), np.full(len(counts), np.inf))
    # The mean of exp(s z) comes from around z = s, so the reach grows with the spread.
    return _weighted(hermite_grid(counts), REACH + np.sqrt(np.array(counts) / 6))


def _weighted(grid: Grid, reach: Floats) -> tuple[Floats, Floats]:
    kept = np.sum((grid.points / reach[:, None]) ** 2, axis=0) <= 1
    points = grid.points[:, kept]
    return points, softmax(grid.log_weights[kept] - np.sum(points**2, axis=0) / 2)
