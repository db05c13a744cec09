"""Each unit's score and information, as posterior means of those of the complete data.

The effects are b = L u with u standard normal, so an entry of L acts like a coefficient of u. The
derivatives of the normal density of b would do as well, but they grow without bound as the
covariance turns singular, and any integration error grows with them.
"""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.terms.base import Curvature, Derivatives
from jmreport.model.parameters.covariance import Covariance
from jmreport.model.quadrature.nodes import Posterior
from jmreport.model.stacks import transposed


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
        covariance, units = self.covariance, len(posterior.weights)
        scores = np.zeros((units, self.size))
        by_entry = np.zeros((units, covariance.size, covariance.size))
        for term in terms:
            score, of_term = term.means(posterior)
            scores[:, term.parameters] += score
            by_entry[:, term.effects, : of_term.shape[2]] += of_term
        scores[:, covariance.places] = by_entry[:, covariance.rows, covariance.columns] * self.steps
        return scores

    def information(
        self, terms: Sequence[Derivatives], posterior: Posterior, scores: Floats
    ) -> Floats:
        """(units, parameters, parameters), by Louis's identity.

        It is the mean complete-data information, less the variance of the complete-data score.
        `deviations` holds that score less its mean, as (units, parameters, nodes).
        """
        covariance, (units, n_nodes) = self.covariance, posterior.weights.shape
        deviations = np.repeat(-scores[:, :, None], n_nodes, axis=2)
        gradients = np.zeros((units, covariance.size, n_nodes))
        information = np.zeros((units, self.size, self.size))
        for term in terms:
            curvature = term.curvature(posterior)
            sub_grid = curvature.node_scores.shape[2]
            cells = (n_nodes // sub_grid, sub_grid)
            runs = _runs(term.parameters)
            for rows, term_rows in runs:
                of_term = deviations.reshape(units, self.size, *cells)[:, rows]
                of_term += curvature.node_scores[:, term_rows, None]
            of_effects = gradients.reshape(units, covariance.size, *cells)[:, term.effects]
            of_effects += curvature.node_gradients[:, :, None]
            for (rows, term_rows), (columns, term_columns) in product(runs, runs):
                information[:, rows, columns] -= curvature.mean_hessian[:, term_rows, term_columns]
            self._through_effects(information, term, curvature)
        u = posterior.nodes.u[:, 1:]
        places = np.arange(self.size)[covariance.places]
        for k, place in enumerate(places):
            moved = gradients[:, covariance.rows[k]] * u[:, covariance.columns[k]]
            deviations[:, place] += moved * self.steps[k] if covariance.on_diagonal[k] else moved
        logged = covariance.diagonal_places
        information[:, logged, logged] -= scores[:, logged]
        deviations *= np.sqrt(posterior.weights)[:, None, :]
        return cast(Floats, information - deviations @ transposed(deviations))

    def summed_information(
        self, terms: Sequence[Derivatives], posterior: Posterior, scores: Floats, weights: Floats
    ) -> Floats:
        """(parameters, parameters): `information`, summed with the units' weights."""
        total = np.zeros((self.size, self.size))
        for term in terms:
            if term.summed_hessian:
                total[np.ix_(term.parameters, term.parameters)] -= term.summed_hessian(weights)
        if others := [term for term in terms if not term.summed_hessian]:
            scores = scores if len(others) == len(terms) else self.scores(others, posterior)
            total += np.tensordot(weights, self.information(others, posterior, scores), 1)
        return total

    def _through_effects(self, information: Floats, term: Derivatives, found: Curvature) -> None:
        """Subtract the term's second derivatives that involve an entry of L."""
        covariance, first, stop = self.covariance, term.effects.start, term.effects.stop
        entries = slice(*np.searchsorted(covariance.rows, [first, stop]))
        rows, columns = covariance.rows[entries] - first, covariance.columns[entries]
        if not len(rows):
            return
        steps, width = self.steps[entries], found.crossed.shape[-1]
        start = covariance.places.start
        in_theta = slice(start + entries.start, start + entries.stop)
        crossed = found.crossed[:, :, rows, columns] * steps
        information[:, term.parameters, in_theta] -= crossed
        information[:, in_theta, term.parameters] -= transposed(crossed)
        pairs = np.add.outer(rows * (stop - first), rows), np.add.outer(columns * width, columns)
        flat = found.effect_hessian.reshape(len(information), -1).take(
            pairs[0] * width**2 + pairs[1], axis=1
        )
        information[:, in_theta, in_theta] -= flat * np.outer(steps, steps)


def _runs(places: Ints) -> list[tuple[slice, slice]]:
    """Each stretch of consecutive places, and where it lies among them. Slices are far quicker."""
    edges = [*np.flatnonzero(np.diff(places, prepend=-2) != 1), len(places)]
    return [(slice(places[a], places[a] + b - a), slice(a, b)) for a, b in pairwise(edges)]
