"""Draws of the random effects under many θ, where each unit's are only ever summarized alone.

The units then share their proposals z'. That is far quicker, and each unit's chain is as sound, but
the units are no longer quite independent.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.likelihood.blocks import Block
from jmreport.model.likelihood.integrand import ROUGHLY, Integrand, Placement
from jmreport.model.likelihood.pilots import at_moments
from jmreport.model.likelihood.terms.base import BoundTerm
from jmreport.model.likelihood.terms.exposure import Exposure, rates
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.nodes import Nodes
from jmreport.model.quadrature.spherical import SHELLS, spherical_grid
from jmreport.model.simulation.random_effects import (
    EffectSampler,
    kept_states,
    steps_for,
    t_proposals,
)
from jmreport.model.stacks import products

# A chain may stop once the chance that it still depends on its start is this small.
FORGOTTEN, TRIAL_STEPS = 1e-4, 100
# So many times the usual steps cost about as much as the search for each mode.
LONGER = 1.5
# Under an endpoint that is not normal, a posterior can reach as far as the prior on one side.
WIDENING = 1.2


@dataclass(frozen=True)
class _Guide:
    """A block's placement at a typical θ, from which those at others are found."""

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
        return _Guide(centre, usual, np.linalg.pinv(some - centre, rtol=None) @ moves)

    def at(
        self, theta: Floats, terms: list[BoundTerm], factor: Floats, rng: np.random.Generator
    ) -> Floats:
        """With random signs for each unit's axes."""
        if self.slopes is None:
            modes = self.z_to_u[1:, 0].T
            found = _as_map(Integrand(terms, factor, len(modes)).place(modes, ROUGHLY))
        else:
            found = self.z_to_u + ((theta - self.theta) @ self.slopes).reshape(self.z_to_u.shape)
        found[:, 1:] *= np.copysign(1.0, rng.random(found[0, 1:].shape) - 0.5)
        return found


def _as_map(placement: Placement) -> Floats:
    units, size = placement.modes.shape
    found = np.zeros((1 + size, 1 + size, units))
    found[0, 0], found[1:, 0] = 1, placement.modes.T
    found[1:, 1:] = placement.factors.transpose(1, 2, 0)
    return found


@dataclass(frozen=True)
class GuidedSampler:
    """The chains of an EffectSampler. They are short, so arrays have the units last."""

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
        for theta, k in product(trials, range(len(guides))):
            logs = guided._proposals(k, theta, TRIAL_STEPS, rng)[2]
            least = min(least, float(np.exp(logs - logs.max(axis=0)).mean(axis=0).min()))
        if (needed := int(np.log(FORGOTTEN) / np.log1p(-least)) + 1) <= LONGER * plain.discarded:
            return replace(guided, discarded=needed)
        return replace(guided, guides=tuple(replace(guide, slopes=None) for guide in guides))

    def draw(self, theta: Floats, draws: int, rng: np.random.Generator) -> Floats:
        """(draws, units, effects)"""
        plain = self.plain
        if not plain.blocks:
            return replace(plain, draws=draws).draw(theta, rng)
        effects = np.empty((draws, plain.units, plain.structure.n_effects))
        for k, block in enumerate(plain.blocks):
            z, z_to_b, log_ratios = self._proposals(k, theta, steps_for(self.discarded, draws), rng)
            chosen = z.take(kept_states(log_ratios, self.discarded, rng), axis=1)
            effects[:, block.units] = np.einsum("ijn,jdn->idn", z_to_b[1:], chosen).transpose(
                1, 2, 0
            )
        return effects

    def _proposals(
        self, k: int, theta: Floats, steps: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Of the k-th block: (1, z') as (1 + effects, steps), the map from that to (1, b), and
        log W as (steps, units)."""
        factor = self.plain.structure.covariance.factor(theta)
        terms = [term.at(theta) for term in self.plain.blocks[k].terms]
        points, log_densities = t_proposals((), len(factor), steps, rng)
        z_to_u, u_to_b = self.guides[k].at(theta, terms, factor, rng), np.eye(1 + len(factor))
        u_to_b[1:, 1:] = factor
        z_to_b = (u_to_b @ z_to_u.reshape(len(u_to_b), -1)).reshape(z_to_u.shape)
        nodes = Nodes(Grid(points, np.empty(steps)), z_to_u.transpose(2, 0, 1), u_to_b)
        with np.errstate(all="ignore"):  # a far proposal may overflow, and is never accepted
            logs = _log_integrand(terms, nodes, z_to_u, z_to_b) - log_densities[:, None]
        return nodes.grid.with_ones, z_to_b, np.fmax(logs, -1e300)


def _log_integrand(terms: list[BoundTerm], nodes: Nodes, z_to_u: Floats, z_to_b: Floats) -> Floats:
    """As `Integrand.expand` up to a constant, but (nodes, units). With so few nodes, its product of
    small matrices for each unit would take most of the time."""
    z, form = nodes.grid.with_ones, np.zeros_like(z_to_b)
    for term in terms:
        term.add_quadratic(form)
    in_z = np.einsum("ijn,ikn->jkn", z_to_b, np.einsum("ijn,jkn->ikn", form, z_to_b))
    in_z += np.einsum("ijn,ikn->jkn", z_to_u, z_to_u)
    logs = -0.5 * products(z).T @ in_z.reshape(len(z) ** 2, -1)
    for term in terms:
        if isinstance(term, Exposure):
            slopes = np.einsum("ijn,itn->jtn", z_to_b, term.loadings.T.copy())
            hazards = rates(z.T @ slopes.reshape(len(z), -1)).reshape(len(logs), *slopes.shape[1:])
            logs -= np.einsum("ktn,tn->kn", hazards, term.time_weights.T.copy())
        elif (rest := term.expand(nodes, 0).log_density) is not None:
            logs += rest.T
    return np.asarray(logs)
