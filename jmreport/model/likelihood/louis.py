"""Each unit's score and information, as posterior means of those of the complete data.

The effects are b = L u with u standard normal, so an entry of L acts like a coefficient of u. The
derivatives of the normal density of b would do as well, but they grow without bound as the
covariance turns singular, and any integration error grows with them.
"""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.terms.base import Curvature, Derivatives
from jmreport.model.parameters.covariance import Covariance
from jmreport.model.quadrature.nodes import Posterior
from jmreport.model.stacks import outer, total, total_product, transposed

# Few enough to stay in the processor's cache.
SCORES_AT_ONCE = 250_000


class Louis:
    """Assembles the terms' derivatives, by (8), (9) and (10) in docs/algorithm.md.

    `size` is the length of θ. `steps` holds the derivative of each entry of L by its parameter,
    which is the entry itself on the log diagonal, and otherwise 1.
    """

    def __init__(self, covariance: Covariance, factor: Floats, size: int) -> None:
        self.covariance, self.size = covariance, size
        entries = factor[covariance.rows, covariance.columns]
        self.steps = np.where(covariance.on_diagonal, entries, 1.0)

    def scores(self, terms: Sequence[Derivatives], posterior: Posterior) -> Floats:
        """(units, parameters): the posterior mean of the complete-data score."""
        return self.with_entries(*self.means(terms, posterior))

    def means(self, terms: Sequence[Derivatives], posterior: Posterior) -> tuple[Floats, Floats]:
        """The terms' `means`, added up."""
        covariance, units = self.covariance, len(posterior.weights)
        scores = np.zeros((units, self.size))
        by_entry = np.zeros((units, covariance.size, 1 + covariance.size))
        for term in terms:
            score, of_term = term.means(posterior)
            scores[:, term.parameters] += score
            by_entry[:, term.effects, : of_term.shape[2]] += of_term
        return scores, by_entry

    def with_entries(self, scores: Floats, by_entry: Floats) -> Floats:
        """The scores, with those of L filled in from the mean of g (1, u)'."""
        rows, columns = self.covariance.rows, 1 + self.covariance.columns
        scores[:, self.covariance.places] = by_entry[:, rows, columns] * self.steps
        return scores

    def information(
        self,
        terms: Sequence[Derivatives],
        posterior: Posterior,
        scores: Floats,
        weights: Floats | None,
    ) -> Floats:
        """Louis's identity: the mean complete-data information, less the variance of the
        complete-data score.

        It is (units, parameters, parameters). With the units' `weights` it is their sum, as
        (1, parameters, parameters), and no unit's own matrix is ever formed.
        """
        information = np.zeros((len(scores) if weights is None else 1, self.size, self.size))
        if weights is not None and any(term.summed_hessian for term in terms):
            for term in terms:
                if term.summed_hessian:
                    places = np.ix_(term.parameters, term.parameters)
                    information[0][places] -= term.summed_hessian(weights)
            terms = [term for term in terms if not term.summed_hessian]
            scores = self.scores(terms, posterior)
        found = [term.curvature(posterior) for term in terms]
        for term, curvature in zip(terms, found, strict=True):
            hessian, runs = curvature.hessian(weights), runs_of(term.parameters)
            for (rows, term_rows), (columns, term_columns) in product(runs, runs):
                information[:, rows, columns] -= hessian[:, term_rows, term_columns]
            self._through_effects(information, term, curvature, weights)
        logged = self.covariance.diagonal_places
        information[:, logged, logged] -= total(scores[:, logged], weights)
        if not self.covariance.size:
            return information
        roots = np.sqrt(posterior.weights * (1 if weights is None else weights[:, None]))
        at_once = max(1, SCORES_AT_ONCE // (self.size * roots.shape[1]))
        for part in (slice(first, first + at_once) for first in range(0, len(roots), at_once)):
            each = self._node_scores(terms, found, posterior.nodes.u[part], roots[part], part)
            if weights is None:
                each = each.swapaxes(0, 1)
                information[part] -= each @ transposed(each) - outer(scores[part], scores[part])
            else:
                each = each.reshape(self.size, -1)
                information -= each @ each.T
        if weights is not None:
            information += scores.T @ (scores * weights[:, None])
        return information

    def _node_scores(
        self,
        terms: Sequence[Derivatives],
        found: Sequence[Curvature],
        u: Floats,
        roots: Floats,
        units: slice,
    ) -> Floats:
        """The complete-data score times `roots`, as (parameters, some units, nodes)."""
        covariance, (count, n_nodes) = self.covariance, roots.shape
        first, stop = covariance.places.start, covariance.places.stop
        scores = np.empty((self.size, count, n_nodes))
        gradients = np.zeros((covariance.size, count, n_nodes))
        scores[:first] = scores[stop:] = 0
        for term, curvature in zip(terms, found, strict=True):
            cells = count, -1, curvature.node_scores.shape[2]
            by_cell, own = scores.reshape(self.size, *cells), curvature.node_scores[units]
            for rows, term_rows in runs_of(term.parameters):
                by_cell[rows] += own[:, term_rows, None].swapaxes(0, 1)
            of_effects = gradients.reshape(covariance.size, *cells)[term.effects]
            of_effects += curvature.node_gradients[units, :, None].swapaxes(0, 1)
        scores[:first] *= roots
        scores[stop:] *= roots
        gradients *= roots
        entries = zip(scores[first:stop], covariance.rows, covariance.columns, strict=True)
        for own, row, column in entries:
            np.multiply(gradients[row], u[:, 1 + column], out=own)
        scores[covariance.diagonal_places] *= self.steps[covariance.on_diagonal, None, None]
        return scores

    def _through_effects(
        self, information: Floats, term: Derivatives, found: Curvature, weights: Floats | None
    ) -> None:
        """Subtract the term's second derivatives that involve an entry of L."""
        covariance, first, stop = self.covariance, term.effects.start, term.effects.stop
        entries = slice(*np.searchsorted(covariance.rows, [first, stop]))
        rows, columns = covariance.rows[entries] - first, 1 + covariance.columns[entries]
        if not len(rows):
            return
        steps, width = self.steps[entries], found.crossed.shape[-1]
        start = covariance.places.start
        in_theta = slice(start + entries.start, start + entries.stop)
        crossed = total(found.crossed, weights)[:, :, rows, columns] * steps
        information[:, term.parameters, in_theta] -= crossed
        information[:, in_theta, term.parameters] -= transposed(crossed)
        in_b, in_u = found.effect_hessian
        if in_b.shape[1] > in_b.shape[2]:
            whole = total(transposed(in_b) @ in_u, weights)
        else:
            whole = total_product(in_b, in_u, weights)
        pairs = np.add.outer(rows * (stop - first), rows), np.add.outer(columns * width, columns)
        flat = whole.reshape(len(information), -1).take(pairs[0] * width**2 + pairs[1], axis=1)
        information[:, in_theta, in_theta] -= flat * np.outer(steps, steps)


def runs_of(places: Ints) -> list[tuple[slice, slice]]:
    """Each stretch of consecutive places, and where it lies among them. Slices are far quicker."""
    own = places.tolist()
    edges = [k for k, place in enumerate(own) if not k or place != own[k - 1] + 1] + [len(own)]
    return [(slice(own[a], own[a] + b - a), slice(a, b)) for a, b in pairwise(edges)]
