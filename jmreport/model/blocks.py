"""Splits a data set into blocks of units that fit in cache, each with its likelihood terms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.grid import Grid
from jmreport.model.integration import Integrand
from jmreport.model.quadrature import Quadrature
from jmreport.model.structure import Structure
from jmreport.model.terms.base import Term
from jmreport.model.terms.hazard import Hazard
from jmreport.model.terms.measured import Measured
from jmreport.model.terms.normal import Normal

BLOCK_ELEMENTS = 4_000_000


@dataclass(frozen=True)
class Block:
    units: Ints
    subjects: Ints
    terms: tuple[Term, ...]

    def at(self, theta: Floats, factor: Floats) -> Integrand:
        return Integrand([term.at(theta) for term in self.terms], factor, len(self.units))


def like_sized(costs: Ints) -> Iterator[Ints]:
    """Blocks of equal cost. Like units go together, since their hazards have like breaks."""
    order = np.argsort(-costs, kind="stable")
    spent = np.cumsum(costs[order])
    count = -(-costs.sum() // BLOCK_ELEMENTS)
    cuts = np.searchsorted(spent, np.arange(1, count) * (costs.sum() / max(count, 1)))
    return (np.sort(units) for units in np.split(order, cuts) if len(units))


def make_blocks(
    structure: Structure, data: Dataset, quadrature: Quadrature, order: int = 0
) -> Iterator[Block]:
    """For passes with derivatives up to `order`."""
    grid, size = quadrature.grid, structure.n_parameters
    pieces = sum(1 + cause.breaks(data.subjects[:1]).shape[1] for cause in structure.causes)
    times, visits = pieces * quadrature.time_points, data.visit_counts
    costs = unit_costs(structure, grid, times, visits)
    for endpoint, counts in zip(structure.endpoints, visits, strict=True):
        width = len(endpoint.centre) + len(endpoint.random_map)
        costs += 3 * width * (counts + times) + width**2
    if order > 1:
        costs += 2 * len(grid) * (size + times + 3 * structure.n_effects) + 3 * size**2
    for units in like_sized(costs):
        part = data if len(units) == len(data) else data.take(units)
        yield Block(units, part.subjects, tuple(_terms(structure, part, quadrature)))


def unit_costs(structure: Structure, grid: Grid, times: int, visits: Ints) -> Ints:
    """Roughly how many numbers each unit holds at the nodes. `visits` is (endpoints, units)."""
    size, (head, tail) = structure.n_effects + 1, grid.halves
    shared = len(grid) * (3 if grid.pairs else 3 + size) + 6 * size**2
    shared += 2 * times * (head.shape[-1] + tail.shape[-1] + size)
    nodes = [0 if e.family.quadratic else grid.period(e.effects.stop) for e in structure.endpoints]
    return np.asarray(shared + 6 * np.array(nodes, np.intp) @ visits)


def _terms(structure: Structure, data: Dataset, quadrature: Quadrature) -> Iterator[Term]:
    for endpoint, values in zip(structure.endpoints, data.measurements, strict=True):
        if len(values):
            measured = Measured.of(endpoint, values, data.subjects)
            yield Normal.of(measured) if endpoint.family.quadratic else measured
    if data.follow_up is not None:
        # Surviving to entry selects the random effects, so a linked hazard counts from time 0.
        at_risk = data.follow_up
        if structure.linked:
            at_risk = replace(at_risk, entry=np.zeros(len(data)))
        for cause in structure.causes:
            yield Hazard.of(
                cause,
                structure.n_effects,
                data.subjects,
                at_risk,
                quadrature.time_points,
                quadrature.anchor,
            )
