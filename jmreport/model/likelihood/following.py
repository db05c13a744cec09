"""Derivatives taken while u follows its posterior: (39) in docs/algorithm.md.

With u held still, a well-measured effect has complete-data scores many times as wide as the
observed ones, and any integration error is multiplied by as much. A change of variables leaves the
integral as it is, and takes that part out at every node.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.louis import Louis, runs_of
from jmreport.model.likelihood.terms.base import Curvature, Derivatives
from jmreport.model.quadrature.nodes import Posterior
from jmreport.model.stacks import flattened, outer, transposed


class Following:
    """One block's scores and information. No term may lie on a sub-grid.

    u moves by M for a parameter outside L, and by K[:, j] uₖ for the entry (j, k) of L. The terms
    and the density of u then act as one term, to which Louis's identity applies as it stands.
    """

    def __init__(self, louis: Louis, terms: Sequence[Derivatives], posterior: Posterior) -> None:
        self.louis, self.terms, self.posterior = louis, terms, posterior
        self.factor, self.moments = posterior.nodes.u_to_b[1:, 1:], posterior.moments
        self.centre = self.moments[:, 0, 1:]
        # The mean of g (1, u)', where g is the gradient in b, and the same for the gradient in u.
        self.in_b = louis.means(terms, posterior)[1]
        self.in_u = self.factor.T @ self.in_b - self.moments[:, 1:]
        self.k = transposed(self.in_b[:, :, 1:]) - outer(self.centre, self.in_b[:, :, 0])
        self.by_entry = self.in_b + transposed(self.k) @ self.in_u
        self.by_entry[:, :, 1:] += transposed(self.k)

    @cached_property
    def scores(self) -> Floats:
        """(units, parameters). M is Cov(u, score), so its part is a mean under tilted weights."""
        nodes, gradient = self.posterior.nodes, self.in_u[:, :, 0]
        row = np.column_stack([1 - np.vecdot(gradient, self.centre), gradient])
        tilts = nodes.linear(row[:, None] @ nodes.z_to_u)[:, 0]
        scores = self.louis.means(self.terms, Posterior(nodes, self.posterior.weights * tilts))[0]
        return self.louis.with_entries(scores, self.by_entry)

    def information(self, weights: Floats | None) -> Floats:
        """As `Louis.information`."""
        louis, covariance, k = self.louis, self.louis.covariance, self.k
        places = np.unique(np.concatenate([term.parameters for term in self.terms]))
        means, effects = (self.scores[:, places], self.by_entry), slice(0, covariance.size)
        whole = Derivatives(places, effects, lambda _: means, lambda _: self._as_one(places))
        # The Jacobian of the change adds a constant to an entry's score, which has no variance.
        rows, columns, scores = covariance.rows, covariance.columns, self.scores.copy()
        constants = k[:, columns, rows] * louis.steps
        scores[:, covariance.places] -= constants
        information = louis.information([whole], self.posterior, scores, weights)
        # What is left pairs each entry's row with the other's column.
        left = flattened(self.in_b[:, :, 1:] - transposed(k) / 2)
        if weights is None:
            pairs = outer(left, flattened(k))
        else:
            pairs = ((left.T * weights) @ flattened(k))[None]
            constants = (weights @ constants)[None]
        size = covariance.size
        pairs = pairs[:, np.add.outer(rows * size, columns), np.add.outer(columns * size, rows)]
        pairs *= np.outer(louis.steps, louis.steps)
        information[:, covariance.places, covariance.places] -= pairs + transposed(pairs)
        logged = covariance.diagonal_places
        information[:, logged, logged] -= constants[:, covariance.on_diagonal]
        return information

    def _as_one(self, places: Ints) -> Curvature:
        """The curvature of all terms and the density of u, by the parameters at `places` and L."""
        posterior, factor, k = self.posterior, self.factor, self.k
        (units, count), size = posterior.weights.shape, len(factor)
        scores, gradients = np.zeros((units, len(places), count)), np.zeros((units, size, count))
        hessian = np.zeros((units, len(places), len(places)))
        crossed = np.zeros((units, len(places), size, size + 1))
        bends = np.zeros((units, size, size, size + 1))
        # How b moves with each row of L.
        w = np.eye(size) + factor @ k
        in_b, in_u = [-flattened(transposed(k) @ k)[:, None]], [flattened(self.moments)[:, None]]
        for term in self.terms:
            own, mine = term.curvature(posterior), term.effects
            at, width = np.searchsorted(places, term.parameters), mine.stop - mine.start
            for rows, term_rows in (runs := runs_of(at)):
                scores[:, rows] += own.node_scores[:, term_rows]
            gradients[:, mine] += own.node_gradients
            hessian[:, at[:, None], at] += own.hessian(None)
            if not width:
                continue
            for rows, term_rows in runs:
                crossed[:, rows, mine] += own.crossed[:, term_rows]
            left, right = own.effect_hessian
            if left.shape[1] > width**2:
                left, right = np.eye(width**2)[None], transposed(left) @ right
            first = transposed(left) @ right[:, :, : size + 1]
            bends[:, mine, mine] += first.reshape(units, width, width, size + 1)
            squares, moved = left.reshape(*left.shape[:2], width, width), w[:, None, mine]
            in_b.append(flattened(transposed(moved) @ squares @ moved))
            in_u.append(right)
        u = posterior.nodes.u[:, 1:]
        m = ((u - self.centre[:, :, None]) * posterior.weights[:, None]) @ transposed(scores)
        along_u, moves = factor.T @ gradients - u, factor @ m
        scores += transposed(m) @ along_u
        gradients += transposed(k) @ along_u
        half = (crossed[..., 0] + transposed(moves) @ bends[..., 0] / 2) @ moves
        hessian += half + transposed(half) - transposed(m) @ m
        crossed += (transposed(moves) @ flattened(bends)).reshape(crossed.shape)
        crossed = transposed(w)[:, None] @ crossed
        crossed -= (transposed(m) @ k)[..., None] * self.moments[:, None, :1]
        crossed[..., 1:] += self.in_b[:, None, :, :1] * transposed(m)[:, :, None]
        summands = np.concatenate(in_b, axis=1), np.concatenate(in_u, axis=1)
        return Curvature(scores, gradients, hessian, crossed, summands)
