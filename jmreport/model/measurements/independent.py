"""Rows that are independent given the random effects, from any family."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr

from jmreport.model.arrays import Floats, Ints, ranges
from jmreport.model.by_unit import ByUnit
from jmreport.model.dataset import Measurements
from jmreport.model.families import Density, Family
from jmreport.model.likelihood.terms.base import Curvature, Derivatives, Expansion, LikelihoodTerm
from jmreport.model.measurements.base import HistoryTerms, MeasurementModel
from jmreport.model.measurements.responses import Responses, Visits
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint, indices
from jmreport.model.quadrature.nodes import Nodes, Posterior
from jmreport.model.stacks import products, transposed


class IndependentRows(MeasurementModel):
    @staticmethod
    def serves(family: Family) -> bool:
        return True

    def term(self, endpoint: ScaledEndpoint, rows: Measurements, subjects: Ints) -> LikelihoodTerm:
        return IndependentTerm.of(endpoint, rows, subjects)

    def histories(
        self, endpoint: ScaledEndpoint, theta: Floats, rows: Measurements, subjects: Ints
    ) -> HistoryTerms:
        loadings = endpoint.loadings(theta, subjects[rows.unit], rows.time)
        family = endpoint.source.family_at(subjects[rows.unit], rows.time)

        def term(starts: Ints, counts: Ints) -> Responses:
            unit, index = ranges(starts, counts)
            random, y = loadings[:, 1:].take(index, axis=0), rows.y[index]
            visits = Visits(len(counts), unit, endpoint.effects, random, y, family.take(index))
            return Responses(visits, loadings[:, 0].take(index), theta[endpoint.ancillary])

        return term

    def sample(
        self,
        family: Family,
        ancillary: Floats,
        rows: Measurements,
        eta: Floats,
        scores: Floats | None,
        state: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        if scores is None:
            return family.sample(eta, ancillary, rng)
        return family.quantile(ndtr(np.clip(scores, -8, 8)), eta, ancillary)


@dataclass(frozen=True)
class IndependentTerm:
    """One endpoint's rows in a block, with the scaled design that their derivatives need."""

    endpoint: ScaledEndpoint
    visits: Visits
    fixed: Floats
    offset: Floats

    @staticmethod
    def of(endpoint: ScaledEndpoint, values: Measurements, subjects: Ints) -> IndependentTerm:
        rows = endpoint.rows(subjects[values.unit], values.time)
        family = endpoint.source.family_at(subjects[values.unit], values.time)
        visits = Visits(len(subjects), values.unit, endpoint.effects, rows.random, values.y, family)
        return IndependentTerm(endpoint, visits, rows.fixed, rows.offset)

    @cached_property
    def parameters(self) -> Ints:
        return indices(self.endpoint.beta, self.endpoint.ancillary)

    @cached_property
    def columns(self) -> list[tuple[slice, Floats, ByUnit]]:
        """The chain rule from a family's arguments to θ.

        There is one entry for the predictor, then one for each ancillary parameter. It holds the
        places among `parameters` that act on that argument, its derivatives by them as (rows,
        places), and the same as a ByUnit.
        """
        (rows, size), visits = self.fixed.shape, self.visits
        ancillary = (slice(k, k + 1) for k in range(size, len(self.parameters)))
        first = slice(0, size), self.fixed, visits.by_unit(self.fixed)
        return [first, *((place, np.ones((rows, 1)), visits.ones) for place in ancillary)]

    def at(self, theta: Floats) -> BoundIndependent:
        return BoundIndependent(self, theta)


class BoundIndependent(Responses):
    """The rows at given parameters, with the derivatives of (11) in docs/algorithm.md."""

    def __init__(self, data: IndependentTerm, theta: Floats) -> None:
        endpoint, self.data = data.endpoint, data
        base = data.offset + data.fixed @ theta[endpoint.beta]
        super().__init__(data.visits, base, theta[endpoint.ancillary])

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        density = self.density(nodes, order)
        derivatives = Derivatives(
            self.data.parameters,
            self.visits.effects,
            partial(self._means, density),
            partial(self._curvature, density),
        )
        return Expansion(self.visits.ones.sums(density.log)[0], derivatives)

    def _on_sub_grid(self, posterior: Posterior) -> tuple[Floats, Floats]:
        """The weights of the nodes at which this endpoint's effects differ, and (1, u) there.

        The weights are (units, nodes), and (1, u) is (units, 1 + the coordinates that span those
        nodes, nodes).
        """
        nodes, mine = posterior.nodes, self.visits.effects
        period = nodes.period(mine)
        spanning = nodes.z_to_u[:, : None if period == len(nodes.grid) else mine.stop + 1]
        return posterior.folded(period), nodes.linear(spanning, period)

    def _scores(self, first: list[Floats]) -> Floats:
        """From each argument's derivatives, (rows, ...), to (units, parameters, ...)."""
        pairs = zip(self.data.columns, first, strict=True)
        return np.concatenate([by_unit.sums(part) for (*_, by_unit), part in pairs]).swapaxes(0, 1)

    def _means(self, density: Density, posterior: Posterior) -> tuple[Floats, Floats]:
        mass, u = self._on_sub_grid(posterior)
        by_row = mass.take(self.visits.unit, axis=0)
        gradients = self.visits.loadings.sums(density.first[0]) * mass
        scores = self._scores([np.einsum("rk,rk->r", part, by_row) for part in density.first])
        return scores, np.einsum("ink,njk->nij", gradients, u)

    def _curvature(self, density: Density, posterior: Posterior) -> Curvature:
        (mass, u), visits, columns = self._on_sub_grid(posterior), self.visits, self.data.columns
        by_row, size, width = mass[visits.unit], len(self.data.parameters), visits.random.shape[1]
        weighted_u = (u * mass[:, None])[visits.unit]
        hessian = np.zeros((visits.units, size, size))
        crossed = np.zeros((visits.units, size, width, u.shape[1]))
        for (i, j), second in density.second.items():
            (left, slopes, _), (right, _, by_unit) = columns[i], columns[j]
            part = by_unit.sums(slopes * np.vecdot(second, by_row)[:, None]).swapaxes(0, 1)
            hessian[:, right, left], hessian[:, left, right] = part, transposed(part)
            if i == 0:
                along_u = np.vecdot(weighted_u, second[:, None])[:, None]
                crossed[:, right] = by_unit.sums(visits.random[:, :, None] * along_u).swapaxes(0, 1)
        bends = (visits.squares.sums(density.second[0, 0]) * mass).swapaxes(0, 1)
        if width**2 < u.shape[1]:
            # The products of u with itself would be the larger array.
            each = (bends[:, :, None] * u[:, None]).reshape(visits.units, -1, u.shape[2])
            squares = (each @ transposed(u)).reshape(visits.units, width**2, u.shape[1] ** 2)
            effect_hessian = np.eye(width**2)[None], squares
        else:
            effect_hessian = transposed(bends), transposed(products(u))
        return Curvature(
            self._scores(density.first),
            visits.loadings.sums(density.first[0]).swapaxes(0, 1),
            hessian,
            crossed,
            effect_hessian,
        )
