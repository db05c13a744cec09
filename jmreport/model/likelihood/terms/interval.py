"""The factor of an event that is known only to lie in (after, time]: (37) in docs/algorithm.md.

It is the chance, for a unit that is event-free at `after`, that the first event is of the cause
found and comes by `time`. Each time node stands for a cell with the causes' cumulative hazards dH,
whose sum is D. The event falls in a cell with the chance exp(−Σ earlier D) (1 − exp(−D)) dH / D.
With one cause these add up to 1 − exp(−Σ D), however large the hazard is.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.likelihood.terms.base import (
    BoundTerm,
    Curvature,
    Derivatives,
    Expansion,
    LocalExpansion,
)
from jmreport.model.likelihood.terms.exposure import rates
from jmreport.model.likelihood.terms.hazard import BoundHazard, Hazard
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.nodes import Nodes, Posterior
from jmreport.model.quadrature.rules import time_nodes
from jmreport.model.stacks import flattened, products, transposed

# Below this, the derivatives of ψ cancel to rounding error, and their series take over.
SMALL_HAZARD = 1e-3
LEAST_CHANCE = 1e-300


def _psi_slope(total: Floats) -> Floats:
    """ψ′, where ψ(D) = log((1 − exp(−D)) / D)."""
    safe = np.maximum(total, SMALL_HAZARD)
    exact = np.exp(-safe) / -np.expm1(-safe) - 1 / safe
    return np.where(total < SMALL_HAZARD, total / 12 - 0.5, exact)


def _psi_bend(total: Floats) -> Floats:
    """ψ″"""
    safe = np.maximum(total, SMALL_HAZARD)
    return cast(Floats, 1 / safe**2 - np.exp(-safe) / np.expm1(-safe) ** 2)


@dataclass(frozen=True)
class Cells:
    """Where in its interval each unit's event fell, at each value of b."""

    increments: Floats
    """dH: (causes, units, times, values of b). It is zero for a unit without an interval."""
    found: Floats
    """(causes, units): one for the cause of an event within an interval."""

    @cached_property
    def totals(self) -> Floats:
        return np.asarray(self.increments.sum(axis=0))

    @cached_property
    def _chances(self) -> Floats:
        totals = np.maximum(self.totals, LEAST_CHANCE)
        own = np.einsum("cn,cntk->ntk", self.found, self.increments)
        # Summed without the cell itself, since a huge D would wipe out the earlier ones.
        earlier = np.zeros_like(totals)
        np.cumsum(totals[:, :-1], axis=1, out=earlier[:, 1:])
        return cast(Floats, np.exp(-earlier) * (-np.expm1(-totals) / totals) * own)

    @cached_property
    def _chance(self) -> Floats:
        return cast(Floats, np.maximum(self._chances.sum(axis=1), LEAST_CHANCE))

    @property
    def log_chance(self) -> Floats:
        """(units, values of b)"""
        return np.asarray(np.log(self._chance) * self.found.sum(axis=0)[:, None])

    @cached_property
    def shares(self) -> Floats:
        """(units, times, values of b): the chance of each cell, given the interval and cause."""
        return np.asarray(self._chances / self._chance[:, None])

    @cached_property
    def expected(self) -> Floats:
        """dH times the mean share of each cell that passed before the event."""
        later = np.zeros_like(self.shares)
        np.cumsum(self.shares[:, :0:-1], axis=1, out=later[:, -2::-1])
        return np.asarray((later - self.shares * _psi_slope(self.totals)) * self.increments)

    @cached_property
    def residuals(self) -> Floats:
        """dM, the events less the expected ones, which is the derivative by each log hazard."""
        return np.asarray(self.found[:, :, None, None] * self.shares - self.expected)


@dataclass(frozen=True)
class Interval:
    """Every terminal event's hazard on the same nodes within each unit's interval."""

    hazards: tuple[Hazard, ...]
    found: Floats

    @staticmethod
    def of(
        structure: Structure,
        subjects: Ints,
        at_risk: FollowUp,
        points: int,
        anchor: Floats,
        *cuts: Floats,
    ) -> Interval:
        """`cuts` are further (units, times) at which a cell must end."""
        causes, span = structure.causes, FollowUp.event_free(at_risk.time, at_risk.last_free)
        breaks = np.sort(np.hstack([*(cause.breaks(subjects, span) for cause in causes), *cuts]))
        power = max(cause.node_power(anchor) for cause in causes)
        nodes = *time_nodes(span.entry, span.time, breaks, points, power), breaks[:, :0]
        hazards = (Hazard.on_nodes(c, structure.n_effects, subjects, *nodes) for c in causes)
        found = np.equal.outer(np.arange(len(causes)), at_risk.cause) & at_risk.in_interval
        return Interval(tuple(hazards), found.astype(float))

    def at(self, theta: Floats) -> BoundInterval:
        return BoundInterval([hazard.at(theta) for hazard in self.hazards], self.found)


class IntervalExposure(BoundTerm):
    """The log hazards are `loadings` @ (1, b), with `loadings` as (causes, units, times, ·)."""

    def __init__(self, loadings: Floats, time_weights: Floats, found: Floats) -> None:
        self.loadings, self.time_weights, self.found = loadings, time_weights, found

    @property
    def n_times(self) -> int:
        return int(self.time_weights.shape[1]) * len(self.found)

    def take(self, units: Ints) -> IntervalExposure:
        parts = self.loadings[:, units], self.time_weights[units], self.found[:, units]
        return IntervalExposure(*parts)

    def cells(self, values: Floats) -> Cells:
        """At `values` of (1, b), with shape (units, ·, values)."""
        return Cells(rates(self.loadings @ values) * self.time_weights[:, :, None], self.found)

    def add_local(self, values: Floats, total: LocalExpansion) -> None:
        """The precision is that under hazards which are constant within the interval. Unlike the
        exact one it is never negative, and it only places the nodes."""
        cells, columns = self.cells(values.T[:, :, None]), self.loadings[..., 1:]
        total.value += cells.log_chance[:, 0]
        total.gradient += np.einsum("cnt,cnti->in", cells.residuals[..., 0], columns)
        slopes, whole = cells.increments * columns, cells.totals[..., 0].sum(axis=1)
        gradient = slopes.sum(axis=(0, 2)).T
        total.precision -= _psi_slope(whole) * np.einsum("cnti,cntj->ijn", slopes, columns)
        total.precision -= _psi_bend(whole) * gradient[:, None] * gradient

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        return Expansion(self.cells(nodes.values).log_chance)


