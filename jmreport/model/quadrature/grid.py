"""Standardized nodes z, and the structure in them that saves work."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import prod

import numpy as np
from numpy.polynomial import hermite_e

from jmreport.model.arrays import LOG_TWO_PI, Floats, Ints

MOST_PRODUCTS = 2_000_000
FEWEST_TO_SPLIT = 48
FEWEST_STRETCHED, STRETCH = 28, 3.0


@dataclass(frozen=True)
class Grid:
    """Σ exp(log_weights) f(points) approximates the integral of f over all real vectors."""

    points: Floats
    """(effects, nodes), or one such array for each unit."""
    log_weights: Floats
    """(nodes,), or a row for each unit."""
    cycles: tuple[int, ...] = ()
    """The first d coordinates repeat every cycles[d - 1] nodes; only then do the others move."""
    scattered: bool = False
    """Quasi-random points, which need more care in placing than a product rule does."""
    several_peaks: bool = False
    """The posteriors may have several peaks, so each unit gets its own nodes in place of these."""
    is_twin: bool = False
    """It checks a scattered rule of the same size, and so must have other points."""
    at_mode: bool = False
    """Though scattered, it is placed with no pilot and no search for other peaks."""

    def __len__(self) -> int:
        return int(self.log_weights.shape[-1])

    def period(self, leading: int) -> int:
        """After how many nodes the first `leading` coordinates repeat."""
        return (1, *self.cycles)[leading] if leading <= len(self.cycles) else len(self)

    @cached_property
    def with_ones(self) -> Floats:
        """The points under a row of ones: (1 + effects, nodes)."""
        ones = np.ones((*self.points.shape[:-2], 1, len(self)))
        return np.concatenate([ones, self.points], axis=-2)

    @cached_property
    def pairs(self) -> tuple[Floats, Floats] | None:
        """The products (1, z)(1, z)' at each node, as two factors that avoid repeating an entry.

        The first is ((1 + effects)², distinct products), and the second is (distinct products,
        nodes). This is None if the units have their own points, or the products are too many.
        """
        if self.points.ndim > 2 or len(self.points) * self.points.size > MOST_PRODUCTS:
            return None
        rows, columns, spread = _distinct_pairs(len(self.with_ones))
        return spread, self.with_ones[rows] * self.with_ones[columns]

    @cached_property
    def halves(self) -> tuple[Floats, Floats]:
        """Two small grids whose product this is: a one and the first coordinates, then the rest."""
        size = self.points.shape[-2]
        splits = [size, *range(1, len(self.cycles) + 1)] if len(self) >= FEWEST_TO_SPLIT else [size]
        leading = min(splits, key=lambda d: self.period(d) + len(self) // self.period(d))
        period = self.period(leading)
        head = self.with_ones[..., : leading + 1, :period]
        tail = self.points[..., leading:, ::period]
        return head.copy(), tail.copy()


@cache
def _distinct_pairs(size: int) -> tuple[Ints, Ints, Floats]:
    rows, columns = np.triu_indices(size)
    spread, distinct = np.zeros((size, size, len(rows))), np.arange(len(rows))
    spread[rows, columns, distinct] = spread[columns, rows, distinct] = 1
    return rows, columns, spread.reshape(size**2, -1)


def normal_grid(points: Floats, probabilities: Floats, cycles: tuple[int, ...] = ()) -> Grid:
    """The grid of a rule that averages over independent standard normals."""
    log_density = -0.5 * (np.sum(points**2, axis=0) + len(points) * LOG_TWO_PI)
    return Grid(points, np.log(probabilities) - log_density, cycles)


def crossed(fast: Floats, slow: Floats) -> Floats:
    """Each node of one set with each of the other, where the first set's nodes change fastest."""
    return np.vstack([np.tile(fast, slow.shape[1]), np.repeat(slow, fast.shape[1], axis=1)])


@cache
def hermite_grid(counts: tuple[int, ...], cliffs: tuple[int, ...] = ()) -> Grid:
    """The Gauss-Hermite product rule with this many points for each effect. The effects in
    `cliffs` take a stretched rule once they need many points."""
    points, log_weights = np.empty((0, 1)), np.zeros(1)
    for k, count in enumerate(counts):
        axis = _stretched(count) if k in cliffs and count >= FEWEST_STRETCHED else _hermite(count)
        points = crossed(points, axis.points)
        log_weights = np.add.outer(axis.log_weights, log_weights).ravel()
    return Grid(points, log_weights, tuple(prod(counts[: d + 1]) for d in range(len(counts))))


def _hermite(count: int) -> Grid:
    nodes, weights = hermite_e.hermegauss(count)
    return normal_grid(nodes[None], weights / weights.sum())


def _stretched(count: int) -> Grid:
    """The trapezoid rule in x, where z = STRETCH sinh(x). It reaches as far as Gauss-Hermite, but
    its central gaps shrink almost as 1 / count, and not as 1 / √count."""
    end = np.arcsinh(2 * count**0.5 / STRETCH)
    x, gap = np.linspace(-end, end, count, retstep=True)
    return Grid(STRETCH * np.sinh(x)[None], np.log(STRETCH * np.cosh(x) * gap))
