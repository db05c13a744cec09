"""The posterior of the random effects as it stood at each visit.

The histories of one subject overlap, so designs and hazards are computed once and then picked from.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints, ranges
from jmreport.model.blocks import like_sized, unit_costs
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.given import Given
from jmreport.model.grid import Grid
from jmreport.model.integration import Integrand, Placement
from jmreport.model.quadrature import Quadrature
from jmreport.model.scaling import ScaledEndpoint
from jmreport.model.stacks import outer
from jmreport.model.structure import Structure
from jmreport.model.terms.base import BoundTerm
from jmreport.model.terms.hazard import Hazard
from jmreport.model.terms.normal import NormalSums
from jmreport.model.terms.responses import Responses, Visits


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
        self,
        structure: Structure,
        theta: Floats,
        data: Dataset,
        quadrature: Quadrature,
        predicted: Sequence[int],
    ) -> None:
        self.structure, self.data, self.factor = structure, data, structure.covariance.factor(theta)
        self.series = [
            _Series(endpoint, theta, data.subjects[rows.unit], rows.time, rows.y)
            for endpoint, rows in zip(structure.endpoints, data.measurements, strict=True)
        ]
        keys = np.sort(
            np.concatenate([data.measurements[j].keys for j in set(predicted)]), kind="stable"
        )
        self.visits = keys[np.diff(keys, prepend=-1) != 0]
        self.modes = np.zeros((len(self.visits), structure.n_effects))
        self.hazards = []
        if structure.linked and data.follow_up is not None:
            # Whoever is measured has survived to that visit, and to entry.
            units = self.visits.real.astype(np.intp)
            at_risk = FollowUp.event_free(np.maximum(self.visits.imag, data.follow_up.entry[units]))
            subjects, nodes = data.subjects[units], (quadrature.time_points, quadrature.anchor)
            self.hazards = [
                Hazard.of(cause, structure.n_effects, subjects, at_risk, *nodes).at(theta)
                for cause in structure.causes
            ]

    def blocks(self, given: Given, grid: Grid) -> Iterator[tuple[Ints, Integrand, Placement]]:
        """The predicted rows, a block at a time, with the integrands of their histories."""
        runs = given.runs(self.data)
        visits = np.searchsorted(self.visits, self.data.measurements[given.endpoint].keys)
        times = sum(hazard.time_weights.shape[1] for hazard in self.hazards)
        seen = np.zeros((len(self.series), len(visits)), np.intp)
        for k, (_, counts) in runs.items():
            seen[k] = counts
        for rows in like_sized(2 * unit_costs(self.structure, grid, times, seen)):
            terms = [
                self.series[k].term(starts[rows], counts[rows])
                for k, (starts, counts) in runs.items()
                if counts[rows].any()
            ]
            terms += [hazard.take(visits[rows]) for hazard in self.hazards]
            integrand = Integrand(terms, self.factor, len(rows))
            # The visit's last history differs by a value or two, so its mode is near.
            placement = integrand.place(self.modes[visits[rows]])
            self.modes[visits[rows]] = placement.modes
            yield rows, integrand, placement
