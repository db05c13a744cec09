"""Nodes on spheres, for more random effects than a product rule can serve.

In 16 dimensions, nine mutually unbiased bases and their mirror images are 288 points that average
every polynomial up to degree 5 exactly, as does their shadow in fewer dimensions. So a normal
posterior gives exact scores and information. Finer rules add radii, and copies turned at random.
"""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
from scipy.special import roots_genlaguerre

from jmreport.model.arrays import Floats
from jmreport.model.quadrature.grid import Grid, normal_grid
from jmreport.seeds import fixed_generator

DIMENSIONS, POINTS = 16, 288
# Quadratic forms in four bits, whose differences are all non-degenerate (a Kerdock set).
FORMS = (0, 12, 22, 27, 39, 41, 53, 58)


SHELLS = {POINTS + 1: 1, 4 * POINTS: 2, 12 * POINTS: 3, 36 * POINTS: 4, 108 * POINTS: 5}
"""The number of radii in the rule of each size."""


@cache
def spherical_grid(size: int, count: int) -> Grid:
    """The rule in `size` dimensions that has `count` nodes, a key of SHELLS."""
    radii, shares = _radial_rule(SHELLS[count])
    spare = np.round(np.cumsum(shares) / shares.sum() * (count // POINTS - len(radii)))
    copies, rng = 1 + np.diff(spare, prepend=0).astype(np.intp), fixed_generator()
    spheres = [
        radius * np.linalg.qr(rng.standard_normal((DIMENSIONS, size))).Q.T @ _directions()
        for radius in np.repeat(radii, copies)
    ]
    weights = np.repeat(shares / copies / POINTS, copies * POINTS)
    weights = np.append(weights, [1 - weights.sum()] * (count % POINTS))
    points = np.hstack([*spheres, np.zeros((size, count % POINTS))])
    return replace(normal_grid(points, weights), scattered=True)


@cache
def axes_grid(size: int) -> Grid:
    """The centre, and both ends of `size` axes that are turned at random. It is exact to degree 3,
    and to degree 5 on average over the turns."""
    axes = np.linalg.qr(fixed_generator().standard_normal((size, size))).Q * np.sqrt(size + 2)
    weights = np.append(np.full(2 * size, 0.5), 2) / (size + 2)
    points = np.hstack([axes, -axes, np.zeros((size, 1))])
    return replace(normal_grid(points, weights), scattered=True)


def _radial_rule(count: int) -> tuple[Floats, Floats]:
    """One radius is exact to degree 5 only with a node at the centre, which takes the rest."""
    if count == 1:
        return np.sqrt([DIMENSIONS + 2.0]), np.array([DIMENSIONS / (DIMENSIONS + 2)])
    halves, weights = roots_genlaguerre(count, DIMENSIONS / 2 - 1)
    return np.sqrt(2 * halves), weights / weights.sum()


@cache
def _directions() -> Floats:
    """The 288 unit vectors, as (16, 288)."""
    bits = np.array(list(product((0, 1), repeat=4)))
    first, second = np.triu_indices(4, 1)
    pairs = (bits[:, first] * bits[:, second]).T
    quadratic = (np.array(FORMS)[:, None] >> np.arange(6) & 1) @ pairs
    signs = (-1.0) ** (quadratic[:, None] + bits @ bits.T)
    bases = np.vstack([np.eye(DIMENSIONS), *signs / 4])
    return np.vstack([bases, -bases]).T
