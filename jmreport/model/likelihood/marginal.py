"""The joint model's likelihood, with the random effects integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.likelihood.blocks import Block, make_blocks
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.likelihood.following import Following
from jmreport.model.likelihood.integrand import NEAR_MODE
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.likelihood.louis import Louis
from jmreport.model.likelihood.pilots import adapt
from jmreport.model.likelihood.terms.base import Built, Derivatives
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.nodes import Posterior


def survival_to_entry(data: Dataset) -> Dataset:
    """The same units, of which nothing is known but that they were event-free at entry."""
    assert data.follow_up is not None
    return replace(data.without_measurements(), follow_up=FollowUp.event_free(data.follow_up.entry))


def _derivatives(
    louis: Louis, terms: list[Derivatives], posterior: Posterior, order: int, weights: Floats | None
) -> tuple[Floats, Floats | None]:
    """The scores, and at order 2 the information. A product rule has sub-grids, which save more
    than following the posterior would."""
    if posterior.nodes.grid.scattered and terms:
        following = Following(louis, terms, posterior)
        return following.scores, following.information(weights) if order > 1 else None
    scores = louis.scores(terms, posterior)
    return scores, louis.information(terms, posterior, scores, weights) if order > 1 else None


@dataclass(frozen=True)
class JointLikelihood:
    """Each subject's integral, divided by its chance of surviving to entry:
    (7) in docs/algorithm.md."""

    structure: Structure
    data: Dataset
    quadrature: Quadrature
    last_step: float = NEAR_MODE
    built: Built | None = None

    def __len__(self) -> int:
        return len(self.data)

    def evaluate(
        self,
        theta: Floats,
        order: int,
        weights: Floats | None = None,
        near: Evaluation | None = None,
    ) -> Evaluation:
        n, size = len(self), len(theta)
        covariance = self.structure.covariance
        modes = np.zeros((2, n, covariance.size)) if near is None else near.modes.copy()
        log_likelihoods, scores = np.zeros(n), np.zeros((n, size * (order > 0)))
        by_subject = (n,) * (weights is None)
        information = np.zeros((*by_subject, size, size) if order > 1 else 0)
        factor = covariance.factor(theta)
        louis = Louis(covariance, factor, size) if order else None
        is_summed = weights is not None and self._sums_without_units
        is_lean = order > 1 and not is_summed and weights is not None and self._has_lean_terms
        for block, grid, side in self._blocks(2 if order > 1 and not is_summed else 1, is_lean):
            units, sign = block.units, 1 - 2 * side
            integrand = block.at(theta, factor)
            at_mode = integrand.place(modes[side, units], self.last_step)
            placement, nodes = adapt(block, integrand, grid, at_mode)
            modes[side, units] = at_mode.modes
            log_integrals, posterior, expansions = integrand.integrate(placement, nodes, order)
            log_likelihoods[units] += sign * log_integrals
            if louis is None:
                continue
            derivatives = [each.derivatives for each in expansions if each.derivatives]
            own = None if weights is None else weights[units]
            score, found = _derivatives(louis, derivatives, posterior, order, own)
            scores[units] += sign * score
            if found is not None and weights is None:
                information[units] += sign * found
            elif found is not None:
                information += sign * found[0]
        return Evaluation(log_likelihoods, scores, information, modes)

    @cached_property
    def _sums_without_units(self) -> bool:
        """The summed information needs no matrix for each unit, and so no small blocks."""
        each = (endpoint.source.measurement.sums_hessian for endpoint in self.structure.endpoints)
        return not (self.structure.hazards or self.quadrature.grid.scattered) and all(each)

    @cached_property
    def _has_lean_terms(self) -> bool:
        """Scattered rules and events in intervals form a matrix for each unit in any case."""
        follow_up = self.data.follow_up
        return not (self.quadrature.grid.scattered or (follow_up and follow_up.in_interval.any()))

    def _blocks(self, order: int, summed: bool) -> list[tuple[Block, Grid, int]]:
        """Those for the information are smaller, as it needs every score at every node."""
        if (order, summed) not in self._kept:
            self._kept[order, summed] = list(self._cut(order, summed))
        return self._kept[order, summed]

    @cached_property
    def _kept(self) -> dict[tuple[int, bool], list[tuple[Block, Grid, int]]]:
        return {}

    def _cut(self, order: int, summed: bool) -> Iterator[tuple[Block, Grid, int]]:
        """The blocks, each with its grid and its side: 0 for the numerator and 1 for the
        denominator."""
        structure, data, follow_up = self.structure, self.data, self.data.follow_up
        sides = [(data, np.arange(len(data)))]
        if structure.linked and follow_up is not None and follow_up.entry.any():
            sides.append((survival_to_entry(data), np.flatnonzero(follow_up.entry)))
        for side, (whole, members) in enumerate(sides):
            for chosen, quadrature in self.quadrature.by_grid(data.subjects[members]):
                units = members[chosen]
                part = whole if len(units) == len(whole) else whole.take(units)
                built = self.built if part is data else None
                for block in make_blocks(structure, part, quadrature, order, summed, built):
                    yield replace(block, units=units[block.units]), quadrature.grid, side
