"""How finely to integrate, and the nodes in time."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from numpy.polynomial import legendre

from jmreport.model.arrays import Floats, Ints

HERMITE_POINTS = (3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160)
# For the effects of a censored endpoint, where a subject's posterior can end in a cliff.
CLIFF_POINTS = (*HERMITE_POINTS, 224, 320, 448, 640, 896, 1280)
SOBOL_POINTS = (512, 2048, 8192, 32768, 131072)
TIME_POINTS = (5, 8, 12, 18, 28, 42, 64)
MOST_NODES = 140_000


@dataclass(frozen=True)
class Rule:
    """How finely to integrate in each direction: the random effects, then time.

    Each direction has a *ladder* of node counts, such as HERMITE_POINTS, and `rungs` holds a place
    in each.
    """

    rungs: tuple[int, ...]
    anchor: Floats
    """The parameters that shape the time nodes, which stay put during a fit."""
    lifts: Ints | None = None
    """(subjects, the effects' directions): how many rungs higher each subject's own rule is. No
    lift is negative under scattered points, and none is positive under a product rule."""
    shortcut: Literal["axes", "mode"] | None = None
    """For working estimates under scattered points: the rule's nodes, or just two on each axis, go
    straight to the posterior's mode."""

    @property
    def finer(self) -> Rule:
        return self.refined(list(range(len(self.rungs))))

    def refined(self, directions: list[int]) -> Rule:
        rungs = tuple(rung + (k in directions) for k, rung in enumerate(self.rungs))
        return replace(self, rungs=rungs) if directions else self


@cache
def unit_legendre(count: int) -> tuple[Floats, Floats]:
    nodes, weights = legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def time_nodes(
    start: Floats, stop: Floats, breaks: Floats, count: int, power: float
) -> tuple[Floats, Floats]:
    """Nodes and weights on (start, stop], each as (units, pieces × count):
    (17) in docs/algorithm.md.

    They are Gauss-Legendre in t^(1/power) between the `breaks`, which are (units, pieces − 1).
    """
    inner = np.clip(breaks, start[:, None], stop[:, None])
    edges = np.column_stack([start, inner, stop]) ** (1 / power)
    widths = np.diff(edges)[:, :, None]
    nodes, weights = unit_legendre(count)
    roots = edges[:, :-1, None] + widths * nodes
    slopes = roots ** (power - 1)
    shape = (len(start), (edges.shape[1] - 1) * count)
    return (slopes * roots).reshape(shape), (power * slopes * widths * weights).reshape(shape)
