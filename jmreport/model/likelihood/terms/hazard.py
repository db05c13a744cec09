"""One event's factor of the likelihood, and its derivatives:
(5), (12) and (38) in docs/algorithm.md.

With r(t) the log hazard, the log of the factor is Σ r(t) over the unit's occurrences, less ∫ e^r dt
over its time at risk. Both are sums over time points, so each derivative is a sum over those points
of (events − expected events) times a derivative of r.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats, Ints, side_by_side
from jmreport.model.dataset import FollowUp
from jmreport.model.design import HazardColumns, Rows
from jmreport.model.hazards.clocks import JUST_BEFORE, Gaps
from jmreport.model.likelihood.terms.base import Curvature, Derivatives, Expansion, after_one
from jmreport.model.likelihood.terms.exposure import Exposure, NegativeHazardIncrements
from jmreport.model.parameters.scaled_cause import ScaledCause
from jmreport.model.parameters.scaled_endpoint import indices
from jmreport.model.quadrature.nodes import Nodes, Posterior
from jmreport.model.quadrature.rules import time_nodes
from jmreport.model.stacks import (
    flattened,
    outer,
    stack_times,
    through,
    total,
    total_product,
    transposed,
)


@dataclass(frozen=True)
class Hazard:
    """One cause's term for a block of units, holding all that does not depend on θ.

    Arrays are (units, times, ...). The times are the nodes of the integral, then one slot for each
    occurrence. A slot that is not used holds the end of follow-up.
    """

    cause: ScaledCause
    n_effects: int
    times: Floats
    clock: Floats
    """The times as the baseline counts them."""
    features: Floats
    """What the baseline needs of the clock."""
    strata: Ints
    time_weights: Floats
    """(units, nodes)"""
    events: Floats
    """(units, slots): one for an occurrence, and else zero."""
    columns: HazardColumns
    associations: tuple[Rows, ...]

    @staticmethod
    def of(
        cause: ScaledCause,
        n_effects: int,
        subjects: Ints,
        at_risk: FollowUp,
        points: int,
        anchor: Floats,
    ) -> Hazard:
        power, seen = cause.node_power(anchor), at_risk.occurrences(cause.index)
        events = side_by_side(seen.unit, np.ones(len(seen.unit)), np.zeros(len(subjects)))
        slots, clock = side_by_side(seen.unit, seen.exact_times, at_risk.time), None
        if cause.source.on_gap_time:
            nodes, weights, clock = _on_gap_time(cause, subjects, at_risk, points, power)
        else:
            breaks = cause.breaks(subjects, at_risk)
            nodes, weights = time_nodes(at_risk.entry, at_risk.time, breaks, points, power)
        # A covariate first seen at the very time of the event has had no time to act.
        times = np.column_stack([nodes, np.nextafter(slots, 0)])
        return Hazard.on_nodes(cause, n_effects, subjects, times, weights, events, clock)

    @staticmethod
    def on_nodes(
        cause: ScaledCause,
        n_effects: int,
        subjects: Ints,
        times: Floats,
        weights: Floats,
        events: Floats,
        clock: Floats | None = None,
    ) -> Hazard:
        """`clock` is the baseline's time at each of `times`, where that is another."""
        times = np.where(times > 0, times, cause.baseline.time_scale)  # such nodes have no weight
        clock = times if clock is None else np.where(clock > 0, clock, cause.baseline.time_scale)
        columns = cause.columns(subjects, times)
        centres = cause.link_centres[0] + stack_times(columns.covariates, cause.link_centres[1:])
        links = tuple(
            link.rows(subjects, times, columns.modifiers[..., k], centres[..., k])
            for k, link in enumerate(cause.links)
        )
        baseline = clock, cause.baseline.features(clock), cause.strata[subjects]
        return Hazard(cause, n_effects, times, *baseline, weights, events, columns, links)

    @cached_property
    def parameters(self) -> Ints:
        """The places in θ of the baseline's parameters, γ, α and the linked endpoints' β."""
        cause = self.cause
        betas = np.unique(indices(slice(0, 0), *(a.owner.beta for a in cause.links)))
        return np.concatenate([indices(cause.omega, cause.gamma, cause.alpha), betas])

    @cached_property
    def scaled_columns(self) -> list[Floats]:
        """Each association's derivatives by the optimizer's β."""
        pairs = zip(self.associations, self.cause.links, strict=True)
        return [stack_times(rows.fixed, link.owner.fixed_map) for rows, link in pairs]

    @cached_property
    def places(self) -> list[tuple[int, slice, slice]]:
        """Each association's α and β among `parameters`, and its effects in (1, b)."""
        omega, alpha = self.cause.omega, self.cause.alpha
        places = []
        for k, association in enumerate(self.cause.links):
            beta = association.owner.beta
            first = alpha.stop - omega.start
            first += int(np.sum(self.parameters[first:] < beta.start))
            betas = slice(first, first + beta.stop - beta.start)
            places.append(
                (alpha.start - omega.start + k, betas, after_one(association.owner.effects))
            )
        return places

    def at(self, theta: Floats) -> BoundHazard:
        return BoundHazard(self, theta)


