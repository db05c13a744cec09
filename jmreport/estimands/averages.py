"""Means over the subjects and their random effects, under one treatment, with their derivatives.

A *jet* is a number followed, on the last axis, by its derivatives: by θ, and then by the count of
each pattern of covariates. Sums and differences of jets are jets.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from jmreport.estimands.counts import Counting, steepness
from jmreport.estimands.effect_nodes import effect_nodes
from jmreport.estimands.event_curves import (
    POINTS_A_CELL,
    Curve,
    EventCurves,
    Stretch,
    hazard_masses,
)
from jmreport.estimands.levels import HazardLevels
from jmreport.estimands.responses import Response
from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.louis import Louis
from jmreport.model.likelihood.terms.exposure import Exposure
from jmreport.model.likelihood.terms.hazard import BoundHazard
from jmreport.model.parameters.structure import Structure

ROWS_AT_ONCE, NUMBERS_AT_ONCE = 20_000, 100_000
Quantity = Callable[[EventCurves], Curve]


def quotient(above: Floats, below: Floats) -> Floats:
    """Of two jets."""
    with np.errstate(all="ignore"):
        value = above[..., :1] / below[..., :1]
        slopes = (above[..., 1:] - value * below[..., 1:]) / below[..., :1]
    return np.concatenate([value, slopes], axis=-1)


def origin_of(structure: Structure) -> float:
    """The time from which any terminal event selects the subjects."""
    return min((cause.origin for cause in structure.causes), default=0.0)


@dataclass(frozen=True)
class Population:
    """One subject for each pattern of covariates, with the number who share it."""

    structure: Structure
    subjects: Ints
    counts: Floats
    cells: int
    """Of the time axis."""
    anchor: Floats

    @property
    def origin(self) -> float:
        return origin_of(self.structure)

    def size(self, theta: Floats) -> Floats:
        """The number of subjects, as a jet."""
        return np.concatenate([[self.counts.sum()], 0 * theta, np.ones(len(self.counts))])

    def event_sums(self, theta: Floats, times: Floats, *quantities: Quantity) -> Floats:
        """(quantities, times) jets: each summed over subjects, and averaged over b."""
        sums = _Sums(self, theta, (len(quantities), len(times)))
        for part in self._parts(len(times)):
            stretch, hazards = self._hazards(theta, part, times)
            nodes, weights = effect_nodes(sums.loadings(hazards))
            levels = HazardLevels.of(hazards)
            own: Sequence[Exposure] = [levels.exposure] if levels else hazards
            found = [
                [curves.means(quantity(curves), nodes, weights) for quantity in quantities]
                for _, curves in _in_cache(stretch, own, sums.u_to_b @ nodes, times)
            ]
            for k, pieces in enumerate(zip(*found, strict=True)):
                values, slopes = map(np.concatenate, zip(*pieces, strict=True))
                if levels:
                    values, slopes = (
                        np.tensordot(levels.to_subjects, each, 1) for each in (values, slopes)
                    )
                sums.add_curve(k, part, values, slopes)
            sums.chain(hazards)
        return sums.jets()

    def count_sum(self, theta: Floats, event: int, time: float) -> Floats:
        """A jet: a recurrent event's occurrences by `time`, and before any terminal event."""
        structure, sums = self.structure, _Sums(self, theta, (1, 1))
        cause = structure.hazards[event]
        strata = cause.strata[self.subjects] * cause.source.on_gap_time
        parts = (own[strata[own] == s] for own in self._parts(1) for s in np.unique(strata[own]))
        for part in parts:
            subjects, start = self.subjects[part], np.full(len(part), self.origin)
            counting = Counting.of(
                structure, cause, subjects, start, time, self.cells, theta, self.anchor
            )
            hazards = [hazard.at(theta) for hazard in counting.stretch.hazards]
            own = sums.loadings(hazards[-1:]) * steepness(cause, self.anchor)
            nodes, weights = effect_nodes(np.vstack([sums.loadings(hazards[:-1]), own]))
            for some, masses in _masses(hazards, sums.u_to_b @ nodes):
                counts = self.counts[part[some], None]
                found = counting.counted(some, masses, counts * weights)
                sums.values[0, 0, part[some]] = found.values @ weights
                slopes = found.by_log_hazard @ (nodes * weights).T * counts[..., None]
                sums.by_log_hazard[0].append(slopes[:, None])
                sums.by_theta[0, 0, cause.omega] += found.by_baseline
            sums.chain(hazards)
        return np.asarray(sums.jets()[0, 0])

    def mean_sums(
        self, theta: Floats, endpoint: int, time: float, per_trial: bool, surviving: bool
    ) -> Floats:
        """(categories) jets: the mean at `time`, times survival to then if `surviving`."""
        scaled = self.structure.endpoints[endpoint]
        categories, ancillary = max(scaled.family.n_levels - 1, 1), theta[scaled.ancillary]
        sums, times = _Sums(self, theta, (categories, 1)), np.array([time])
        for part in self._parts(categories):
            response = Response.of(scaled, self.subjects[part], time, per_trial)
            loadings = response.loadings(sums.factor)
            if surviving:
                stretch, hazards = self._hazards(theta, part, times)
                loadings = np.vstack([loadings, sums.loadings(hazards)])
            nodes, weights = effect_nodes(loadings)
            eta = response.predictor(theta, sums.u_to_b @ nodes)
            means, survival = response.means(eta, ancillary), np.ones((len(part), 1, len(weights)))
            if surviving:
                for some, curves in _in_cache(stretch, hazards, sums.u_to_b @ nodes, times):
                    survival[some] = curves.survival().values
                    for k, both in enumerate((means[some] * survival[some]).swapaxes(0, 1)):
                        curve = Curve(both[:, None], both[:, None])
                        sums.add_curve(k, part[some], *curves.means(curve, nodes, weights))
                sums.chain(hazards)
            else:
                sums.values[:, 0, part] = (means @ weights).T
            slopes = (response.slopes(eta, ancillary) * survival) @ (nodes * weights).T
            sums.add_response(response, slopes * self.counts[part, None, None])
        return sums.jets()[:, 0]

    def _parts(self, outputs: int) -> list[Ints]:
        nodes = POINTS_A_CELL * (self.cells + outputs)
        count = -(-len(self.subjects) * nodes * outputs // (4 * ROWS_AT_ONCE))
        return np.array_split(np.arange(len(self.subjects)), min(count, len(self.subjects)))

    def _hazards(
        self, theta: Floats, part: Ints, times: Floats
    ) -> tuple[Stretch, list[BoundHazard]]:
        start = np.full(len(part), self.origin)
        stretch = Stretch.of(
            self.structure, self.subjects[part], start, times, self.cells, self.anchor
        )
        return stretch, [hazard.at(theta) for hazard in stretch.hazards]


def _in_cache(
    stretch: Stretch, hazards: Sequence[Exposure], effects: Floats, times: Floats
) -> Iterator[tuple[Ints, EventCurves]]:
    for some, masses in _masses(hazards, effects):
        yield some, EventCurves(stretch.start[some], stretch.nodes[some], masses, times)


def _masses(hazards: Sequence[Exposure], effects: Floats) -> Iterator[tuple[Ints, Floats]]:
    """A few subjects at a time, since every time node meets every node of the effects."""
    units, nodes = hazards[0].time_weights.shape
    count = -(-units * nodes * effects.shape[1] * len(hazards) // NUMBERS_AT_ONCE)
    for some in np.array_split(np.arange(units), min(count, units)):
        yield some, hazard_masses([hazard.take(some) for hazard in hazards], effects)


class _Sums:
    """Gathers jets of this shape, from derivatives by log hazards and by a predictor."""

    def __init__(self, population: Population, theta: Floats, shape: tuple[int, int]) -> None:
        self.counts, self.covariance = population.counts, population.structure.covariance
        self.factor = self.covariance.factor(theta)
        self.u_to_b = block_diag(np.ones((1, 1)), self.factor)
        self.values = np.zeros((*shape, len(self.counts)))
        self.by_theta = np.zeros((*shape, len(theta)))
        self.by_factor = np.zeros((*shape, *self.factor.shape))
        self.by_log_hazard: list[list[Floats]] = [[] for _ in range(shape[0])]

    def loadings(self, hazards: list[BoundHazard]) -> Floats:
        size = len(self.u_to_b)
        rows = np.vstack([np.empty((0, size)), *(h.loadings.reshape(-1, size) for h in hazards)])
        return np.asarray(rows[:, 1:] @ self.factor)

    def add_curve(self, k: int, part: Ints, values: Floats, slopes: Floats) -> None:
        """As `EventCurves.means` gives them."""
        self.values[k][:, part] = values.T
        self.by_log_hazard[k].append(np.moveaxis(slopes, 0, 2) * self.counts[part, None, None])

    def chain(self, hazards: list[BoundHazard]) -> None:
        """From the log hazards of the curves added since the last call, to θ."""
        for k, pieces in enumerate(self.by_log_hazard):
            for hazard, by_time in zip(hazards, np.concatenate(pieces, axis=2), strict=True):
                for t, slopes in enumerate(by_time):
                    by_theta, by_factor = hazard.chain(slopes, self.u_to_b)
                    self.by_theta[k, t, hazard.data.parameters] += by_theta.sum(axis=0)
                    self.by_factor[k, t] += by_factor.sum(axis=0)[:, 1:]
            pieces.clear()

    def add_response(self, response: Response, slopes: Floats) -> None:
        """`slopes` is (predictor and ancillaries, subjects, categories, 1 + effects)."""
        endpoint, rows = response.endpoint, response.rows
        self.by_theta[:, 0, endpoint.beta] += slopes[0, :, :, 0].T @ rows.fixed
        self.by_theta[:, 0, endpoint.ancillary] += slopes[1:, :, :, 0].sum(axis=1).T
        by_factor = np.einsum("nb,ncu->cbu", rows.random, slopes[0, :, :, 1:])
        self.by_factor[:, 0, endpoint.effects] += by_factor

    def jets(self) -> Floats:
        covariance, by_theta = self.covariance, self.by_theta.copy()
        steps = Louis(covariance, self.factor, by_theta.shape[-1]).steps
        by_entry = self.by_factor[:, :, covariance.rows, covariance.columns]
        by_theta[:, :, covariance.places] = by_entry * steps
        totals = self.values @ self.counts
        return np.concatenate([totals[..., None], by_theta, self.values], axis=-1)
