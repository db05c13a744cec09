"""The joint model's likelihood, with the random effects integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.likelihood.blocks import Block, make_blocks
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.likelihood.integrand import NEAR_MODE, Integrand, Placement
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.likelihood.louis import Louis
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.spherical import SHELLS, spherical_grid
from jmreport.model.stacks import transposed


def survival_to_entry(data: Dataset) -> Dataset:
    """The same units, of which nothing is known but that they were event-free at entry."""
    assert data.follow_up is not None
    return replace(data.without_measurements(), follow_up=FollowUp.event_free(data.follow_up.entry))


def adapt(block: Block, integrand: Integrand, grid: Grid, placement: Placement) -> Placement:
    """The placement that suits this grid, given the placement at the mode."""
    if not grid.scattered:
        return placement
    # Scattered points are thin in the tails, so they go to the posterior's mean and covariance,
    # from a pilot at the mode. A share of the mode's curvature keeps that covariance invertible.
    at_mode = placement.factors @ transposed(placement.factors)
    pilot = spherical_grid(placement.modes.shape[1], min(SHELLS))
    moments = integrand.integrate(_oriented(placement, block.subjects), pilot, 0)[1].moments
    covariances = moments[:, 1:, 1:] - moments[:, 1:, :1] * moments[:, :1, 1:]
    placement = Placement.of(moments[:, 0, 1:], 0.9 * covariances + 0.1 * at_mode)
    return _oriented(placement, block.subjects)


def _oriented(placement: Placement, subjects: Ints) -> Placement:
    """Give each subject its own order and signs of the axes.

    A scattered rule's errors then differ between subjects, and do not add up.
    """
    axes = np.arange(placement.modes.shape[1], dtype=np.uint64)
    keys = _mix(_mix(subjects.astype(np.uint64))[:, None] + axes)[:, None, :]
    signs = 1.0 - 2.0 * (keys & np.uint64(1))
    turned = np.take_along_axis(placement.factors, np.argsort(keys, axis=2), axis=2)
    return replace(placement, factors=signs * turned)


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scatter 64-bit words by multiplying with odd constants and folding the high bits down."""
    for constant in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        words = (words + np.uint64(1)) * np.uint64(constant)
        words = words ^ (words >> np.uint64(32))
    return words


@dataclass(frozen=True)
class JointLikelihood:
    """Each subject's integral, divided by its chance of surviving to entry:
    (7) in docs/algorithm.md."""

    structure: Structure
    data: Dataset
    quadrature: Quadrature
    last_step: float = NEAR_MODE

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
        covariance, grid = self.structure.covariance, self.quadrature.grid
        modes = np.zeros((2, n, covariance.size)) if near is None else near.modes.copy()
        log_likelihoods, scores = np.zeros(n), np.zeros((n, size * (order > 0)))
        by_subject = (n,) * (weights is None)
        information = np.zeros((*by_subject, size, size) if order > 1 else 0)
        factor = covariance.factor(theta)
        louis = Louis(covariance, factor, size) if order else None
        is_summed = weights is not None and self._sums_without_units
        for block, side in self._small_blocks if order > 1 and not is_summed else self._blocks:
            units, sign = block.units, 1 - 2 * side
            integrand = block.at(theta, factor)
            at_mode = integrand.place(modes[side, units], self.last_step)
            placement = adapt(block, integrand, grid, at_mode)
            modes[side, units] = at_mode.modes
            log_integrals, posterior, expansions = integrand.integrate(placement, grid, order)
            log_likelihoods[units] += sign * log_integrals
            if louis is None:
                continue
            derivatives = [each.derivatives for each in expansions if each.derivatives]
            score = louis.scores(derivatives, posterior)
            scores[units] += sign * score
            if order == 1:
                continue
            if weights is None:
                information[units] += sign * louis.information(derivatives, posterior, score, None)
            else:
                summed = louis.information(derivatives, posterior, score, weights[units])
                information += sign * summed[0]
        return Evaluation(log_likelihoods, scores, information, modes)

    @cached_property
    def _sums_without_units(self) -> bool:
        """The summed information needs no matrix for each unit, and so no small blocks."""
        each = (endpoint.source.measurement.sums_hessian for endpoint in self.structure.endpoints)
        return not self.structure.hazards and all(each)

    @cached_property
    def _blocks(self) -> list[tuple[Block, int]]:
        return list(self._cut(1))

    @cached_property
    def _small_blocks(self) -> list[tuple[Block, int]]:
        """Blocks for the information, which needs every parameter's score at every node."""
        return list(self._cut(2))

    def _cut(self, order: int) -> Iterator[tuple[Block, int]]:
        """The blocks, each with its side: 0 for the numerator and 1 for the denominator."""
        structure, data, quadrature = self.structure, self.data, self.quadrature
        yield from ((block, 0) for block in make_blocks(structure, data, quadrature, order))
        if structure.linked and data.follow_up is not None and data.follow_up.entry.any():
            late = np.flatnonzero(data.follow_up.entry)
            entering = survival_to_entry(data).take(late)
            for block in make_blocks(structure, entering, quadrature, order):
                yield replace(block, units=late[block.units]), 1
