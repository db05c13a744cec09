"""Which nodes a rule stands for, in a given joint model."""

from dataclasses import dataclass
from math import prod

from jmreport.model.arrays import Floats
from jmreport.model.rules import (
    HERMITE_POINTS,
    MOST_NODES,
    SOBOL_POINTS,
    TIME_POINTS,
    Grid,
    Rule,
    hermite_grid,
)
from jmreport.model.sobol import sobol_grid
from jmreport.model.structure import Structure

LARGEST_PRODUCT_RULE = 1000
FEW_EFFECTS = 4


@dataclass(frozen=True)
class Quadrature:
    grid: Grid
    time_points: int
    anchor: Floats


def ladders(structure: Structure) -> list[tuple[int, ...]]:
    """Node counts for each direction: the effects (each, or all together), then time."""
    effects: list[tuple[int, ...]] = [HERMITE_POINTS] * structure.n_effects
    if not _takes_product_rule(structure):
        effects = [SOBOL_POINTS]
    return effects + [TIME_POINTS] * bool(structure.causes)


def first_rungs(structure: Structure) -> tuple[int, ...]:
    """Three points can serve a normal endpoint's effect, and never any other."""
    rungs = [0] * len(ladders(structure))
    if _takes_product_rule(structure):
        for endpoint in structure.endpoints:
            rungs[endpoint.effects] = [int(not endpoint.family.quadratic)] * len(
                endpoint.random_map
            )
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
    if _takes_product_rule(structure):
        return Quadrature(hermite_grid(counts), time_points, rule.anchor)
    return Quadrature(sobol_grid(structure.n_effects, counts[0]), time_points, rule.anchor)


def describe(structure: Structure, rule: Rule) -> tuple[str, tuple[int, ...], int]:
    method = "gauss_hermite" if _takes_product_rule(structure) else "sobol"
    return method if structure.n_effects else "none", *node_counts(structure, rule)


def _takes_product_rule(structure: Structure) -> bool:
    """A normal endpoint's effect typically needs 3 points, any other 10."""
    typical = prod(
        (3 if endpoint.family.quadratic else 10) ** len(endpoint.random_map)
        for endpoint in structure.endpoints
    )
    return structure.n_effects <= FEW_EFFECTS or typical <= LARGEST_PRODUCT_RULE
