"""One cause's factor: the hazard at the event, if it is this cause's, times survival."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.design import Rows
from jmreport.model.likelihood.terms.base import Curvature, Derivatives, Expansion, after_one
from jmreport.model.likelihood.terms.exposure import Exposure, NegativeHazardIncrements
from jmreport.model.parameters.scaled_cause import ScaledCause
from jmreport.model.parameters.scaled_endpoint import indices
from jmreport.model.quadrature.nodes import Nodes, Posterior
from jmreport.model.quadrature.rules import time_nodes
from jmreport.model.stacks import flattened, outer, stack_times, through, transposed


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
        breaks = cause.breaks(subjects, at_risk)
        nodes, weights = time_nodes(at_risk.entry, at_risk.time, breaks, points, power)
        # A covariate first seen at the very time of the event has had no time to act.
        times = np.column_stack([nodes, np.nextafter(at_risk.time, 0)])
        times[times <= 0] = cause.baseline.time_scale  # such nodes have no weight
        return Hazard(
            cause,
            n_effects,
            cause.baseline.features(times),
            cause.strata[subjects],
            weights,
            (at_risk.cause == cause.index).astype(float),
            cause.covariates[subjects],
            cause.source.offset[subjects],
            tuple(link.rows(subjects, times) for link in cause.associations),
        )

    @cached_property
    def parameters(self) -> Ints:
        cause = self.cause
        betas = np.unique(indices(slice(0, 0), *(a.endpoint.beta for a in cause.associations)))
        return np.concatenate([indices(cause.own, cause.gamma, cause.alpha), betas])

    @cached_property
    def scaled_columns(self) -> list[Floats]:
        """Each association's derivatives by the optimizer's β."""
        pairs = zip(self.associations, self.cause.associations, strict=True)
        return [stack_times(rows.fixed, link.endpoint.fixed_map) for rows, link in pairs]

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


class BoundHazard(Exposure):
    def __init__(self, data: Hazard, theta: Floats) -> None:
        cause = data.cause
        self.data, self.alpha = data, theta[cause.alpha]
        self.baseline = cause.baseline.log_hazard(data.features, data.strata, theta[cause.own])
        level = self.baseline.value + (data.offset + data.covariates @ theta[cause.gamma])[:, None]
        self.every = np.zeros((*level.shape, data.n_effects + 1))
        self.fixed_parts = []
        for k, (association, rows) in enumerate(
            zip(cause.associations, data.associations, strict=True)
        ):
            beta = association.endpoint.coefficients(theta)
            fixed = rows.offset + stack_times(rows.fixed, beta[:, None])[:, :, 0]
            self.fixed_parts.append(fixed)
            level += self.alpha[k] * fixed
            # A column at a time, or NumPy's inner loop would run over one or two numbers.
            for own, column in enumerate(indices(data.places[k][2])):
                self.every[:, :, column] += self.alpha[k] * rows.random[:, :, own]
        self.every[:, :, 0] = level
        self.at_end = self.every[:, -1]
        super().__init__(self.every[:, :-1], data.time_weights)

    def add_quadratic(self, form: Floats) -> None:
        at_event = self.at_end.T * self.data.event
        form[0] -= at_event
        form[:, 0] -= at_event

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        losses = self.losses(nodes)
        derivatives = Derivatives(
            self.data.parameters,
            slice(0, self.data.n_effects),
            lambda posterior: self._means(self._mean_residuals(losses, posterior), nodes.lift),
            lambda posterior: self._curvature(losses, posterior),
        )
        return Expansion(losses.total, derivatives)

    @cached_property
    def _slopes(self) -> Floats:
        """The log hazard's derivatives at b = 0: (units, times, parameters)."""
        data, own = self.data, len(self.baseline.first)
        slopes = np.zeros((*self.baseline.value.shape, len(data.parameters)))
        slopes[:, :, :own] = np.moveaxis(self.baseline.first, 0, -1)
        slopes[:, :, own : own + data.covariates.shape[1]] = data.covariates[:, None, :]
        for k, (alpha, betas, _) in enumerate(data.places):
            slopes[:, :, alpha] = self.fixed_parts[k]
            slopes[:, :, betas] += self.alpha[k] * data.scaled_columns[k]
        return slopes

    def _mean_residuals(self, losses: NegativeHazardIncrements, posterior: Posterior) -> Floats:
        """The mean of (events less expected events) times (1, u), at each time."""
        at_event = posterior.moments[:, :1] * self.data.event[:, None, None]
        return np.concatenate([losses.moments(posterior), at_event], axis=1)

    def _means(self, residuals: Floats, lift: Floats) -> tuple[Floats, Floats]:
        score = (np.ascontiguousarray(residuals[:, None, :, 0]) @ self._slopes)[:, 0]
        for rows, (alpha, _, effects) in zip(self.data.associations, self.data.places, strict=True):
            along_b = stack_times(residuals, lift[effects].T)
            score[:, alpha] += np.einsum("nti,nti->n", rows.random, along_b)
        return score, (transposed(self.every) @ residuals)[:, 1:, 1:]

    def _totals(self, slopes: Floats, losses: Floats) -> Floats:
        """At each node: the slopes at the event, less their integral against the hazard."""
        at_event = slopes[:, -1] * self.data.event[:, None]
        totals = transposed(slopes[:, :-1]) @ losses
        totals += at_event[:, :, None]
        return totals

    def _node_scores(self, losses: Floats, nodes: Nodes) -> Floats:
        scores = self._totals(self._slopes, losses)
        for rows, (alpha, _, effects) in zip(self.data.associations, self.data.places, strict=True):
            totals = self._totals(rows.random, losses)
            scores[:, alpha] += np.einsum("nik,nik->nk", totals, nodes.values[:, effects])
        return scores

    def _curvature(self, losses: NegativeHazardIncrements, posterior: Posterior) -> Curvature:
        data, slopes, loadings = self.data, self._slopes[:, :-1], self.loadings[:, :, 1:]
        residuals, each = self._mean_residuals(losses, posterior), losses.each
        hessian = transposed(slopes * residuals[:, :-1, :1]) @ slopes
        for (i, j), second in self.baseline.second.items():
            part = np.einsum("nt,nt->n", second, residuals[:, :, 0])
            hessian[:, i, j] += part
            hessian[:, j, i] = hessian[:, i, j]
        squares = -posterior.nodes.second_moments(each * posterior.weights[:, None, :])
        crossed = through(transposed(slopes), loadings, residuals[:, :-1, 1:])
        lift = posterior.nodes.lift
        linked = list(zip(data.associations, data.places, strict=True))
        for fixed, (rows, (alpha, betas, effects)) in zip(data.scaled_columns, linked, strict=True):
            random = stack_times(rows.random[:, :-1], lift[effects])
            along_b = np.einsum("nti,nti->nt", random, residuals[:, :-1])
            row = (along_b[:, None, :] @ slopes)[:, 0]
            row[:, betas] += np.einsum("nt,ntp->np", residuals[:, :, 0], fixed)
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
            self._node_scores(each, posterior.nodes),
            self._totals(self.every[:, :, 1:], each),
            hessian,
            crossed,
            -transposed(flattened(outer(loadings, loadings))) @ flattened(squares[:, :, 1:, 1:]),
        )
