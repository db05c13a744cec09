"""Splits a data set into blocks of units that fit in cache, each with its likelihood terms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.likelihood.integrand import Integrand
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.likelihood.terms.base import Built, LikelihoodTerm
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.likelihood.terms.interval import Interval
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.grid import Grid

BLOCK_ELEMENTS = 4_000_000
# So many pieces of padding cost about as much as one more block.
PADDING_A_BLOCK = 600


@dataclass(frozen=True)
class Block:
    """Some units of a data set, with the terms whose product is their likelihood given b."""

    units: Ints
    subjects: Ints
    terms: tuple[LikelihoodTerm, ...]

    def at(self, theta: Floats, factor: Floats) -> Integrand:
        """The integrand at θ, where `factor` is L."""
        return Integrand([term.at(theta) for term in self.terms], factor, len(self.units))


def like_sized(costs: Ints, pieces: Ints | None = None) -> Iterator[Ints]:
    """Split units into blocks of about equal total cost, and give each block's indices.

    A hazard's arrays are padded to the most `pieces` in its block, so units with far more pieces
    than others get blocks of their own.
    """
    kinds = np.zeros_like(costs) if pieces is None else _like_padded(pieces)
    for kind in np.flatnonzero(np.bincount(kinds)):
        units = np.flatnonzero(kinds == kind)
        if (count := -(-(total := costs[units].sum()) // BLOCK_ELEMENTS)) > 1:
            units = units[np.argsort(-costs[units], kind="stable")]
        cuts = np.searchsorted(np.cumsum(costs[units]), np.arange(1, count) * (total / count))
        yield from (np.sort(part) for part in np.split(units, cuts) if len(part))


def _like_padded(pieces: Ints) -> Ints:
    """Each unit's kind. Those within a factor of two share one, and so do fewer where their
    padding costs less than another block."""
    counts = np.bincount(kinds := np.frexp(pieces)[1])
    merged, widest = np.arange(len(counts)), pieces.max(initial=0)
    for kind in np.flatnonzero(counts)[::-1]:
        own = pieces[kinds == kind].max()
        widest = own if counts[kind] * (widest - own) > PADDING_A_BLOCK else widest
        merged[kind] = np.frexp(widest)[1]
    return np.asarray(merged[kinds])


def hazard_blocks(
    structure: Structure, subjects: Ints, at_risk: FollowUp, points: int
) -> Iterator[Ints]:
    """The blocks for work on the hazards alone, with `points` time nodes in each piece."""
    pieces = structure.pieces(subjects, at_risk)
    columns = sum(len(link.owner.fixed_map) + 2 for c in structure.hazards for link in c.links)
    return like_sized((1 + pieces * points) * (6 + structure.n_effects + 2 * columns), pieces)


def make_blocks(
    structure: Structure,
    data: Dataset,
    quadrature: Quadrature,
    order: int = 0,
    summed: bool = False,
    built: Built | None = None,
) -> Iterator[Block]:
    """The data in blocks that are small enough for derivatives up to `order`. If the information
    is `summed` over units, the hazards and normal endpoints form no matrix for each. Data that
    make one block take their terms from `built`, and add to it."""
    grid, size = quadrature.grid, structure.n_parameters
    pieces = np.zeros(len(data), np.intp)
    for at_risk in _stretches(structure, data):
        pieces += structure.pieces(data.subjects, at_risk)
    times, visits = pieces * quadrature.time_points, data.visit_counts
    costs = unit_costs(structure, grid, times, visits)
    for endpoint, counts in zip(structure.endpoints, visits, strict=True):
        width = len(endpoint.centre) + len(endpoint.random_map)
        is_lean = summed and endpoint.source.measurement.is_lean
        costs += width * (3 * (counts + times) + (np.minimum(width, counts) if is_lean else width))
    if order > 1:
        costs += 2 * len(grid) * (times + 3 * structure.n_effects) + size * (len(grid) // 2)
        costs += size * (np.minimum(size, 4 * times) if summed else size)
    if data.follow_up is not None and data.follow_up.in_interval.any():
        nodes = len(grid) * quadrature.time_points * (len(structure.causes) + 2)
        costs += nodes * (4 + 2 * (size + structure.n_effects) * (order > 1))
    for units in like_sized(costs, pieces):
        part = data if len(units) == len(data) else data.take(units)
        own = built if built is not None and part is data else {}
        if "measurements" not in own:
            own["measurements"] = tuple(_measurement_terms(structure, part))
        if (in_time := (quadrature.time_points, quadrature.anchor.tobytes())) not in own:
            own[in_time] = tuple(_event_terms(structure, part, quadrature))
        yield Block(units, part.subjects, own["measurements"] + own[in_time])


def unit_costs(structure: Structure, grid: Grid, times: Ints | int, visits: Ints) -> Ints:
    """Roughly how many numbers each unit holds at the nodes. `visits` is (endpoints, units)."""
    size, (head, tail) = structure.n_effects + 1, grid.halves
    shared = len(grid) * (3 if grid.pairs else 3 + size) + 6 * size**2
    hazards = 2 * times * (head.shape[-1] + tail.shape[-1] + size)
    nodes = [0 if e.is_normal else grid.period(e.effects.stop) for e in structure.endpoints]
    return np.asarray(shared + hazards + 6 * np.array(nodes, np.intp) @ visits)


def _measurement_terms(structure: Structure, data: Dataset) -> Iterator[LikelihoodTerm]:
    for endpoint, values in zip(structure.endpoints, data.measurements, strict=True):
        if len(values):
            yield endpoint.source.measurement.term(endpoint, values, data.subjects)


def _event_terms(
    structure: Structure, data: Dataset, quadrature: Quadrature
) -> Iterator[LikelihoodTerm]:
    for at_risk in _stretches(structure, data):
        yield from terminal_terms(structure, data.subjects, at_risk, quadrature)
        yield from recurrent_terms(structure, data.subjects, at_risk, quadrature)


def terminal_terms(
    structure: Structure, subjects: Ints, at_risk: FollowUp, quadrature: Quadrature
) -> Iterator[Hazard | Interval]:
    """Each cause's term, counted from its origin or from entry, whichever is later.

    These are the terms through which an event history selects the random effects.
    """
    exact, rule = at_risk.before_intervals, (quadrature.time_points, quadrature.anchor)
    for cause in structure.causes:
        start = np.minimum(np.maximum(exact.entry, cause.origin), exact.time)
        yield Hazard.of(cause, structure.n_effects, subjects, replace(exact, entry=start), *rule)
    if at_risk.in_interval.any():
        yield Interval.of(structure, subjects, at_risk, *rule)


def recurrent_terms(
    structure: Structure, subjects: Ints, at_risk: FollowUp, quadrature: Quadrature
) -> Iterator[Hazard]:
    """Nobody is selected by occurrences before entry, so these count from entry."""
    rule = quadrature.time_points, quadrature.anchor
    for cause in structure.watched(at_risk):
        yield Hazard.of(cause, structure.n_effects, subjects, at_risk, *rule)


def _stretches(structure: Structure, data: Dataset) -> list[FollowUp]:
    """Surviving to entry selects the random effects, so a linked hazard counts from its origin.

    The time before entry has nodes of its own. They are those of the chance of surviving to entry,
    by which the likelihood is divided, so their error cancels and no fit can gain from it.
    """
    follow_up = data.follow_up
    if follow_up is None or not (structure.linked and follow_up.entry.any()):
        return [follow_up] if follow_up else []
    entry = np.minimum(follow_up.entry, follow_up.time)
    return [FollowUp.event_free(entry), replace(follow_up, entry=entry)]
