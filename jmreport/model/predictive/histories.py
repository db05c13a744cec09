"""The posterior of the random effects as it stood at each visit.

The histories of one subject overlap, so designs and hazards are computed once and then picked from.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import wrightomega

from jmreport.model.arrays import Floats, Ints, distinct_keys, rows_of
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.blocks import (
    hazard_blocks,
    like_sized,
    recurrent_terms,
    terminal_terms,
    unit_costs,
)
from jmreport.model.likelihood.integrand import Integrand, Placement
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.likelihood.terms.exposure import Exposure
from jmreport.model.likelihood.terms.interval import IntervalExposure
from jmreport.model.measurements.base import HistoryTerms
from jmreport.model.parameters.structure import Structure
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.predictive.tabulated import HistoryTable
from jmreport.model.quadrature.grid import Grid


class Histories:
    def __init__(
        self, structure: Structure, theta: Floats, data: Dataset, nodes: Quadrature
    ) -> None:
        self.structure, self.theta, self.data, self.quadrature = structure, theta, data, nodes
        self.factor = structure.covariance.factor(theta)

    def _terms(self, densities: Ints) -> Iterator[HistoryTerms]:
        """For each endpoint, given how many densities its histories would take row by row."""
        theta, subjects = self.theta, self.data.subjects
        each = zip(
            self.structure.endpoints, self.data.measurements, densities.tolist(), strict=True
        )
        for endpoint, rows, count in each:
            sd = float(np.linalg.norm(self.factor[endpoint.effects]))
            table = HistoryTable.of(endpoint, theta, rows, subjects, sd, count)
            yield table or endpoint.source.measurement.histories(endpoint, theta, rows, subjects)

    def blocks(
        self, grids: Mapping[ConditioningSet, Grid]
    ) -> Iterator[tuple[ConditioningSet, Ints, Integrand, Placement]]:
        """Each one's predicted rows, a block at a time, with the integrands of their histories."""
        keys = {given: self.data.measurements[given.endpoint].keys for given in grids}
        visits = distinct_keys(list(keys.values()))
        runs = {given: given.runs(self.data) for given in grids}
        stops = [endpoint.effects.stop + 1 for endpoint in self.structure.endpoints]
        densities = [
            runs[given][1].sum(axis=1) * list(map(grid.period, stops))
            for given, grid in grids.items()
        ]
        by_endpoint = list(self._terms(np.sum(densities, axis=0)))
        for group, hazards in self._survival(visits.real.astype(np.intp), visits.imag):
            # By the endpoints that are known at the visit itself.
            found = {frozenset[int](): np.zeros((len(group), self.structure.n_effects))}
            times = sum(hazard.n_times for hazard in hazards)
            if not all(given.known for given in grids):
                # Given survival alone, all endpoints have the same posterior at a visit.
                survival = Integrand([*hazards], self.factor, len(group))
                survivors = survival.place(_likely_survivors(survival, found[frozenset()]))
            for given, grid in grids.items():
                # A visit has no row of this endpoint, or one, or several at one time.
                held, place = rows_of(keys[given], visits[group])
                starts, counts = runs[given][:, :, place]
                # The visit's nearest history differs by a value or none, so its mode is near.
                current = frozenset(given.current)
                nearest = max(filter(current.issuperset, found), key=len)
                found[current] = modes = found[nearest].copy()
                for block in like_sized(unit_costs(self.structure, grid, times, counts)):
                    each = zip(by_endpoint, starts[:, block], counts[:, block], strict=True)
                    terms = [term(first, count) for term, first, count in each if count.any()]
                    mine = held[block]
                    terms += [hazard.take(mine) for hazard in hazards]
                    integrand = Integrand(terms, self.factor, len(block))
                    if given.known:
                        placement = integrand.place(modes[mine])
                        modes[mine] = placement.modes
                    else:
                        placement = Placement(*(part[mine] for part in vars(survivors).values()))
                    yield given, place[block], integrand, placement

    def _survival(
        self, units: Ints, times: Floats
    ) -> Iterator[tuple[Ints, list[Exposure | IntervalExposure]]]:
        """Groups of visits. Whoever is measured has survived to that visit, and to entry. At a
        visit that an event brings about or finds, the event is known too, and at any visit so are
        the occurrences up to it."""
        structure, subjects, nodes = self.structure, self.data.subjects[units], self.quadrature
        if not structure.events_inform or self.data.follow_up is None:
            yield np.arange(len(units)), []
            return
        own, ended = self.data.follow_up.take(units), self.data.follow_up.has_event_at(units, times)
        known = own.until(np.where(ended, own.time, np.maximum(times, own.entry)))
        for group in hazard_blocks(structure, subjects, known, nodes.time_points):
            at_risk = known.take(group)
            since_zero = replace(at_risk, entry=np.zeros(len(group)))
            terms = (
                *terminal_terms(structure, subjects[group], since_zero, nodes),
                *recurrent_terms(structure, subjects[group], at_risk, nodes),
            )
            yield group, [term.at(self.theta) for term in terms]


def _likely_survivors(survival: Integrand, zeros: Floats) -> Floats:
    """A start for the modes. It is exact where the cumulative hazard is H exp(g'u), since the mode
    is then −g W(H |g|²) / |g|², with Lambert's W."""
    with np.errstate(all="ignore"):
        local = survival.local(zeros.T)
        x = np.sum(local.gradient**2, axis=0) / -local.value
        start = local.gradient * wrightomega(np.log(x)) / x
    # A known event spoils that form.
    events = [term.at_events.any(axis=1) for term in survival.terms if isinstance(term, Exposure)]
    return np.asarray(np.where(np.isfinite(start) & ~np.any(events, axis=0), start, 0.0).T)
