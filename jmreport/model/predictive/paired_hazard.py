"""A cumulative hazard under many pairs (θ, b) at once, with none of a likelihood's derivatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.terms.exposure import rates
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.stacks import stack_times


@dataclass(frozen=True)
class PairedHazard:
    """Beside its baseline, the log hazard (3) in docs/algorithm.md is linear in γ, α, αβ and αb.
    So one product with the design serves every pair."""

    data: Hazard

    def cumulative(self, thetas: Floats, effects: Floats) -> Floats:
        """(units, pairs), from θ of (pairs or 1, parameters) and b of (units, effects, pairs)."""
        cause, (fixed, random) = self.data.cause, self._design
        shared, own = [np.ones((1, len(thetas))), thetas[:, cause.gamma].T], [effects[:, :0]]
        for link, alpha in zip(cause.links, thetas[:, cause.alpha].T, strict=True):
            shared += [alpha[None], alpha * link.owner.coefficients(thetas).T]
            own.append(alpha * effects[:, link.owner.effects])
        logs = random @ np.concatenate(own, axis=1)
        logs += stack_times(fixed, np.concatenate(shared)) + self._baselines(thetas[:, cause.omega])
        if cause.frailty is not None:
            logs += effects[:, cause.frailty.effects]
        return np.asarray((self.data.time_weights[:, None] @ rates(logs))[:, 0])

    @cached_property
    def _design(self) -> tuple[Floats, Floats]:
        """(units, time nodes, ·): the columns of (1, γ, each α and its αβ), and those of the αb."""
        data, none = self.data, np.empty((*self.data.times.shape, 0))
        fixed = [data.columns.offset[:, :, None], data.columns.covariates]
        for rows in data.associations:
            fixed += [rows.offset[:, :, None], rows.fixed]

        def at_nodes(parts: list[Floats]) -> Floats:
            each = [np.broadcast_to(part, (*data.times.shape, part.shape[2])) for part in parts]
            return np.concatenate(each, axis=2)[:, : data.time_weights.shape[1]].copy()

        return at_nodes(fixed), at_nodes([none, *(rows.random for rows in data.associations)])

    def _baselines(self, omegas: Floats) -> Floats:
        """(units, time nodes, pairs)"""
        baseline, (features, strata, place) = self.data.cause.baseline, self._clocks
        each = [baseline.log_hazard(features, strata, omega).value for omega in omegas]
        return np.stack(each, axis=2)[place]

    @cached_property
    def _clocks(self) -> tuple[Floats, Ints, Ints]:
        """The features and strata of the few distinct baselines, and each unit's among them."""
        clock, strata = self.data.clock[:, : self.data.time_weights.shape[1]], self.data.strata
        _, first, place = np.unique(
            np.column_stack([clock, strata]), axis=0, return_index=True, return_inverse=True
        )
        return self.data.cause.baseline.features(clock[first]), strata[first], place
