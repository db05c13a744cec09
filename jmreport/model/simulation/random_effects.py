"""Draws of the random effects, given all that each unit holds."""

from dataclasses import dataclass, replace
from itertools import product
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.blocks import Block, make_blocks
from jmreport.model.likelihood.integrand import ROUGHLY, Integrand, Placement
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.likelihood.pilots import at_moments
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.nodes import Nodes
from jmreport.model.quadrature.spherical import SHELLS, spherical_grid

THINNING = 4
# In posterior SDs. A proposal a little off centre only costs a few acceptances.
LAST_STEP = 0.5
# A chain may stop once the chance that it still depends on its start is this small.
FORGOTTEN, TRIAL_STEPS = 1e-4, 100
# Under an endpoint that is not normal, a posterior can reach as far as the prior on one side.
WIDENING = 1.2


@dataclass(frozen=True)
class _Guide:
    """A block's placement at a typical θ, from which those at others are found."""

    theta: Floats
    placement: Placement
    """At each posterior's mean and covariance, which suit a skewed one better than its mode."""
    slopes: Floats | None
    """(parameters, units × effects × (1 + effects)): how the centres and factors move, side by
    side. If None, Newton's method finds the modes."""

    @staticmethod
    def of(block: Block, structure: Structure, thetas: Floats) -> _Guide:
        pilot = spherical_grid(structure.n_effects, min(SHELLS))
        widening = 1.0 if all(owner.is_normal for owner in structure.owners) else WIDENING

        def placed(theta: Floats, start: Floats) -> Placement:
            integrand = block.at(theta, structure.covariance.factor(theta))
            at_mode = integrand.place(start)
            found = at_moments(integrand, at_mode, at_mode, pilot)
            return replace(found, factors=widening * found.factors)

        centre = thetas.mean(axis=0)
        usual = placed(centre, np.zeros((len(block.units), structure.n_effects)))
        some = np.unique(thetas[:: 1 + len(thetas) // (2 * len(centre))], axis=0)
        moves = [
            (_side_by_side(placed(theta, usual.modes)) - _side_by_side(usual)).ravel()
            for theta in some
        ]
        return _Guide(centre, usual, np.linalg.lstsq(some - centre, np.array(moves))[0])

    def at(self, theta: Floats, integrand: Integrand, rng: np.random.Generator) -> Placement:
        """With random signs for each unit's axes. No chain needs the determinants."""
        if self.slopes is None:
            both = _side_by_side(integrand.place(self.placement.modes, ROUGHLY))
        else:
            both = _side_by_side(self.placement)
            both += ((theta - self.theta) @ self.slopes).reshape(both.shape)
        signs = np.copysign(1.0, rng.random(both.shape[:2]) - 0.5)[:, None]
        return replace(self.placement, modes=both[:, :, 0], factors=signs * both[:, :, 1:])


def _side_by_side(placement: Placement) -> Floats:
    return np.concatenate([placement.modes[:, :, None], placement.factors], axis=2)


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
    guides: tuple[_Guide, ...] = ()
    """For each block, if the sampler is from `separately_for`."""

    @staticmethod
    def of(
        structure: Structure, data: Dataset, quadrature: Quadrature, draws: int
    ) -> EffectSampler:
        size = structure.n_effects
        steps = _steps(discarded := 16 + 2 * size, draws)
        proposals = Grid(np.zeros((1, size, steps)), np.empty(steps))
        measured = any(len(values) for values in data.measurements)
        informed = size and (measured or (structure.events_inform and data.follow_up is not None))
        blocks = (
            make_blocks(structure, data, replace(quadrature, grid=proposals)) if informed else ()
        )
        return EffectSampler(structure, len(data), draws, tuple(blocks), discarded)

    def separately_for(
        self, thetas: Floats, trials: Floats, rng: np.random.Generator
    ) -> EffectSampler:
        """For draws under each of these θ, where each unit's are only ever summarized alone.

        The units then share their proposals z'. That is far quicker, and each unit's chain is as
        sound, but the units are no longer quite independent.

        With M the largest W of (24) over its mean, a chain forgets its start at each step with the
        chance 1/M. If the worst M under the `trials` of θ allows it, proposals that move in a
        straight line with θ will do, and fewer states are discarded.
        """
        guides = tuple(_Guide.of(block, self.structure, thetas) for block in self.blocks)
        guided, least = replace(self, guides=guides), 0.99
        for theta, k in product(trials, range(len(guides))):
            factor = self.structure.covariance.factor(theta)
            logs = guided._proposals(k, theta, factor, TRIAL_STEPS, rng)[1]
            least = min(least, float(np.exp(logs - logs.max(axis=0)).mean(axis=0).min()))
        if (needed := int(np.log(FORGOTTEN) / np.log1p(-least)) + 1) <= self.discarded:
            return replace(guided, discarded=needed)
        return replace(self, guides=tuple(replace(guide, slopes=None) for guide in guides))

    def draw(self, theta: Floats, rng: np.random.Generator) -> Floats:
        """(draws, units, effects)"""
        size, steps = self.structure.n_effects, _steps(self.discarded, self.draws)
        factor: Floats = self.structure.covariance.factor(theta)
        if not self.blocks:
            return cast(Floats, rng.standard_normal((self.draws, self.units, size)) @ factor.T)
        effects = np.empty((self.draws, self.units, size))
        for k, block in enumerate(self.blocks):
            nodes, log_ratios = self._proposals(k, theta, factor, steps, rng)
            kept, units = _run_chains(log_ratios, rng)[self.discarded :: THINNING], len(block.units)
            proposed = np.broadcast_to(nodes.grid.with_ones, (units, 1 + size, steps))
            chosen = proposed[np.arange(units), :, kept].transpose(1, 2, 0)
            effects[:, block.units] = (nodes.z_to_b[:, 1:] @ chosen).transpose(2, 0, 1)
        return effects

    def _proposals(
        self, k: int, theta: Floats, factor: Floats, steps: int, rng: np.random.Generator
    ) -> tuple[Nodes, Floats]:
        """Those of the k-th block, and their log W as (steps, units)."""
        size, units = self.structure.n_effects, len(self.blocks[k].units)
        integrand, freedom = self.blocks[k].at(theta, factor), 4 + size
        own = () if self.guides else (units,)
        points = rng.standard_normal((*own, size, steps))
        points *= np.sqrt(freedom / rng.chisquare(freedom, (*own, 1, steps)))
        if self.guides:
            placement = self.guides[k].at(theta, integrand, rng)
        else:
            placement = integrand.place(np.zeros((units, size)), LAST_STEP)
        nodes = integrand.nodes(placement, Grid(points, np.empty(steps)))
        with np.errstate(all="ignore"):  # a far proposal may overflow, and is never accepted
            log_ratios = integrand.expand(nodes, 0)[0]
        distances = np.einsum("...ik,...ik->...k", points, points)
        log_ratios += 0.5 * (freedom + size) * np.log1p(distances / freedom)
        return nodes, np.asarray(np.fmax(log_ratios.T, -1e300, order="C"))


def _steps(discarded: int, draws: int) -> int:
    return discarded + THINNING * (draws - 1) + 1


def _run_chains(log_ratios: Floats, rng: np.random.Generator) -> np.ndarray:
    """Which proposal each chain holds after each step; arrays are (steps, chains)."""
    bids = log_ratios + rng.standard_exponential(log_ratios.shape)
    accepted = np.ones(log_ratios.shape, bool)
    current = log_ratios[0].copy()
    for step in range(1, len(bids)):
        np.greater(bids[step], current, out=accepted[step])
        np.copyto(current, log_ratios[step], where=accepted[step])
    return cast(np.ndarray, np.maximum.accumulate(accepted * np.arange(len(bids))[:, None], axis=0))