def _on_gap_time(
    cause: ScaledCause, subjects: Ints, at_risk: FollowUp, points: int, power: float
) -> tuple[Floats, Floats, Floats]:
    """Each unit's nodes and weights, and the time since the last occurrence at nodes and slots."""
    gaps = Gaps.of(at_risk, cause.index)
    waits, origin = gaps.waits, gaps.origin[:, None]
    calendar = FollowUp.event_free(gaps.origin + waits.time, gaps.origin + waits.entry)
    shared = np.tile(cause.baseline.breaks, (len(origin), 1))
    breaks = np.sort(np.hstack([shared, cause.breaks(subjects[gaps.unit], calendar) - origin]))
    clock, weights = time_nodes(waits.entry, waits.time, breaks, points, power)
    used, zeros = weights > 0, np.zeros(len(subjects))
    owner = gaps.unit[used.nonzero()[0]]
    nodes, weights, clock = (
        side_by_side(owner, each[used], zeros) for each in (origin + clock, weights, clock)
    )
    ended = ~waits.censored
    last = waits.time[~ended]
    slots = side_by_side(gaps.unit[ended], waits.time[ended], last)
    return nodes, weights, np.column_stack([clock, slots * JUST_BEFORE])


class BoundHazard(Exposure):
    """One cause's term at given parameters.

    The log hazard is `log_hazard` @ (1, b), where `log_hazard` is (units, times, 1 + effects).
    """

    def __init__(self, data: Hazard, theta: Floats) -> None:
        cause, columns, count = data.cause, data.columns, data.time_weights.shape[1]
        self.data, self.alpha = data, theta[cause.alpha]
        self.at_nodes, self.at_slots = np.s_[:, :count], np.s_[:, count:]
        self.baseline = cause.baseline.log_hazard(data.features, data.strata, theta[cause.omega])
        steady = stack_times(columns.covariates, theta[cause.gamma, None])[:, :, 0]
        level = self.baseline.value + (columns.offset + steady)
        self.log_hazard = np.zeros((*level.shape, data.n_effects + 1))
        self.fixed_parts = []
        for k, (link, rows) in enumerate(zip(cause.links, data.associations, strict=True)):
            beta = link.owner.coefficients(theta)
            fixed = rows.offset + stack_times(rows.fixed, beta[:, None])[:, :, 0]
            self.fixed_parts.append(fixed)
            level += self.alpha[k] * fixed
            # A column at a time, or NumPy's inner loop would run over one or two numbers.
            for effect, column in enumerate(indices(data.places[k][2])):
                self.log_hazard[:, :, column] += self.alpha[k] * rows.random[:, :, effect]
        self.log_hazard[:, :, 0] = level
        if cause.frailty is not None:
            self.log_hazard[:, :, after_one(cause.frailty.effects)] += 1
        at_events = self._at_events(self.log_hazard)
        super().__init__(self.log_hazard[self.at_nodes], data.time_weights, at_events)

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        increments = self.increments(nodes)
        derivatives = Derivatives(
            self.data.parameters,
            slice(0, self.data.n_effects),
            lambda posterior: self._means(increments, posterior),
            lambda posterior: self._curvature(increments, posterior),
        )
        return Expansion(increments.total, derivatives)

    def _at_events(self, values: Floats) -> Floats:
        """(units, times, ·) summed over each unit's occurrences."""
        return np.asarray(np.einsum("nti,nt->ni", values[self.at_slots], self.data.events))

    @cached_property
    def slopes(self) -> Floats:
        """∂r/∂θ at b = 0: (units, times, parameters). That by α gains z(t)'b at any other b."""
        data, first, covariates = self.data, len(self.baseline.first), self.data.columns.covariates
        slopes = np.zeros((*self.baseline.value.shape, len(data.parameters)))
        slopes[:, :, :first] = np.moveaxis(self.baseline.first, 0, -1)
        slopes[:, :, first : first + covariates.shape[2]] = covariates
        for k, (alpha, betas, _) in enumerate(data.places):
            slopes[:, :, alpha] = self.fixed_parts[k]
            slopes[:, :, betas] += self.alpha[k] * data.scaled_columns[k]
        return slopes

    def _mean_residuals(self, increments: NegativeHazardIncrements, posterior: Posterior) -> Floats:
        """E[dM (1, u)], (units, times, 1 + effects), where dM is events less expected events."""
        at_events = posterior.moments[:, :1] * self.data.events[:, :, None]
        return np.concatenate([increments.moments(posterior), at_events], axis=1)

    def _means(
        self, increments: NegativeHazardIncrements, posterior: Posterior
    ) -> tuple[Floats, Floats]:
        return self.chain(self._mean_residuals(increments, posterior), posterior.nodes.u_to_b)

    def chain(self, residuals: Floats, u_to_b: Floats) -> tuple[Floats, Floats]:
        """E[Σ dM ∂r/∂θ], and E[Σ dM (∂r/∂b) (1, u)'], from `residuals` E[dM (1, u)].

        That is the gradient of anything whose derivative by the log hazard at each time is dM.
        """
        score = (np.ascontiguousarray(residuals[:, None, :, 0]) @ self.slopes)[:, 0]
        for rows, (alpha, _, effects) in zip(self.data.associations, self.data.places, strict=True):
            along_b = stack_times(residuals, u_to_b[effects].T)
            score[:, alpha] += np.einsum("nti,nti->n", rows.random, along_b)
        return score, (transposed(self.log_hazard) @ residuals)[:, 1:]

    def _totals(self, columns: Floats, increments: Floats) -> Floats:
        """Σ dM · columns at each node of b: from (units, times, ·) to (units, ·, nodes)."""
        totals = transposed(columns[self.at_nodes]) @ increments
        totals += self._at_events(columns)[:, :, None]
        return cast(Floats, totals)

    def _node_scores(self, increments: Floats, nodes: Nodes) -> Floats:
        """Σ dM ∂r/∂θ at each node of b: (units, parameters, nodes)."""
        scores = self._totals(self.slopes, increments)
        for rows, (alpha, _, effects) in zip(self.data.associations, self.data.places, strict=True):
            totals = self._totals(rows.random, increments)
            scores[:, alpha] += np.einsum("nik,nik->nk", totals, nodes.values[:, effects])
        return scores

    def _curvature(self, increments: NegativeHazardIncrements, posterior: Posterior) -> Curvature:
        """The second derivative by any two of θ and b is Σ dM ∂²r − Σ dH ∂r ∂r', where dH is
        the expected events at a time node."""
        data, nodes, u_to_b = self.data, self.at_nodes, posterior.nodes.u_to_b
        slopes, loadings = self.slopes[nodes], self.loadings[:, :, 1:]
        residuals, each = self._mean_residuals(increments, posterior), increments.each
        by_alpha: dict[int, Floats] = {}
        # E[dH (1, u)(1, u)'] at each time node.
        squares = -posterior.nodes.second_moments(each * posterior.weights[:, None, :])
        crossed = through(transposed(slopes), loadings, residuals[nodes])
        linked = list(zip(data.associations, data.places, strict=True))
        for fixed, (rows, (alpha, betas, effects)) in zip(data.scaled_columns, linked, strict=True):
            # α's slope has a part z'b. Against the slopes at b = 0, and ∂²r/∂α∂β = x:
            random = stack_times(rows.random[nodes], u_to_b[effects])
            along_b = np.einsum("nti,nti->nt", random, residuals[nodes])
            row = (along_b[:, None, :] @ slopes)[:, 0]
            row[:, betas] += np.einsum("nt,ntp->np", residuals[:, :, 0], fixed)
            by_alpha[alpha] = row
            # Against that part of each α:
            partial = (random[:, :, None] @ squares)[:, :, 0]
            in_b = stack_times(partial, u_to_b.T)
            for other, (other_alpha, _, other_effects) in linked:
                both = np.einsum("ntj,ntj->n", in_b[:, :, other_effects], other.random[nodes])
                row[:, other_alpha] -= both / 2
            # Against ∂r/∂b, and ∂²r/∂α∂b = z:
            crossed[:, alpha] -= transposed(loadings) @ partial
            mine = slice(effects.start - 1, effects.stop - 1)
            crossed[:, alpha, mine] += transposed(rows.random) @ residuals

        def hessian(weights: Floats | None) -> Floats:
            # −dH ∂r ∂r' with the slopes at b = 0, and dM ∂²r of the baseline.
            found = total_product(slopes * residuals[nodes][:, :, :1], slopes, weights)
            for (i, j), second in self.baseline.second.items():
                found[:, i, j] += total(np.einsum("nt,nt->n", second, residuals[:, :, 0]), weights)
                found[:, j, i] = found[:, i, j]
            for alpha, row in by_alpha.items():
                found[:, alpha] += (half := total(row, weights))
                found[:, :, alpha] += half
            return found

        return Curvature(
            self._node_scores(each, posterior.nodes),
            self._totals(self.log_hazard[:, :, 1:], each),
            hessian,
            crossed,
            (flattened(outer(-loadings, loadings)), flattened(squares)),
        )
