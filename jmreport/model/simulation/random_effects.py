"""Draws of the random effects, given all that each unit holds."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.blocks import Block, make_blocks
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.grid import Grid

THINNING = 4
# In posterior SDs. A proposal a little off centre only costs a few acceptances.
LAST_STEP = 0.5
# Under heavy tails, a posterior has shoulders and other peaks many SDs from its mode. The proposals
# then have these degrees of freedom, and the chains discard so many times the states.
WIDE_FREEDOM, WIDE_LONGER = 2, 3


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
    discarded: int
    is_wide: bool

    @staticmethod
    def of(
        structure: Structure, data: Dataset, quadrature: Quadrature, draws: int
    ) -> EffectSampler:
        size, each = structure.n_effects, zip(structure.endpoints, data.measurements, strict=True)
        is_wide = any(endpoint.family.heavy_tails and len(rows) for endpoint, rows in each)
        steps = steps_for(discarded := (16 + 2 * size) * (WIDE_LONGER if is_wide else 1), draws)
        proposals = Grid(np.zeros((1, size, steps)), np.empty(steps))
        measured = any(len(values) for values in data.measurements)
        informed = size and (measured or (structure.events_inform and data.follow_up is not None))
        blocks = (
            make_blocks(structure, data, replace(quadrature, grid=proposals)) if informed else ()
        )
        return EffectSampler(structure, len(data), draws, tuple(blocks), discarded, is_wide)

    def draw(self, theta: Floats, rng: np.random.Generator) -> Floats:
        """(draws, units, effects)"""
        size, steps = self.structure.n_effects, steps_for(self.discarded, self.draws)
        factor: Floats = self.structure.covariance.factor(theta)
        if not self.blocks:
            return cast(Floats, rng.standard_normal((self.draws, self.units, size)) @ factor.T)
        effects = np.empty((self.draws, self.units, size))
        for block in self.blocks:
            integrand, units = block.at(theta, factor), len(block.units)
            points, log_densities = self.proposals(units, steps, rng)
            placement = integrand.place(np.zeros((units, size)), LAST_STEP)
            nodes = integrand.nodes(placement, Grid(points, np.empty(steps)))
            with np.errstate(all="ignore"):  # a far proposal may overflow, and is never accepted
                log_ratios = integrand.expand(nodes, 0)[0] - log_densities
            kept = kept_states(np.fmax(log_ratios.T, -1e300, order="C"), self.discarded, rng)
            chosen = nodes.grid.with_ones[np.arange(units), :, kept].transpose(1, 2, 0)
            effects[:, block.units] = (nodes.z_to_b[:, 1:] @ chosen).transpose(2, 0, 1)
        return effects

    def proposals(self, count: int, steps: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """z' of (24) as (count, effects, steps), and its log density up to a constant."""
        size = self.structure.n_effects
        freedom = WIDE_FREEDOM if self.is_wide else 4 + size
        points = rng.standard_normal((count, size, steps))
        points *= np.sqrt(freedom / rng.chisquare(freedom, (count, 1, steps)))
        distances = np.einsum("...ik,...ik->...k", points, points)
        return points, np.asarray(-0.5 * (freedom + size) * np.log1p(distances / freedom))


def steps_for(discarded: int, draws: int) -> int:
    return discarded + THINNING * (draws - 1) + 1


def kept_states(log_ratios: Floats, discarded: int, rng: np.random.Generator) -> Ints:
    """Which proposals each chain holds at its kept steps; arrays are (steps, chains)."""
    bids = log_ratios + rng.standard_exponential(log_ratios.shape)
    accepted = np.ones(log_ratios.shape, bool)
    current = log_ratios[0].copy()
    for step in range(1, len(bids)):
        np.greater(bids[step], current, out=accepted[step])
        np.copyto(current, log_ratios[step], where=accepted[step])
    held = accepted * np.arange(len(bids))[:, None]
    held[discarded] = held[: discarded + 1].max(axis=0)
    return cast(Ints, np.maximum.accumulate(held[discarded:], axis=0)[::THINNING])