class BoundInterval(IntervalExposure):
    """With the derivatives in θ."""

    def __init__(self, hazards: list[BoundHazard], found: Floats) -> None:
        loadings = np.array([hazard.loadings for hazard in hazards])
        super().__init__(loadings, hazards[0].time_weights, found)
        self.hazards, self.n_effects = hazards, loadings.shape[3] - 1
        self.parameters = np.unique(np.concatenate([h.data.parameters for h in hazards]))
        self.places = [np.searchsorted(self.parameters, h.data.parameters) for h in hazards]

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        cells = self.cells(nodes.values)
        log_chance = cells.log_chance
        derivatives = Derivatives(
            self.parameters,
            slice(0, self.n_effects),
            lambda posterior: self._means(cells, posterior),
            lambda posterior: self._curvature(cells, posterior),
        )
        return Expansion(log_chance, derivatives)

    def _means(self, cells: Cells, posterior: Posterior) -> tuple[Floats, Floats]:
        nodes, units = posterior.nodes, len(posterior.weights)
        means = cells.residuals @ transposed(nodes.u * posterior.weights[:, None])
        scores = np.zeros((units, len(self.parameters)))
        by_effects = np.zeros((units, self.n_effects, 1 + self.n_effects))
        for hazard, places, residuals in zip(self.hazards, self.places, means, strict=True):
            score, own = hazard.chain(residuals, nodes.u_to_b)
            scores[:, places] += score
            by_effects += own
        return scores, by_effects

    def _slopes(self, nodes: Nodes) -> Floats:
        """∂r/∂(θ, b) of each log hazard r: (causes, units, nodes, times, parameters + effects)."""
        causes, units, times, _ = self.loadings.shape
        size = len(self.parameters)
        slopes = np.zeros((causes, units, nodes.values.shape[2], times, size + self.n_effects))
        slopes[..., size:] = self.loadings[:, :, None, :, 1:]
        for own, hazard, places in zip(slopes, self.hazards, self.places, strict=True):
            own[..., places] = hazard.slopes[:, None]
            data = hazard.data
            for rows, (alpha, _, effects) in zip(data.associations, data.places, strict=True):
                own[..., places[alpha]] += transposed(rows.random @ nodes.values[:, effects])
        return slopes

    def _curvature(self, cells: Cells, posterior: Posterior) -> Curvature:
        """The log factor is log Σ exp(φ) over the cells, so its second derivative is the mean of
        those of φ, plus the variance of their first ones."""
        size, u, weights = len(self.parameters), posterior.nodes.u, posterior.weights
        slopes, shares = self._slopes(posterior.nodes), transposed(cells.shares)[..., None]
        totals = transposed(cells.totals)[..., None]
        rises = np.einsum("cntk,cnktv->nktv", cells.increments, slopes)
        firsts = np.einsum("cn,cnktv->nktv", self.found, slopes) + _psi_slope(totals) * rises
        firsts[:, :, 1:] -= np.cumsum(rises[:, :, :-1], axis=2)
        gradients = np.sum(shares * firsts, axis=2)
        firsts -= gradients[:, :, None]
        hessians = transposed(shares * firsts) @ firsts
        hessians += transposed(shares * _psi_bend(totals) * rises) @ rises
        for own, expected in zip(slopes, cells.expected, strict=True):
            hessians -= transposed(transposed(expected)[..., None] * own) @ own
        self._add_second_derivatives(hessians, cells.residuals)
        weighted = transposed(flattened(hessians) * weights[:, :, None])
        weighted = weighted.reshape(len(weights), *hessians.shape[2:], -1)
        in_b = weighted[:, size:, size:].reshape(len(weights), -1, weights.shape[1])
        return Curvature(
            transposed(gradients[:, :, :size]),
            transposed(gradients[:, :, size:]),
            weighted[:, :size, :size].sum(axis=3),
            weighted[:, :size, size:] @ transposed(u)[:, None],
            (transposed(in_b), transposed(products(u))),
        )

    def _add_second_derivatives(self, hessians: Floats, residuals: Floats) -> None:
        """Add Σ dM ∂²r: that of the baseline, and those of each α with its β and its effects."""
        for hazard, places, own in zip(self.hazards, self.places, residuals, strict=True):
            data, own = hazard.data, transposed(own)
            for (i, j), second in hazard.baseline.second.items():
                total = np.vecdot(own, second[:, None])
                for a, b in {(i, j), (j, i)}:
                    hessians[:, :, places[a], places[b]] += total
            linked = zip(data.scaled_columns, data.associations, data.places, strict=True)
            for fixed, rows, (alpha, betas, effects) in linked:
                in_b = len(self.parameters) - 1 + np.arange(effects.start, effects.stop)
                others = np.append(places[betas], in_b)
                totals = own @ np.concatenate([fixed, rows.random], axis=2)
                hessians[:, :, places[alpha], others] += totals
                hessians[:, :, others, places[alpha]] += totals
