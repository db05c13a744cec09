"""Splits a data set into blocks of units that fit in cache, each with its likelihood terms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.integration import Integrand
from jmreport.model.quadrature import Quadrature
from jmreport.model.structure import Structure
from jmreport.model.terms.base import Term
from jmreport.model.terms.hazard import Hazard
from jmreport.model.terms.measured import Measured
from jmreport.model.terms.normal import Normal

BLOCK_ELEMENTS = 1_000_000


@dataclass(frozen=True)
class Block:
    units: Ints
    subjects: Ints
    terms: tuple[Term, ...]

    def at(self, theta: Floats, factor: Floats) -> Integrand:
        return Integrand([term.at(theta) for term in self.terms], factor, len(self.units))


def like_sized(costs: Ints) -> Iterator[Ints]:
    """Units of like cost share a block, so that little of it is padding."""
    order, first = np.argsort(-costs, kind="stable"), 0
    while first < len(order):
        size = max(1, int(BLOCK_ELEMENTS // costs[order[first]]))
        yield np.sort(order[first : first + size])
        first += size


def make_blocks(structure: Structure, data: Dataset, quadrature: Quadrature) -> Iterator[Block]:
    for units in like_sized(_costs(structure, data, quadrature)):
        part = data if len(units) == len(data) else data.take(units)
        terms = tuple(_terms(structure, part, quadrature))
        yield Block(units, part.subjects, terms)


def _costs(structure: Structure, data: Dataset, quadrature: Quadrature) -> Ints:
    """Roughly how many numbers a pass holds for each unit."""
    grid = quadrature.grid
    times = sum(1 + cause.breaks(data.subjects[:1]).shape[1] for cause in structure.causes)
    costs = np.full(len(data), len(grid) * (times * quadrature.time_points + structure.n_effects))
    for endpoint, values in zip(structure.endpoints, data.measurements, strict=True):
        nodes = 0 if endpoint.family.quadratic else grid.period(endpoint.effects.stop)
        costs += np.bincount(values.unit, minlength=len(data)) * (6 * nodes + len(endpoint.centre))
    return np.asarray(costs + structure.n_parameters**2)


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
