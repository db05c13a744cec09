"""Which nodes a rule stands for, in a given joint model."""

from dataclasses import dataclass
from math import prod

from jmreport.model.arrays import Floats
from jmreport.model.parameters.covariance import takes_product_rule
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.grid import Grid, hermite_grid
from jmreport.model.quadrature.rules import (
    HERMITE_POINTS,
    MOST_NODES,
    SOBOL_POINTS,
    TIME_POINTS,
    Rule,
)
from jmreport.model.quadrature.sobol import sobol_grid
from jmreport.model.quadrature.spherical import SHELLS, spherical_grid

SCATTERED = {"sobol": (SOBOL_POINTS, sobol_grid), "spherical": (tuple(SHELLS), spherical_grid)}


@dataclass(frozen=True)
class Quadrature:
    grid: Grid
    time_points: int
    anchor: Floats


def ladders(structure: Structure) -> list[tuple[int, ...]]:
    """Node counts for each direction: the effects (each, or all together), then time."""
    effects: list[tuple[int, ...]] = [HERMITE_POINTS] * structure.n_effects
    if not takes_product_rule(structure.endpoints):
        effects = [SCATTERED[_scattered_method(structure)][0]]
    return effects + [TIME_POINTS] * bool(structure.causes)


def first_rungs(structure: Structure) -> tuple[int, ...]:
    """Three points can serve a normal endpoint's effect, and never any other."""
    rungs = [0] * len(ladders(structure))
    if takes_product_rule(structure.endpoints):
        for endpoint in structure.endpoints:
            rungs[endpoint.effects] = [int(not endpoint.is_normal)] * len(endpoint.random_map)
    return tuple(rungs)


def within_reach(structure: Structure, rule: Rule) -> bool:
    if any(
        rung >= len(ladder) for rung, ladder in zip(rule.rungs, ladders(structure), strict=True)
    ):
        return False
    return prod(node_counts(structure, rule)[0]) <= MOST_NODES


def node_counts(structure: Structure, rule: Rule) -> tuple[tuple[int, ...], int]:
    """The counts for the random effects, and for time."""
    counts = [ladder[rung] for rung, ladder in zip(rule.rungs, ladders(structure), strict=True)]
    time_points = counts.pop() if structure.causes else 0
    return tuple(counts), time_points


def quadrature_of(structure: Structure, rule: Rule) -> Quadrature:
    counts, time_points = node_counts(structure, rule)
    if takes_product_rule(structure.endpoints):
        return Quadrature(hermite_grid(counts), time_points, rule.anchor)
    grid = SCATTERED[_scattered_method(structure)][1]
    return Quadrature(grid(structure.n_effects, counts[0]), time_points, rule.anchor)


def describe(structure: Structure, rule: Rule) -> tuple[str, tuple[int, ...], int]:
    method = (
        "gauss_hermite" if takes_product_rule(structure.endpoints) else _scattered_method(structure)
    )
    return method if structure.n_effects else "none", *node_counts(structure, rule)


def _scattered_method(structure: Structure) -> str:
    """Spheres win where the posterior is nearly normal, and Sobol points where it is not."""
    normal = sum(len(e.random_map) for e in structure.endpoints if e.is_normal)
    return "spherical" if 2 * normal >= structure.n_effects else "sobol"
