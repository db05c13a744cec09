"""Nodes and weights adapted to each unit's posterior of the random effects:
(16) in docs/algorithm.md.

All is done in u, where b = L u. L is never inverted, so the covariance may be singular.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import LOG_TWO_PI, Floats
from jmreport.model.likelihood.terms.base import BoundTerm, Expansion, LocalExpansion
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.nodes import Nodes, Posterior

MODE_STEPS = 200
# Nodes need only be near the mode: the last step is at most a tenth of a posterior SD.
NEAR_MODE = 0.1
# For proposals and importance weights, where no optimizer has to settle on the result.
ROUGHLY = 2.0


@dataclass(frozen=True)
class Placement:
    """Where each unit's nodes go: u = mode + factor @ z, for each node z of a grid.

    `modes` is (units, effects), and `factors` is (units, effects, effects). A scattered grid is
    centred at the posterior mean, which then takes the mode's place.
    """

    modes: Floats
    factors: Floats
    log_determinants: Floats

    @staticmethod
    def of(centres: Floats, covariances: Floats) -> Placement:
        factors = np.asarray(np.linalg.cholesky(covariances), float)
        diagonals = np.diagonal(factors, axis1=1, axis2=2)
        return Placement(centres, factors, np.log(diagonals) @ np.ones(centres.shape[1]))


class Integrand:
    """The integrand of (6) in docs/algorithm.md, for one block of units at one θ.

    `factor` is L, and `u_to_b` takes (1, u) to (1, b). The terms' quadratic parts are added up
    once, here.
    """

    def __init__(self, terms: list[BoundTerm], factor: Floats, units: int) -> None:
        size = len(factor)
        self.terms, self.factor, self.u_to_b = terms, factor, np.eye(size + 1)
        self.u_to_b[1:, 1:] = factor
        self._form = np.zeros((size + 1, size + 1, units))
        for term in terms:
            term.add_quadratic(self._form)

    def place(self, start: Floats, last_step: float = NEAR_MODE) -> Placement:
        """Each unit's posterior mode and curvature, from a `start` of (units, effects).

        Newton's method runs on all units at once, and a unit whose step fails shortens it. It ends
        when no step is longer than `last_step` posterior SDs.
        """
        modes, length = start.T.copy(), np.ones(len(start))
        # An overshooting step may overflow, and is then rejected.
        with np.errstate(all="ignore"):
            local = self.local(modes)
            for _ in range(MODE_STEPS):
                roots = _inverse_roots(local.precision)
                scaled = np.einsum("ijn,in->jn", roots, local.gradient)
                step = np.einsum("ijn,jn->in", roots, scaled)
                distance = np.einsum("jn,jn->n", scaled, scaled).max()
                if distance < last_step**2:
                    sizes = np.log(np.diagonal(roots).T).sum(axis=0)
                    return Placement((modes + step).T, roots.transpose(2, 0, 1), sizes)
                if not np.isfinite(distance):
                    break
                moved = modes + length * step
                trial = self.local(moved)
                worse = ~(trial.value >= local.value - 1e-6)
                if worse.any():
                    moved[:, worse], trial.value[worse] = modes[:, worse], local.value[worse]
                    trial.gradient[:, worse] = local.gradient[:, worse]
                    trial.precision[:, :, worse] = local.precision[:, :, worse]
                modes, local, length = moved, trial, np.where(worse, length / 4, 1.0)
        raise FloatingPointError("a subject's random effects have no computable posterior mode")

    def nodes(self, placement: Placement, grid: Grid, mixed: int = 0) -> Nodes:
        z_to_u = np.zeros((len(placement.modes), *self.u_to_b.shape))
        z_to_u[:, 0, 0] = 1
        z_to_u[:, 1:, 0], z_to_u[:, 1:, 1:] = placement.modes, placement.factors
        return Nodes(grid, z_to_u, self.u_to_b, mixed)

    def expand(self, nodes: Nodes, order: int) -> tuple[Floats, list[Expansion]]:
        """The log of the integrand as (units, nodes), and each term at those nodes.

        A term on a sub-grid has fewer nodes, and is repeated to match the others.
        """
        expansions = [term.expand(nodes, order) for term in self.terms]
        parts = [each.log_density for each in expansions if each.log_density is not None]
        total, *others = sorted([nodes.quadratic(self._log_form), *parts], key=np.size)
        for part in others:
            repeats = part.reshape(len(part), -1, total.shape[1])
            total = np.add(repeats, total[:, None], out=repeats).reshape(part.shape)
        return total, expansions

    def integrate(
        self, placement: Placement, grid: Grid, order: int
    ) -> tuple[Floats, Posterior, list[Expansion]]:
        """Each unit's log integral and posterior, and the terms at its nodes."""
        nodes = self.nodes(placement, grid)
        mass, expansions = self.expand(nodes, order)
        mass += grid.log_weights
        peak = mass.max(axis=1, keepdims=True)
        mass -= peak
        total = np.exp(mass, out=mass) @ np.ones((len(grid), 1))
        mass *= 1 / total
        log_integral = (peak + np.log(total))[:, 0] + placement.log_determinants
        return log_integral, Posterior(nodes, mass), expansions

    @cached_property
    def _log_form(self) -> Floats:
        """The matrices Q for which (1, u)' Q (1, u) is the quadratic part of the log integrand.

        They are (units, 1 + effects, 1 + effects), and include the normal density of u.
        """
        prior = np.eye(len(self.u_to_b))
        prior[0, 0] = len(self.factor) * LOG_TWO_PI
        return -0.5 * _between(self.u_to_b, self._form, prior).transpose(2, 0, 1).copy()

    def local(self, u: Floats) -> LocalExpansion:
        """The log integrand up to a constant, with its derivatives, at u of (effects, units)."""
        values = np.ones((len(u) + 1, u.shape[1]))
        values[1:] = self.factor @ u
        slopes = -np.einsum("ijn,jn->in", self._form, values)
        value = np.einsum("in,in->n", slopes, values) - np.einsum("in,in->n", u, u)
        total = LocalExpansion(value / 2, slopes[1:], self._form[1:, 1:].copy())
        for term in self.terms if len(u) else ():
            term.add_local(values, total)
        precision = _between(self.factor, total.precision, np.eye(len(u)))
        return LocalExpansion(total.value, self.factor.T @ total.gradient - u, precision)


def _between(matrix: Floats, forms: Floats, added: Floats) -> Floats:
    """matrix' form matrix + added, with the units last."""
    size, _, units = forms.shape
    half = (matrix.T @ forms.reshape(size, size * units)).reshape(forms.shape)
    return np.asarray(matrix.T @ half + added[:, :, None])


def _inverse_roots(precisions: Floats) -> Floats:
    """Lower Cholesky factors of the inverses, with the units last. NaN where there is none.

    LAPACK takes one small matrix at a time, and a call costs more than its arithmetic.
    """
    left = precisions.copy()
    roots = np.zeros_like(left)
    for k in reversed(range(len(left))):
        roots[k, k], scale = 1, 1 / np.sqrt(left[k, k])
        roots[k:, k] *= scale
        if k:
            column = left[:k, k] * scale
            left[:k, :k] -= column[:, None] * column
            roots[k:, :k] -= roots[k:, k, None] * column
    return roots
