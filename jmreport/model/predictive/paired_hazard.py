"""A hazard under many θ at once, with none of a likelihood's derivatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.terms.exposure import rates
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.parameters.scaled_endpoint import indices
from jmreport.model.stacks import stack_times

VALUES_AT_ONCE = 500_000


@dataclass(frozen=True)
class PairedHazard:
    """Beside its baseline, the log hazard (3) in docs/algorithm.md is linear in γ, α, αβ and αb.
    So one product with the design serves every θ. `thetas` is (draws, parameters)."""

    data: Hazard

    def cumulative(self, thetas: Floats, effects: Floats) -> Floats:
        """(units, draws), at b of (units, effects, draws). One θ may stand for all."""
        (random, effect), weights = self._random, self.data.time_weights
        if (count := min(len(thetas), weights.size * len(thetas) // VALUES_AT_ONCE)) > 1:
            parts = np.array_split(np.arange(len(thetas)), count)
            return np.hstack([self.cumulative(thetas[k], effects[:, :, k]) for k in parts])
        nodes = np.s_[:, : weights.shape[1]]
        logs = random[nodes] @ (effects[:, effect] * self._multipliers(thetas))
        logs += self._levels(thetas)[nodes]
        return np.asarray((weights[:, None] @ rates(logs))[:, 0])

    def loadings(self, thetas: Floats, z_to_b: Floats) -> Floats:
        """The log hazard as a linear function of (1, z): (draws, 1 + effects, times, units). The
        map from that to (1, b) is (draws, 1 + effects, 1 + effects, units)."""
        random, effect = self._random
        scaled = z_to_b[:, 1 + effect] * self._multipliers(thetas).T[:, :, None, None]
        found = np.einsum("itn,dijn->djtn", random.T.copy(), scaled)
        found[:, 0] += self._levels(thetas).T
        return np.asarray(found)

    def _levels(self, thetas: Floats) -> Floats:
        """The log hazard at b = 0: (units, times, draws)."""
        cause, (features, strata, place) = self.data.cause, self._clocks
        rows = [np.ones((1, len(thetas))), thetas[:, cause.gamma].T]
        for link, alpha in zip(cause.links, thetas[:, cause.alpha].T, strict=True):
            rows += [alpha[None], alpha * link.owner.coefficients(thetas).T]
        each = [cause.baseline.log_hazard(features, strata, own[cause.omega]) for own in thetas]
        baselines = np.stack([found.value for found in each], axis=2)
        return np.asarray(stack_times(self._fixed, np.concatenate(rows)) + baselines[place])

    def _multipliers(self, thetas: Floats) -> Floats:
        """Of the random columns: (columns, draws)."""
        cause = self.data.cause
        widths = np.array([rows.random.shape[2] for rows in self.data.associations], np.intp)
        frailty = np.ones((int(cause.frailty is not None), len(thetas)))
        return np.vstack([np.repeat(thetas[:, cause.alpha].T, widths, axis=0), frailty])

    @cached_property
    def _fixed(self) -> Floats:
        """The columns of (1, γ, each α with its αβ): (units, times, columns)."""
        parts = [self.data.columns.offset[:, :, None], self.data.columns.covariates]
        for rows in self.data.associations:
            parts += [rows.offset[:, :, None], rows.fixed]
        return self._joined(parts)

    @cached_property
    def _random(self) -> tuple[Floats, Ints]:
        """The columns of each αb and of the event's own frailty, with the effect of each."""
        cause, parts = self.data.cause, [rows.random for rows in self.data.associations]
        effects = [link.owner.effects for link in cause.links]
        if cause.frailty is not None:
            parts, effects = [*parts, np.ones((1, 1, 1))], [*effects, cause.frailty.effects]
        return self._joined([np.empty((1, 1, 0)), *parts]), indices(slice(0, 0), *effects)

    def _joined(self, parts: list[Floats]) -> Floats:
        shape = self.data.times.shape
        return np.concatenate([np.broadcast_to(p, (*shape, p.shape[2])) for p in parts], axis=2)

    @cached_property
    def _clocks(self) -> tuple[Floats, Ints, Ints]:
        """The features and strata of the few distinct baselines, and each unit's among them."""
        clock, strata = self.data.clock, self.data.strata
        _, first, place = np.unique(
            np.column_stack([clock, strata]), axis=0, return_index=True, return_inverse=True
        )
        return self.data.cause.baseline.features(clock[first]), strata[first], place
