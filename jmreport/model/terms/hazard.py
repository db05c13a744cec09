"""One cause's factor: the hazard at the event, if it is this cause's, times survival."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.design import Rows
from jmreport.model.rules import time_nodes
from jmreport.model.scaled_cause import ScaledCause
from jmreport.model.scaling import indices
from jmreport.model.terms.base import (
    Curvature,
    Derivatives,
    Expansion,
    Local,
    Nodes,
    Posterior,
    after_one,
    outer,
    products,
    stack_times,
    through,
    transposed,
)


@dataclass(frozen=True)
class Hazard:
    """Arrays are (units, times, ...): the time nodes, then the end of follow-up."""

    cause: ScaledCause
    n_effects: int
    features: Floats
    """The baseline's, of the times."""
    strata: Ints
    time_weights: Floats
    """For the time nodes alone."""
    event: Floats
    covariates: Floats
    offset: Floats
    associations: tuple[Rows, ...]

    @staticmethod
    def of(
        cause: ScaledCause,
        n_effects: int,
        subjects: Ints,
        at_risk: FollowUp,
        points: int,
        anchor: Floats,
    ) -> "Hazard":
        power = cause.baseline.node_power(anchor[cause.own])
        breaks = cause.breaks(subjects)
        nodes, weights = time_nodes(at_risk.entry, at_risk.time, breaks, points, power)
        # A covariate first seen at the very time of the event has had no time to act.
        times = np.column_stack([nodes, np.nextafter(at_risk.time, 0)])
        times[times <= 0] = cause.baseline.time_scale  # such nodes have no weight
        associations = []
        for association in cause.associations:
            rows = association.rows(np.repeat(subjects, times.shape[1]), times.ravel())
            associations.append(
                Rows(
                    rows.fixed.reshape(*times.shape, rows.fixed.shape[1]),
                    rows.random.reshape(*times.shape, rows.random.shape[1]),
                    rows.offset.reshape(times.shape),
                )
            )
        return Hazard(
            cause,
            n_effects,
            cause.baseline.features(times),
            cause.strata[subjects],
            weights,
            (at_risk.cause == cause.index).astype(float),
            cause.covariates[subjects],
            cause.source.offset[subjects],
            tuple(associations),
        )

    @cached_property
    def parameters(self) -> Ints:
        cause = self.cause
        betas = np.unique(indices(slice(0, 0), *(a.endpoint.beta for a in cause.associations)))
        return np.concatenate([indices(cause.own, cause.gamma, cause.alpha), betas])

    @cached_property
    def places(self) -> list[tuple[int, slice, slice]]:
        """Each association's α and β among `parameters`, and its effects in (1, b)."""
        own, alpha = self.cause.own, self.cause.alpha
        places = []
        for k, association in enumerate(self.cause.associations):
            beta = association.endpoint.beta
            first = alpha.stop - own.start
            first += int(np.sum(self.parameters[first:] < beta.start))
            betas = slice(first, first + beta.stop - beta.start)
            places.append(
                (alpha.start - own.start + k, betas, after_one(association.endpoint.effects))
            )
        return places

    def at(self, theta: Floats) -> "BoundHazard":
        return BoundHazard(self, theta)


