"""The posterior of the random effects as it stood at each visit.

The histories of one subject overlap, so designs and hazards are computed once and then picked from.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints, distinct_keys, ranges
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.likelihood.blocks import (
    hazard_blocks,
    like_sized,
    selecting_hazards,
    unit_costs,
)
from jmreport.model.likelihood.integrand import Integrand, Placement
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.likelihood.terms.base import BoundTerm
from jmreport.model.likelihood.terms.exposure import Exposure
from jmreport.model.measurements.normal import NormalSums
from jmreport.model.measurements.responses import Responses, Visits
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.parameters.structure import Structure
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.quadrature.grid import Grid
from jmreport.model.stacks import outer


@dataclass(frozen=True)
class _Series:
    """All of one endpoint's rows, from which a term is made of any runs of them."""

    endpoint: ScaledEndpoint
    theta: Floats
    subjects: Ints
    time: Floats
    y: Floats

    @cached_property
    def loadings(self) -> Floats:
        """The predictor at b = 0, then its slopes in the endpoint's effects."""
        rows = self.endpoint.rows(self.subjects, self.time)
        base = rows.offset + rows.fixed @ self.theta[self.endpoint.beta]
        return np.column_stack([base, rows.random])

    @cached_property
    def _running_sums(self) -> Floats:
        """Of Z'(r, Z) / σ², so that a history of any length costs one subtraction."""
        columns = self.loadings.copy()
        columns[:, 0] = self.y - columns[:, 0]
        columns *= np.exp(-self.theta[self.endpoint.own][0])
        return np.cumulative_sum(outer(columns[:, 1:], columns), axis=0, include_initial=True)

    def term(self, starts: Ints, counts: Ints) -> BoundTerm:
        endpoint = self.endpoint
        if endpoint.family.quadratic:
            sums = self._running_sums.take(starts + counts, 0) - self._running_sums.take(starts, 0)
            return NormalSums(endpoint.effects, sums[:, :, 0], sums[:, :, 1:])
        unit, rows = ranges(starts, counts)
        family = endpoint.source.family_at(self.subjects[rows], self.time[rows])
        random = self.loadings[:, 1:].take(rows, axis=0)
        visits = Visits(len(counts), unit, endpoint.effects, random, self.y[rows], family)
        return Responses(visits, self.loadings[:, 0].take(rows), self.theta[endpoint.own])


class Histories:
    def __init__(
        self, structure: Structure, theta: Floats, data: Dataset, nodes: Quadrature
    ) -> None:
        self.structure, self.theta, self.data, self.quadrature = structure, theta, data, nodes
        self.factor = structure.covariance.factor(theta)
        self.series = [
            _Series(endpoint, theta, data.subjects[rows.unit], rows.time, rows.y)
            for endpoint, rows in zip(structure.endpoints, data.measurements, strict=True)
        ]

    def blocks(
        self, grids: Mapping[ConditioningSet, Grid]
    ) -> Iterator[tuple[ConditioningSet, Ints, Integrand, Placement]]:
        """Each one's predicted rows, a block at a time, with the integrands of their histories."""
        keys = {given: self.data.measurements[given.endpoint].keys for given in grids}
        visits = distinct_keys(list(keys.values()))
        runs = {given: given.runs(self.data) for given in grids}
        for group, hazards in self._survival(visits.real.astype(np.intp), visits.imag):
            modes = np.zeros((len(group), self.structure.n_effects))
            times = sum(hazard.time_weights.shape[1] for hazard in hazards)
            for given, grid in grids.items():
                # A visit has no row of this endpoint, or one, or several at one time.
                first = np.searchsorted(keys[given], visits[group])
                stop = np.searchsorted(keys[given], visits[group], "right")
                held, place = ranges(first, stop - first)
                starts, counts = runs[given][:, :, place]
                for block in like_sized(2 * unit_costs(self.structure, grid, times, counts)):
                    each = zip(self.series, starts[:, block], counts[:, block], strict=True)
                    terms = [
                        series.term(first, count) for series, first, count in each if count.any()
                    ]
                    mine = held[block]
                    terms += [hazard.take(mine) for hazard in hazards]
                    integrand = Integrand(terms, self.factor, len(block))
                    # The visit's last history differs by a value or two, so its mode is near.
                    placement = integrand.place(modes[mine])
                    modes[mine] = placement.modes
                    yield given, place[block], integrand, placement

    def _survival(self, units: Ints, times: Floats) -> Iterator[tuple[Ints, list[Exposure]]]:
        """Groups of visits. Whoever is measured has survived to that visit, and to entry."""
        structure, subjects, nodes = self.structure, self.data.subjects[units], self.quadrature
        if not structure.linked or self.data.follow_up is None:
            yield np.arange(len(units)), []
            return
        at_risk = FollowUp.event_free(np.maximum(times, self.data.follow_up.entry[units]))
        for group in hazard_blocks(structure, subjects, at_risk, nodes.time_points):
            hazards = selecting_hazards(structure, subjects[group], at_risk.take(group), nodes)
            yield group, [hazard.at(self.theta) for hazard in hazards]
