"""Draws of the random effects, given all that each unit holds."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.blocks import Block, make_blocks
from jmreport.model.likelihood.integrand import ROUGHLY, Placement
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
    blocks: tuple[Block, ...]
    """Empty where the data say nothing of the effects."""
    starts: tuple[Floats, ...] = ()
    """Each block's modes at a typical θ, if the sampler is from `separately_near`."""

    @staticmethod
    def of(
        structure: Structure, data: Dataset, quadrature: Quadrature, draws: int
    ) -> EffectSampler:
        size, steps = structure.n_effects, _steps(structure.n_effects, draws)
        proposals = Grid(np.zeros((1, size, steps)), np.empty(steps))
        measured = any(len(values) for values in data.measurements)
        informed = size and (measured or (structure.events_inform and data.follow_up is not None))
        blocks = (
            make_blocks(structure, data, replace(quadrature, grid=proposals)) if informed else ()
        )
        return EffectSampler(structure, len(data), draws, tuple(blocks))

    def separately_near(self, theta: Floats) -> EffectSampler:
        """For many θ near this one, where each unit's draws are only ever summarized alone.

        The units then share their proposals z', each with its own signs. That is far quicker, and
        leaves each unit's chain as it was, but the units are no longer quite independent.
        """
        factor, size = self.structure.covariance.factor(theta), self.structure.n_effects
        placed = (b.at(theta, factor).place(np.zeros((len(b.units), size))) for b in self.blocks)
        return replace(self, starts=tuple(each.modes for each in placed))

    def draw(self, theta: Floats, rng: np.random.Generator) -> Floats:
        """(draws, units, effects)"""
        size, steps = self.structure.n_effects, _steps(self.structure.n_effects, self.draws)
        factor: Floats = self.structure.covariance.factor(theta)
        if not self.blocks:
            return cast(Floats, rng.standard_normal((self.draws, self.units, size)) @ factor.T)
        effects, freedom = np.empty((self.draws, self.units, size)), 4 + size
        for k, block in enumerate(self.blocks):
            units = len(block.units)
            integrand, own = block.at(theta, factor), () if self.starts else (units,)
            points = rng.standard_normal((*own, size, steps))
            points *= np.sqrt(freedom / rng.chisquare(freedom, (*own, 1, steps)))
            if self.starts:
                near = integrand.place(self.starts[k], ROUGHLY)
                signs = np.copysign(1.0, rng.random((units, 1, size)) - 0.5)
                placement = Placement(near.modes, signs * near.factors, near.log_determinants)
            else:
                placement = integrand.place(np.zeros((units, size)), LAST_STEP)
            nodes = integrand.nodes(placement, Grid(points, np.empty(steps)))
            with np.errstate(all="ignore"):  # a far proposal may overflow, and is never accepted
                log_ratios = integrand.expand(nodes, 0)[0]
            distances = np.einsum("...ik,...ik->...k", points, points)
            log_ratios += 0.5 * (freedom + size) * np.log1p(distances / freedom)
            states = _run_chains(np.fmax(log_ratios.T, -1e300, order="C"), rng)
            kept = states[-1 - THINNING * (self.draws - 1) :: THINNING]
            proposed = np.broadcast_to(nodes.grid.with_ones, (units, 1 + size, steps))
            chosen = proposed[np.arange(units), :, kept].transpose(1, 2, 0)
            effects[:, block.units] = (nodes.z_to_b[:, 1:] @ chosen).transpose(2, 0, 1)
        return effects


def _steps(effects: int, draws: int) -> int:
    return 16 + 2 * effects + THINNING * (draws - 1) + 1


def _run_chains(log_ratios: Floats, rng: np.random.Generator) -> np.ndarray:
    """Which proposal each chain holds after each step; arrays are (steps, chains)."""
    bids = log_ratios + rng.standard_exponential(log_ratios.shape)
    accepted = np.ones(log_ratios.shape, bool)
    current = log_ratios[0].copy()
    for step in range(1, len(bids)):
        np.greater(bids[step], current, out=accepted[step])
        np.copyto(current, log_ratios[step], where=accepted[step])
    return cast(np.ndarray, np.maximum.accumulate(accepted * np.arange(len(bids))[:, None], axis=0))
