"""Draws of the random effects under many θ, where each unit's are only ever summarized alone.

The units then share their proposals z'. That is far quicker, and each unit's chain is as sound, but
the units are no longer quite independent.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from jmreport.model.arrays import Floats, quick_exp
from jmreport.model.likelihood.blocks import Block
from jmreport.model.likelihood.integrand import ROUGHLY, Placement
from jmreport.model.likelihood.pilots import at_moments
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.parameters.structure import Structure
from jmreport.model.predictive.paired_hazard import PairedHazard
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.nodes import Nodes
from jmreport.model.quadrature.spherical import SHELLS, spherical_grid
from jmreport.model.simulation.random_effects import (
    EffectSampler,
    kept_states,
    steps_for,
)
from jmreport.model.stacks import products, transposed

# A chain may stop once the chance that it still depends on its start is this small.
FORGOTTEN, TRIAL_STEPS = 1e-4, 100
# So many times the usual steps cost about as much as the search for each mode.
LONGER = 1.5
# Under an endpoint that is not normal, a posterior can reach as far as the prior on one side.
WIDENING = 1.2
# Numbers in the largest array, which should stay in the cache.
AT_ONCE = 400_000


@dataclass(frozen=True)
class _Guide:
    """A block's placement at a typical θ, from which those at others are found."""

    block: Block
    theta: Floats
    z_to_u: Floats
    """(1 + effects, 1 + effects, units): to each posterior's mean and covariance, which suit a
    skewed one better than its mode."""
    slopes: Floats | None
    """(parameters, all of `z_to_u`). If None, Newton's method finds the modes."""

    @staticmethod
    def of(block: Block, structure: Structure, thetas: Floats) -> _Guide:
        pilot = spherical_grid(structure.n_effects, min(SHELLS))
        widening = 1.0 if all(owner.is_normal for owner in structure.owners) else WIDENING

        def placed(theta: Floats, start: Floats) -> Floats:
            integrand = block.at(theta, structure.covariance.factor(theta))
            at_mode = integrand.place(start)
            found = at_moments(integrand, at_mode, at_mode, pilot)
            return _as_map(replace(found, factors=widening * found.factors))

        centre = thetas.mean(axis=0)
        usual = placed(centre, np.zeros((len(block.units), structure.n_effects)))
        some = np.unique(thetas[:: 1 + len(thetas) // (2 * len(centre))], axis=0)
        moves = np.array([(placed(theta, usual[1:, 0].T) - usual).ravel() for theta in some])
        return _Guide(block, centre, usual, np.linalg.pinv(some - centre, 1e-12) @ moves)

    def at(self, thetas: Floats, factors: Floats, rng: np.random.Generator) -> Floats:
        """`z_to_u` under each θ, with random signs for each unit's axes."""
        if self.slopes is None:
            each = map(self.block.at, thetas, factors, strict=True)
            found = np.array([_as_map(own.place(self.z_to_u[1:, 0].T, ROUGHLY)) for own in each])
        else:
            found = ((thetas - self.theta) @ self.slopes).reshape(-1, *self.z_to_u.shape)
            found += self.z_to_u
        found[:, :, 1:] *= np.copysign(1.0, rng.random(found[:, :1, 1:].shape) - 0.5)
        return found

    def log_integrand(self, thetas: Floats, z: Floats, z_to_u: Floats, u_to_b: Floats) -> Floats:
        """As `Integrand.expand` up to a constant, at (1, z) of (draws, 1 + effects, steps). The
        result is (draws, steps, units)."""
        (draws, size, steps), units = z.shape, len(self.block.units)
        z_to_b = (u_to_b @ z_to_u.reshape(draws, size, -1)).reshape(z_to_u.shape)
        logs, forms = np.zeros((draws, steps, units)), np.zeros_like(z_to_b)
        for d, theta in enumerate(thetas):
            nodes = Nodes(Grid(z[d, 1:], np.empty(steps)), z_to_u[d].transpose(2, 0, 1), u_to_b[d])
            for term in (t.at(theta) for t in self.block.terms if not isinstance(t, Hazard)):
                term.add_quadratic(forms[d])
                if (rest := term.expand(nodes, 0).log_density) is not None:
                    logs[d] += rest.T
        in_z = np.einsum("dijn,dikn->djkn", z_to_b, np.einsum("dijn,djkn->dikn", forms, z_to_b))
        in_z += np.einsum("dijn,dikn->djkn", z_to_u, z_to_u)
        for hazard in self.hazards:
            weights, loadings = hazard.data.time_weights.T.copy(), hazard.loadings(thetas, z_to_b)
            at_nodes, at_slots = np.split(loadings, [len(weights)], axis=2)
            in_z[:, 0] -= 2 * np.einsum("djtn,tn->djn", at_slots, hazard.data.events.T.copy())
            found = quick_exp(transposed(z) @ at_nodes.reshape(draws, size, -1))
            logs -= np.einsum("dstn,tn->dsn", found.reshape(draws, steps, *weights.shape), weights)
        logs -= 0.5 * transposed(products(z)) @ in_z.reshape(draws, size**2, units)
        return logs

    @cached_property
    def hazards(self) -> list[PairedHazard]:
        return [PairedHazard(term) for term in self.block.terms if isinstance(term, Hazard)]


def _as_map(placement: Placement) -> Floats:
    units, size = placement.modes.shape
    found = np.zeros((1 + size, 1 + size, units))
    found[0, 0], found[1:, 0] = 1, placement.modes.T
    found[1:, 1:] = placement.factors.transpose(1, 2, 0)
    return found


@dataclass(frozen=True)
class GuidedSampler:
    """The chains of an EffectSampler. They are short, so many θ go at once, and arrays have the
    units last."""

    plain: EffectSampler
    guides: tuple[_Guide, ...]
    """For each of its blocks."""
    discarded: int

    @staticmethod
    def of(
        plain: EffectSampler, thetas: Floats, trials: Floats, rng: np.random.Generator
    ) -> GuidedSampler:
        """For draws under each of these θ.

        With M the largest W of (24) over its mean, a chain forgets its start at each step with the
        chance 1/M. If the worst M under the `trials` of θ allows it, proposals that move in a
        straight line with θ will do, and that M says how many states to discard.
        """
        guides = tuple(_Guide.of(block, plain.structure, thetas) for block in plain.blocks)
        guided, least = GuidedSampler(plain, guides, plain.discarded), 0.99
        for theta, guide in product(trials, guides):
            logs = guided._proposals(guide, theta[None], TRIAL_STEPS, rng)[-1][0]
            least = min(least, float(np.exp(logs - logs.max(axis=0)).mean(axis=0).min()))
        if (needed := int(np.log(FORGOTTEN) / np.log1p(-least)) + 1) <= LONGER * plain.discarded:
            # A few trials can miss a far peak.
            return replace(guided, discarded=max(needed, plain.discarded * plain.is_wide))
        return replace(guided, guides=tuple(replace(guide, slopes=None) for guide in guides))

    def draw(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        """One under each θ: (draws, units, effects). A run of equal θ shares one chain."""
        plain = self.plain
        effects = np.empty((len(thetas), plain.units, plain.structure.n_effects))
        starts = np.flatnonzero(np.append(True, np.diff(thetas, axis=0).any(axis=1)))
        lengths = np.diff(starts, append=len(thetas))
        for length in np.unique(lengths).tolist():
            own = starts[lengths == length]
            places = own[:, None] + np.arange(length)
            if not self.guides:
                effects[places] = [replace(plain, draws=length).draw(t, rng) for t in thetas[own]]
            for guide in self.guides:
                units, steps = guide.block.units, steps_for(self.discarded, length)
                times = sum(hazard.data.times.shape[1] for hazard in guide.hazards)
                size = len(units) * (steps + len(guide.z_to_u)) * (times + len(guide.z_to_u))
                for some in np.array_split(places, min(len(own), 1 + len(own) * size // AT_ONCE)):
                    drawn = self._chains(guide, thetas[some[:, 0]], steps, rng)
                    effects[some[:, :, None], units] = drawn
        return effects

    def _chains(
        self, guide: _Guide, thetas: Floats, steps: int, rng: np.random.Generator
    ) -> Floats:
        """Their kept b: (θ, draws under each, units, effects)."""
        z, z_to_u, factors, logs = self._proposals(guide, thetas, steps, rng)
        kept = kept_states(logs.swapaxes(0, 1).reshape(steps, -1), self.discarded, rng)
        kept = kept.reshape(-1, len(z), logs.shape[2]) + steps * np.arange(len(z))[:, None]
        chosen = z.swapaxes(0, 1).reshape(z.shape[1], -1).take(kept, axis=1)
        u = np.einsum("dijn,jkdn->dkin", z_to_u[:, 1:], chosen)
        return transposed(factors[:, None] @ u)

    def _proposals(
        self, guide: _Guide, thetas: Floats, steps: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Under each θ: (1, z'), the map from that to (1, u), L, and log W as (steps, units)."""
        factors = self.plain.structure.covariance.factor(thetas)
        points, log_densities = self.plain.proposals(len(thetas), steps, rng)
        z, u_to_b = np.insert(points, 0, 1, axis=1), np.pad(factors, ((0, 0), (1, 0), (1, 0)))
        z_to_u, u_to_b[:, 0, 0] = guide.at(thetas, factors, rng), 1
        with np.errstate(all="ignore"):  # a far proposal may overflow, and is never accepted
            logs = guide.log_integrand(thetas, z, z_to_u, u_to_b) - log_densities[:, :, None]
        return z, z_to_u, factors, np.fmax(logs, -1e300)
