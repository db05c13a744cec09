"""Which nodes a rule stands for, in a given joint model.

A *ladder* lists the node counts that one direction of integration can take, and a *rung* is a place
in it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.parameters.covariance import takes_product_rule
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.grid import Grid, hermite_grid
from jmreport.model.quadrature.rules import (
    CLIFF_POINTS,
    HERMITE_POINTS,
    SOBOL_POINTS,
    TIME_POINTS,
    Rule,
)
from jmreport.model.quadrature.sobol import sobol_grid
from jmreport.model.quadrature.spherical import SHELLS, axes_grid, spherical_grid

SCATTERED = {"sobol": SOBOL_POINTS, "spherical": tuple(SHELLS)}
# With more effects than this under t errors, a product rule cannot follow the posterior's ridges.
FEW_HEAVY_EFFECTS = 2


@dataclass(frozen=True)
class Quadrature:
    """The nodes for the random effects, and how many time nodes each piece of a hazard gets."""

    grid: Grid
    time_points: int
    anchor: Floats
    """The θ whose baseline parameters set the power in (17) in docs/algorithm.md."""
    lifted: tuple[tuple[Ints, Grid], ...] = ()
    """The subjects whose likelihoods take other grids, with those grids."""

    def by_grid(self, subjects: Ints) -> Iterator[tuple[Bools, Quadrature]]:
        """Those of these subjects who share a grid, with their quadrature."""
        groups = [(np.isin(subjects, members), grid) for members, grid in self.lifted]
        rest = np.ones(len(subjects), bool) & ~np.any([chosen for chosen, _ in groups], axis=0)
        for chosen, grid in [(rest, self.grid), *groups]:
            if chosen.any():
                yield chosen, Quadrature(grid, self.time_points, self.anchor)


def ladders(structure: Structure) -> list[tuple[int, ...]]:
    """Node counts for each direction: the effects (each, or all together), then time."""
    cliffs = _cliffs(structure)
    effects: list[tuple[int, ...]] = [
        CLIFF_POINTS if k in cliffs else HERMITE_POINTS for k in range(structure.n_effects)
    ]
    if (method := method_of(structure)) in SCATTERED:
        effects = [SCATTERED[method]]
    return effects + [TIME_POINTS] * bool(structure.hazards)


def _cliffs(structure: Structure) -> tuple[int, ...]:
    """The effects of censored endpoints. With no exact value, a subject's posterior is the prior
    on one side of the limit, and falls on the other over the width of an error."""
    censored = (e.effects for e in structure.endpoints if e.source.limits is not None)
    return tuple(k for effects in censored for k in range(effects.start, effects.stop))


def first_rungs(structure: Structure) -> tuple[int, ...]:
    """The coarsest rule. Three points can serve a normal endpoint's effect, but no other."""
    rungs = [0] * len(ladders(structure))
    if method_of(structure) not in SCATTERED:
        for owner in structure.owners:
            rungs[owner.effects] = [int(not owner.is_normal)] * len(owner.random_map)
    return tuple(rungs)


def node_counts(structure: Structure, rule: Rule) -> tuple[tuple[int, ...], int]:
    """The counts for the random effects, and for time."""
    counts = [ladder[rung] for rung, ladder in zip(rule.rungs, ladders(structure), strict=True)]
    time_points = counts.pop() if structure.hazards else 0
    return tuple(counts), time_points


def quadrature_of(structure: Structure, rule: Rule) -> Quadrature:
    counts, time_points = node_counts(structure, rule)
    rungs = rule.rungs[: len(counts)]
    grid = _grid(structure, rungs)
    if rule.shortcut:
        few = axes_grid(structure.n_effects) if rule.shortcut == "axes" else grid
        return Quadrature(replace(few, at_mode=True), time_points, rule.anchor)
    if (lifts := rule.lifts) is None:
        return Quadrature(grid, time_points, rule.anchor)
    lifted = tuple(
        (np.flatnonzero((lifts == lift).all(axis=1)), _grid(structure, lift + rungs))
        for lift in np.unique(lifts, axis=0)
        if lift.any()
    )
    return Quadrature(grid, time_points, rule.anchor, lifted)


def _grid(structure: Structure, rungs: Sequence[int]) -> Grid:
    """For the random effects, at these rungs of their directions."""
    if (method := method_of(structure)) not in SCATTERED:
        counts = (ladder[rung] for rung, ladder in zip(rungs, ladders(structure), strict=False))
        return hermite_grid(tuple(counts), _cliffs(structure))
    ladder = SCATTERED[method]
    count = ladder[min(rungs[0], len(ladder) - 1)]
    if method == "spherical":
        found = spherical_grid(structure.n_effects, count)
    elif _heavy_effects(structure):
        found = replace(sobol_grid(structure.n_effects, count), several_peaks=True)
    else:
        found = sobol_grid(structure.n_effects, count)
    # A subject on the last rung is measured against the same points with their axes exchanged.
    twin = replace(found, points=found.points[::-1], is_twin=True)
    return found if rungs[0] < len(ladder) else twin


def _heavy_effects(structure: Structure) -> int:
    """The most effects of one endpoint with t errors."""
    heavy = (e for e in structure.endpoints if e.family.additive and e.family.heavy_tails)
    return max((len(endpoint.random_map) for endpoint in heavy), default=0)


def method_of(structure: Structure) -> str:
    """The name of the rule for the random effects.

    Where a product rule is too large, spheres do better if the posterior is nearly normal, and
    Sobol points if it is not.
    """
    if takes_product_rule(structure.owners) and _heavy_effects(structure) <= FEW_HEAVY_EFFECTS:
        return "gauss_hermite" if structure.n_effects else "none"
    normal = sum(len(e.random_map) for e in structure.endpoints if e.is_normal)
    return "spherical" if 2 * normal >= structure.n_effects else "sobol"
