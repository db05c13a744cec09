"""Draws of the random effects, given all that each unit holds."""

from dataclasses import replace

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.blocks import make_blocks
from jmreport.model.dataset import Dataset
from jmreport.model.integration import log_joint, place
from jmreport.model.quadrature import Quadrature
from jmreport.model.rules import Grid
from jmreport.model.structure import Structure

THINNING = 4


def draw_effects(
    structure: Structure,
    theta: Floats,
    data: Dataset,
    quadrature: Quadrature,
    draws: int,
    rng: np.random.Generator,
) -> Floats:
    """(draws, units, effects), by independence Metropolis with a t proposal at each unit's mode.

    The posterior's tails are at most normal, so the chain forgets its start geometrically.
    """
    size = structure.n_effects
    measured = any(len(values) for values in data.measurements)
    if size == 0 or not (measured or (structure.linked and data.follow_up is not None)):
        factor: Floats = structure.covariance.factor(theta)
        return rng.standard_normal((draws, len(data), size)) @ factor.T
    burn_in, freedom = 16 + 2 * size, 4 + size
    steps = burn_in + THINNING * (draws - 1) + 1
    proposals = Grid(np.empty((size, steps)), np.empty(steps), (steps,) + (1,) * size)
    effects = np.empty((draws, len(data), size))
    for block in make_blocks(structure, data, replace(quadrature, grid=proposals)):
        units = len(block.units)
        terms = [term.at(theta) for term in block.terms]
        points = rng.standard_normal((units, size, steps))
        points *= np.sqrt(freedom / rng.chisquare(freedom, (units, 1, steps)))
        nodes = place(terms, np.zeros((units, size))).nodes(points, proposals.strides)
        with np.errstate(all="ignore"):  # a far proposal may overflow, and is then never accepted
            log_ratios = log_joint([term.expand(nodes, 0) for term in terms], nodes)
        distances = np.einsum("nik,nik->nk", points, points)
        log_ratios += 0.5 * (freedom + size) * np.log1p(distances / freedom)
        states = _run_chains(np.nan_to_num(log_ratios.T, nan=-np.inf), rng)[burn_in::THINNING]
        effects[:, block.units] = nodes.values[np.arange(units), 1:, states]
    return effects


def _run_chains(log_ratios: Floats, rng: np.random.Generator) -> np.ndarray:
    """Which proposal each chain holds after each step; arrays are (steps, chains)."""
    bids = log_ratios + rng.standard_exponential(log_ratios.shape)
    accepted = np.ones(log_ratios.shape, bool)
    current = log_ratios[0].copy()
    for step in range(1, len(bids)):
        np.greater(bids[step], current, out=accepted[step])
        np.copyto(current, log_ratios[step], where=accepted[step])
    return np.maximum.accumulate(accepted * np.arange(len(bids))[:, None], axis=0)
