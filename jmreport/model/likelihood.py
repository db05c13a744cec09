"""The joint model's likelihood, with the random effects integrated out."""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.blocks import Block, make_blocks
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.integration import Placement, integrate, place
from jmreport.model.protocol import Evaluation
from jmreport.model.quadrature import Quadrature
from jmreport.model.rules import Grid
from jmreport.model.sobol import oriented, sobol_grid
from jmreport.model.structure import Structure
from jmreport.model.terms.base import BoundTerm, Expansion, Posterior, transposed

PILOT_POINTS = 512


def survival_to_entry(data: Dataset) -> Dataset:
    assert data.follow_up is not None
    return replace(data.without_measurements(), follow_up=FollowUp.event_free(data.follow_up.entry))


def adapt(
    block: Block, theta: Floats, grid: Grid, start: Floats
) -> tuple[list[BoundTerm], Placement]:
    terms = [term.at(theta) for term in block.terms]
    placement = place(terms, start)
    if not grid.scattered:
        return terms, placement
    # Scattered points are thin in the tails, so they go to the posterior's mean and covariance,
    # from a pilot at the mode. A share of the mode's curvature keeps that covariance invertible.
    at_mode = placement.factors @ transposed(placement.factors)
    placement = replace(placement, factors=oriented(placement.factors, block.subjects))
    moments = integrate(terms, placement, sobol_grid(start.shape[1], PILOT_POINTS), 0)[1].moments
    covariances = moments[:, 1:, 1:] - moments[:, 1:, :1] * moments[:, :1, 1:]
    placement = Placement.of(moments[:, 0, 1:], 0.9 * covariances + 0.1 * at_mode)
    return terms, replace(placement, factors=oriented(placement.factors, block.subjects))


@dataclass(frozen=True)
class JointLikelihood:
    """Each subject's integral, divided by its chance of surviving to entry."""

    n_subjects: int
    n_effects: int
    grid: Grid
    blocks: tuple[tuple[Block, int], ...]
    """With side 0 for the numerator and 1 for the denominator."""

    @staticmethod
    def of(structure: Structure, data: Dataset, quadrature: Quadrature) -> "JointLikelihood":
        blocks = [(block, 0) for block in make_blocks(structure, data, quadrature)]
        if structure.linked and data.follow_up is not None and data.follow_up.entry.any():
            late = np.flatnonzero(data.follow_up.entry)
            for block in make_blocks(structure, survival_to_entry(data).take(late), quadrature):
                blocks.append((replace(block, units=late[block.units]), 1))
        return JointLikelihood(len(data), structure.n_effects, quadrature.grid, tuple(blocks))

    def __len__(self) -> int:
        return self.n_subjects

    def evaluate(
        self,
        theta: Floats,
        order: int,
        weights: Floats | None = None,
        near: Evaluation | None = None,
    ) -> Evaluation:
        n, size = self.n_subjects, len(theta)
        modes = np.zeros((2, n, self.n_effects)) if near is None else near.modes.copy()
        log_likelihoods, scores = np.zeros(n), np.zeros((n, size * (order > 0)))
        by_subject = (n,) * (weights is None)
        information = np.zeros((*by_subject, size, size) if order > 1 else 0)
        for block, side in self.blocks:
            units, sign = block.units, 1 - 2 * side
            terms, placement = adapt(block, theta, self.grid, modes[side, units])
            modes[side, units] = placement.modes
            log_integrals, posterior, expansions = integrate(terms, placement, self.grid, order)
            log_likelihoods[units] += sign * log_integrals
            if order == 0:
                continue
            score = np.zeros((len(units), size))
            for term, expansion in zip(block.terms, expansions, strict=True):
                score[:, term.parameters] += expansion.mean_score(posterior)
            scores[units] += sign * score
            if order == 1:
                continue
            own = _information(block, expansions, posterior, score)
            if weights is None:
                information[units] += sign * own
            else:
                information += sign * np.tensordot(weights[units], own, 1)
        return Evaluation(log_likelihoods, scores, information, modes)


def _information(
    block: Block, expansions: list[Expansion], posterior: Posterior, score: Floats
) -> Floats:
    """Louis's identity: the mean complete-data information, less the variance of the score."""
    units, size = score.shape
    n_nodes = posterior.weights.shape[1]
    deviations = np.repeat(-score[:, :, None], n_nodes, axis=2)
    information = np.zeros((units, size, size))
    for term, expansion in zip(block.terms, expansions, strict=True):
        curvature = expansion.curvature(posterior)
        on_sub_grid = deviations.reshape(units, size, curvature.node_scores.shape[2], -1)
        for row, parameter in enumerate(term.parameters):
            on_sub_grid[:, parameter] += curvature.node_scores[:, row, :, None]
        information[:, term.parameters[:, None], term.parameters] -= curvature.mean_hessian
    return information - (deviations * posterior.weights[:, None, :]) @ transposed(deviations)
