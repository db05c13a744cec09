"""A joint model's parts, and the parameter vector that they share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp, Measurements
from jmreport.model.design import Cause, Endpoint
from jmreport.model.parameters.covariance import Covariance
from jmreport.model.parameters.frailty import EffectOwner, Frailty
from jmreport.model.parameters.naming import Parameter
from jmreport.model.parameters.scaled_cause import ScaledCause, links_of
from jmreport.model.parameters.scaled_endpoint import Positions, ScaledEndpoint, indices


@dataclass(frozen=True)
class Structure:
    """The endpoints, the covariance of their random effects and the hazards.

    θ holds each endpoint's β and ancillary parameters, then the entries of L, then each hazard's
    baseline parameters, γ and α.
    """

    endpoints: tuple[ScaledEndpoint, ...]
    covariance: Covariance
    causes: tuple[ScaledCause, ...]
    """The terminal events, which compete."""
    n_parameters: int
    recurrent: tuple[ScaledCause, ...] = ()

    @staticmethod
    def of(
        endpoints: tuple[Endpoint, ...],
        causes: tuple[Cause, ...],
        data: Dataset,
        correlated: bool,
        recurrent: tuple[Cause, ...] = (),
    ) -> Structure:
        # The least normal effects come first: a product rule then visits them on a small sub-grid.
        order = sorted(
            range(len(endpoints)),
            key=lambda j: (endpoints[j].measurement.is_normal, -endpoints[j].family.n_levels),
        )
        places, effect_places = Positions(), Positions()
        effects = {j: effect_places.take(len(endpoints[j].trajectory.random_names)) for j in order}
        scaled = tuple(
            ScaledEndpoint.of(endpoint, data.measurements[j], data.subjects, places, effects[j])
            for j, endpoint in enumerate(endpoints)
        )
        frailties = tuple(Frailty(cause.name, effect_places.take(1)) for cause in recurrent)
        owners: tuple[EffectOwner, ...] = (*scaled, *frailties)
        covariance, count = Covariance.of(owners, correlated, places), len(causes)
        each = zip((*causes, *recurrent), (None,) * count + frailties, strict=True)
        hazards = tuple(
            ScaledCause.of(cause, index, owners, data, places, frailty)
            for index, (cause, frailty) in enumerate(each)
        )
        return Structure(scaled, covariance, hazards[:count], places.used, hazards[count:])

    def applied_to(
        self,
        endpoints: tuple[Endpoint, ...],
        causes: tuple[Cause, ...],
        recurrent: tuple[Cause, ...] = (),
    ) -> Structure:
        """The same parameters and scaling, on the designs of other subjects."""
        pairs = zip(self.endpoints, endpoints, strict=True)
        scaled = tuple(replace(old, source=new) for old, new in pairs)
        moved = replace(self, endpoints=scaled)
        return moved._with_hazards(
            replace(old, source=new, links=links_of(new.associations, moved.owners))
            for old, new in zip(self.hazards, (*causes, *recurrent), strict=True)
        )

    def _with_hazards(self, hazards: Iterable[ScaledCause]) -> Structure:
        every, count = tuple(hazards), len(self.causes)
        return replace(self, causes=every[:count], recurrent=every[count:])

    @property
    def hazards(self) -> tuple[ScaledCause, ...]:
        """Of every event, in the order of their indices."""
        return *self.causes, *self.recurrent

    @cached_property
    def owners(self) -> tuple[EffectOwner, ...]:
        """All that can have random effects, in the reported order."""
        return *self.endpoints, *(cause.frailty for cause in self.recurrent if cause.frailty)

    def watched(self, at_risk: FollowUp) -> tuple[ScaledCause, ...]:
        """The recurrent events of which this follow-up says something."""
        return tuple(cause for cause in self.recurrent if cause.index in at_risk.recurrences)

    @property
    def n_effects(self) -> int:
        return self.covariance.size

    @cached_property
    def linked(self) -> bool:
        """Whether any hazard has an association."""
        return any(cause.links for cause in self.hazards)

    @property
    def events_inform(self) -> bool:
        """Whether an event history says anything of the random effects."""
        return self.linked or bool(self.recurrent)

    @property
    def association_places(self) -> Ints:
        return indices(slice(0, 0), *(cause.alpha for cause in self.hazards))

    @property
    def unlinked(self) -> Structure:
        """The same θ without the associations, whose entries then have no effect."""
        return self._with_hazards(cause.unlinked for cause in self.hazards)

    def pieces(self, subjects: Ints, at_risk: FollowUp) -> Ints:
        """For each unit, how many stretches of smooth hazard its events have in all."""
        pieces = np.zeros(len(subjects), np.intp)
        for cause in self.hazards:
            pieces += cause.pieces(subjects, at_risk)
        return pieces

    @property
    def survival_directions(self) -> Floats:
        """(parameters, hazard parameters): the axes of θ on which the measurements' own law does
        not depend. Those are the hazards', and the frailties' rows of L."""
        parts = [part for c in self.hazards for part in (c.omega, c.gamma, c.alpha)]
        of_frailties = indices(self.covariance.places)[self.covariance.rows >= self._first_frailty]
        return np.eye(self.n_parameters)[:, np.append(of_frailties, indices(slice(0, 0), *parts))]

    @property
    def _first_frailty(self) -> int:
        """Its place in b, and among the reported SDs."""
        return self.n_effects - len(self.recurrent)

    def coefficient_axes(self, size: int) -> Bools:
        """Which of θ's `size` entries are coefficients of a predictor, a spread or a hazard."""
        found = np.zeros(size, bool)
        for endpoint in self.endpoints:
            found[endpoint.beta] = True
            found[endpoint.ancillary] = [own.effect for own in endpoint.family.parameters]
        for cause in self.hazards:
            found[cause.gamma] = True
        return found

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """In the reported order: the endpoints, the random effects, and the hazards."""
        shared = (*self.covariance.sds, *self.covariance.correlations.values())
        measured = [each for endpoint in self.endpoints for each in endpoint.parameters]
        return (*measured, *shared, *(each for cause in self.hazards for each in cause.parameters))

    @property
    def survival_names(self) -> list[str]:
        """The reported parameters that move along `survival_directions`."""
        first, covariance = self._first_frailty, self.covariance
        shared = [each for pair, each in covariance.correlations.items() if max(pair) >= first]
        own = [each for cause in self.hazards for each in cause.parameters]
        return [each.name for each in (*covariance.sds[first:], *shared, *own)]

    @property
    def coefficient_names(self) -> list[str]:
        """The parameters whose zero means no effect."""
        effects = ("coefficient", "association")
        return [each.name for each in self.parameters if each.role in effects or each.of_spread]

    def reported(self, theta: NDArray[Any]) -> dict[str, NDArray[Any]]:
        values: dict[str, NDArray[Any]] = {}
        for endpoint in self.endpoints:
            values |= endpoint.reported(theta)
        values |= self.covariance.reported(theta)
        for cause in self.hazards:
            values |= cause.reported(theta)
        return values

    def start(self, data: Dataset) -> Floats:
        """Starting values: least squares for β, uncorrelated effects and constant hazards."""
        theta = np.zeros(self.n_parameters)
        spread = np.ones(self.n_effects)
        for endpoint, values in zip(self.endpoints, data.measurements, strict=True):
            theta[endpoint.beta] = endpoint.first_beta
            theta[endpoint.ancillary] = endpoint.family_of(data, values).start(values.y)[1]
            spread[endpoint.effects][1:] = 0.5
            if endpoint.family.additive:
                fitted = endpoint.predictor(theta, data, values)
                residuals = endpoint.family.without_outliers(values.y - fitted)
                within, between = _split_spread(values, residuals)
                has_effects = endpoint.effects.stop > endpoint.effects.start
                sigma = within if has_effects else np.hypot(within, between)
                theta[endpoint.ancillary.start] = np.log(sigma)
                theta[endpoint.ancillary] = endpoint.source.measurement.start(
                    endpoint.family, theta[endpoint.ancillary], values, residuals
                )
                spread[endpoint.effects] *= between / endpoint.unit
        theta[self.covariance.places][self.covariance.on_diagonal] = np.log(spread)
        for cause in self.hazards:
            theta[cause.omega] = cause.start(data)
        return theta

    def restrict(self, responses: Sequence[Floats], theta: Floats) -> tuple[Floats, Floats]:
        """A start near theta, and the directions (columns) that can be estimated from these values
        of each endpoint."""
        start, directions = theta.copy(), np.eye(len(theta))
        for endpoint, y in zip(self.endpoints, responses, strict=True):
            ancillary = endpoint.ancillary
            start[ancillary], allowed = endpoint.family.restrict(y, theta[ancillary])
            directions[ancillary, ancillary] = 0
            directions[ancillary, ancillary.start : ancillary.start + allowed.shape[1]] = allowed
        return start, directions[:, directions.any(axis=0)]


def _split_spread(values: Measurements, residuals: Floats) -> tuple[float, float]:
    """Rough SDs within and between subjects, neither near zero."""
    total = float(np.mean(residuals**2))
    steps = np.diff(residuals)[np.diff(values.unit) == 0]
    within = float(np.mean(steps**2)) / 2 if len(steps) else total / 2
    within = min(max(within, 1e-8 * total), 0.8 * total)
    return within**0.5, (total - within) ** 0.5