class BoundHazard:
    """At each time the log hazard is `loadings` @ (1, b)."""

    def __init__(self, data: Hazard, theta: Floats) -> None:
        cause = data.cause
        self.data, self.alpha = data, theta[cause.alpha]
        self.baseline = cause.baseline.log_hazard(data.features, data.strata, theta[cause.own])
        level = self.baseline.value + (data.offset + data.covariates @ theta[cause.gamma])[:, None]
        self.loadings = np.zeros((*level.shape, data.n_effects + 1))
        self.fixed_parts = []
        for k, (association, rows) in enumerate(
            zip(cause.associations, data.associations, strict=True)
        ):
            fixed = (
                rows.offset
                + stack_times(rows.fixed, theta[association.endpoint.beta, None])[:, :, 0]
            )
            self.fixed_parts.append(fixed)
            level += self.alpha[k] * fixed
            self.loadings[:, :, data.places[k][2]] += self.alpha[k] * rows.random
        self.loadings[:, :, 0] = level
        self.at_event = self.loadings[:, -1:] * data.event[:, None, None]

    def rates(self, values: Floats) -> Floats:
        """The hazard at the time nodes, for `values` of (1, b) with shape (units, ·, nodes)."""
        log_rates = self.loadings[:, :-1] @ values
        # Far enough to leave no posterior weight, near enough that 0 * rate stays 0.
        if not log_rates.max(initial=0) < 300:
            np.minimum(log_rates, 300.0, out=log_rates)
        return np.asarray(np.exp(log_rates, out=log_rates))

    def cumulative(self, rates: Floats) -> Floats:
        return (self.data.time_weights[:, None, :] @ rates)[:, 0]

    def add_local(self, effects: Floats, total: Local) -> None:
        values = np.ones((len(effects), effects.shape[1] + 1, 1))
        values[:, 1:, 0] = effects
        pieces = self.rates(values)[:, :, 0] * self.data.time_weights
        columns = self._columns
        sums = (columns * pieces[:, None, :]) @ transposed(columns)
        total.value += (self.at_event @ values)[:, 0, 0] - sums[:, 0, 0]
        total.gradient += self.at_event[:, 0, 1:] - sums[:, 0, 1:]
        total.precision += sums[:, 1:, 1:]

    @cached_property
    def _columns(self) -> Floats:
        """A one, then the log hazard's slopes in b: (units, 1 + effects, time nodes)."""
        columns = transposed(self.loadings[:, :-1]).copy()
        columns[:, 0] = 1
        return columns

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        rates = self.rates(nodes.values)
        derivatives = Derivatives(
            self.data.parameters,
            slice(0, self.data.n_effects),
            lambda posterior: self._means(self._mean_residuals(rates, posterior), nodes.lift),
            lambda posterior: self._curvature(rates, posterior),
        )
        return Expansion((self.at_event @ nodes.values)[:, 0] - self.cumulative(rates), derivatives)

    @cached_property
    def _slopes(self) -> Floats:
        """The log hazard's derivatives at b = 0: (units, times, parameters)."""
        data, own = self.data, len(self.baseline.first)
        slopes = np.zeros((*self.baseline.value.shape, len(data.parameters)))
        slopes[:, :, :own] = np.moveaxis(self.baseline.first, 0, -1)
        slopes[:, :, own : own + data.covariates.shape[1]] = data.covariates[:, None, :]
        for k, (alpha, betas, _) in enumerate(data.places):
            slopes[:, :, alpha] = self.fixed_parts[k]
            slopes[:, :, betas] += self.alpha[k] * data.associations[k].fixed
        return slopes

    def _mean_residuals(self, rates: Floats, posterior: Posterior) -> Floats:
        """The mean of (events less expected events) times (1, u), at each time."""
        data = self.data
        expected = (rates @ posterior.weighted) * -data.time_weights[:, :, None]
        return np.concatenate([expected, posterior.moments[:, :1] * data.event[:, None, None]], 1)

    def _means(self, residuals: Floats, lift: Floats) -> tuple[Floats, Floats]:
        score = (np.ascontiguousarray(residuals[:, None, :, 0]) @ self._slopes)[:, 0]
        for rows, (alpha, _, effects) in zip(self.data.associations, self.data.places, strict=True):
            along_b = stack_times(residuals, lift[effects].T)
            score[:, alpha] += np.einsum("nti,nti->n", rows.random, along_b)
        return score, (transposed(self.loadings) @ residuals)[:, 1:, 1:]

    def _totals(self, slopes: Floats, rates: Floats) -> Floats:
        """At each node: the slopes at the event, less their integral against the hazard."""
        at_event = slopes[:, -1] * self.data.event[:, None]
        weighted = transposed(slopes[:, :-1] * self.data.time_weights[:, :, None])
        return np.asarray(at_event[:, :, None] - weighted @ rates)

    def _node_scores(self, rates: Floats, nodes: Nodes) -> Floats:
        scores = self._totals(self._slopes, rates)
        for rows, (alpha, _, effects) in zip(self.data.associations, self.data.places, strict=True):
            totals = self._totals(rows.random, rates)
            scores[:, alpha] += np.einsum("nik,nik->nk", totals, nodes.values[:, effects])
        return scores

    def _curvature(self, rates: Floats, posterior: Posterior) -> Curvature:
        data, slopes, loadings = self.data, self._slopes[:, :-1], self.loadings[:, :-1, 1:]
        residuals = self._mean_residuals(rates, posterior)
        hessian = transposed(slopes * residuals[:, :-1, :1]) @ slopes
        for (i, j), second in self.baseline.second.items():
            part = np.einsum("nt,nt->n", second, residuals[:, :, 0])
            hessian[:, i, j] += part
            hessian[:, j, i] = hessian[:, i, j]
        size, pairs = data.n_effects + 1, products(posterior.nodes.white)
        squares = (rates * posterior.weights[:, None, :]) @ transposed(pairs)
        squares = (squares * data.time_weights[:, :, None]).reshape(len(rates), -1, size, size)
        crossed = through(transposed(slopes), loadings, residuals[:, :-1, 1:])
        lift = posterior.nodes.lift
        linked = list(zip(data.associations, data.places, strict=True))
        for rows, (alpha, betas, effects) in linked:
            random = stack_times(rows.random[:, :-1], lift[effects])
            along_b = np.einsum("nti,nti->nt", random, residuals[:, :-1])
            row = (along_b[:, None, :] @ slopes)[:, 0]
            row[:, betas] += np.einsum("nt,ntp->np", residuals[:, :, 0], rows.fixed)
            hessian[:, alpha] += row
            hessian[:, :, alpha] += row
            partial = (random[:, :, None] @ squares)[:, :, 0]
            in_b = stack_times(partial, lift.T)
            for other, (other_alpha, _, other_effects) in linked:
                both = np.einsum("ntj,ntj->n", in_b[:, :, other_effects], other.random[:, :-1])
                hessian[:, alpha, other_alpha] -= both
            crossed[:, alpha] -= transposed(loadings) @ partial[:, :, 1:]
            own = slice(effects.start - 1, effects.stop - 1)
            crossed[:, alpha, own] += transposed(rows.random) @ residuals[:, :, 1:]
        return Curvature(
            self._node_scores(rates, posterior.nodes),
            self._totals(self.loadings[:, :, 1:], rates),
            hessian,
            crossed,
            -outer(loadings, loadings),
            squares[:, :, 1:, 1:],
        )
