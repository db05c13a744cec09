"""Draws of the random effects, given all that each unit holds."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.blocks import Block, make_blocks
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.likelihood.integrand import Placement
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.grid import Grid

THINNING = 4
# In posterior SDs. A proposal a little off centre only costs a few acceptances.
LAST_STEP = 0.5


@dataclass(frozen=True)
class EffectSampler:
    """Independence Metropolis, with a t proposal at each unit's mode: (24) in docs/algorithm.md.

    The posterior's tails are at most normal, so the chain forgets its start geometrically.
    """

    structure: Structure
    units: int
    draws: int
    steps: int
    blocks: tuple[Block, ...]
    """Empty where the data say nothing of the effects."""

    @staticmethod
    def of(
        structure: Structure, data: Dataset, quadrature: Quadrature, draws: int
    ) -> EffectSampler:
        size = structure.n_effects
        steps = 16 + 2 * size + THINNING * (draws - 1) + 1
        proposals = Grid(np.zeros((1, size, steps)), np.empty(steps))
        measured = any(len(values) for values in data.measurements)
        informed = size and (measured or (structure.events_inform and data.follow_up is not None))
        blocks = (
            make_blocks(structure, data, replace(quadrature, grid=proposals)) if informed else ()
        )
        return EffectSampler(structure, len(data), draws, steps, tuple(blocks))

    def draw(self, theta: Floats, rng: np.random.Generator, at: Evaluation | None = None) -> Floats:
        """(draws, units, effects). `at` is these data's likelihood at θ, if that is at hand."""
        size, steps = self.structure.n_effects, self.steps
        factor: Floats = self.structure.covariance.factor(theta)
        if not self.blocks:
            return cast(Floats, rng.standard_normal((self.draws, self.units, size)) @ factor.T)
        effects, freedom = np.empty((self.draws, self.units, size)), 4 + size
        for block in self.blocks:
            units = len(block.units)
            integrand = block.at(theta, factor)
            points = rng.standard_normal((units, size, steps))
            points *= np.sqrt(freedom / rng.chisquare(freedom, (units, 1, steps)))
            if at is None or at.factors is None:
                placement = integrand.place(np.zeros((units, size)), LAST_STEP)
            else:
                modes, factors = at.modes[0, block.units], at.factors[block.units]
                placement = Placement(modes, factors, np.zeros(units))
            nodes = integrand.nodes(placement, Grid(points, np.empty(steps)))
            with np.errstate(all="ignore"):  # a far proposal may overflow, and is never accepted
                log_ratios = integrand.expand(nodes, 0)[0]
            distances = np.einsum("nik,nik->nk", points, points)
            log_ratios += 0.5 * (freedom + size) * np.log1p(distances / freedom)
            states = _run_chains(np.nan_to_num(log_ratios.T, nan=-np.inf), rng)
            kept = states[-1 - THINNING * (self.draws - 1) :: THINNING]
            chosen = nodes.grid.with_ones[np.arange(units), :, kept].transpose(1, 2, 0)
            effects[:, block.units] = (nodes.z_to_b[:, 1:] @ chosen).transpose(2, 0, 1)
        return effects


def _run_chains(log_ratios: Floats, rng: np.random.Generator) -> np.ndarray:
    """Which proposal each chain holds after each step; arrays are (steps, chains)."""
    bids = log_ratios + rng.standard_exponential(log_ratios.shape)
    accepted = np.ones(log_ratios.shape, bool)
    current = log_ratios[0].copy()
    for step in range(1, len(bids)):
        np.greater(bids[step], current, out=accepted[step])
        np.copyto(current, log_ratios[step], where=accepted[step])
    return cast(np.ndarray, np.maximum.accumulate(accepted * np.arange(len(bids))[:, None], axis=0))
