"""Errors with any covariance over the visits that subjects share: the MMRM."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import LOG_TWO_PI, Floats, Ints
from jmreport.model.dataset import Measurements
from jmreport.model.families import Family
from jmreport.model.families.extended.unstructured import UnstructuredErrors
from jmreport.model.likelihood.terms.base import (
    BoundTerm,
    Curvature,
    Derivatives,
    Expansion,
    LikelihoodTerm,
)
from jmreport.model.measurements.base import HistoryTerms
from jmreport.model.measurements.independent import IndependentTerm
from jmreport.model.measurements.normal import Innovations, NormalRows
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.quadrature.nodes import Nodes, Posterior
from jmreport.model.stacks import flattened, outer, transposed

LEAST_FIRST_EIGENVALUE = 1e-3


@dataclass(frozen=True)
class Attendance:
    """Some rows on a grid of units by visits. Units with the same visits share a *pattern*."""

    family: UnstructuredErrors
    cells: tuple[Ints, Ints]
    pattern: Ints
    """Of each unit."""
    seen: Floats
    """(patterns, visits, visits): 1 where both visits have a row."""

    @staticmethod
    def of(family: Family, rows: Measurements, units: int) -> Attendance:
        assert isinstance(family, UnstructuredErrors)
        visit, bits = family.places(rows.time), 1 << np.arange(len(family.visits))
        codes = np.zeros(units, np.intp)
        np.bitwise_or.at(codes, rows.unit, bits[visit])
        codes, pattern = np.unique(codes, return_inverse=True)
        seen = (codes[:, None] & bits > 0).astype(float)
        return Attendance(family, (rows.unit, visit), pattern, outer(seen, seen))

    def padded(self, values: Floats) -> Floats:
        """From (rows, ...) to (units, visits, ...), with zeros."""
        grid = np.zeros((len(self.pattern), len(self.family.visits), *values.shape[1:]))
        grid[self.cells] = values
        return grid

    def factors(self, ancillary: Floats) -> tuple[Floats, Floats]:
        """For each pattern, the inverse of its covariance's Cholesky factor, padded with zeros, and
        that factor's diagonal, padded with ones."""
        root = self.family.root(ancillary)
        roots = np.linalg.cholesky(np.where(self.seen, root @ root.T, np.eye(len(root))))
        return np.linalg.inv(roots) * self.seen, np.diagonal(roots, axis1=1, axis2=2)


class UnstructuredRows(NormalRows):
    """The endpoint has no random effects, so its term is a constant in b."""

    is_lean = False
    sums_hessian = True

    @staticmethod
    def serves(family: Family) -> bool:
        return family.serial == "unstructured"

    def innovations(self, family: Family, ancillary: Floats, rows: Measurements) -> Innovations:
        grid = Attendance.of(family, rows, int(rows.unit.max(initial=-1)) + 1)
        inverses, sds = grid.factors(ancillary)
        maps = (sds[:, :, None] * inverses)[grid.pattern]
        return Innovations(
            sds[grid.pattern][grid.cells], lambda errors: (maps @ grid.padded(errors))[grid.cells]
        )

    def term(self, endpoint: ScaledEndpoint, rows: Measurements, subjects: Ints) -> LikelihoodTerm:
        data = IndependentTerm.of(endpoint, rows, subjects)
        grid = Attendance.of(endpoint.family, rows, len(subjects))
        response, fixed = grid.padded(rows.y - data.offset), grid.padded(data.fixed)
        return UnstructuredTerm(endpoint, data.parameters, grid, response, fixed)

    def histories(
        self, endpoint: ScaledEndpoint, theta: Floats, rows: Measurements, subjects: Ints
    ) -> HistoryTerms:
        return lambda starts, counts: BoundTerm()

    def first_state(self, family: Family, units: int, rng: np.random.Generator) -> Floats:
        """z, where a unit's errors at all the visits are L z."""
        assert isinstance(family, UnstructuredErrors)
        return rng.standard_normal((units, len(family.visits)))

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
        assert isinstance(family, UnstructuredErrors)
        cells = rows.unit, family.places(rows.time)
        if scores is not None:
            state[cells] = scores
        return np.asarray(eta + (state @ family.root(ancillary).T)[cells])

    def start(
        self, family: Family, ancillary: Floats, rows: Measurements, residuals: Floats
    ) -> Floats:
        """The residuals' correlations by pairs, shrunk if they are not positive definite."""
        grid = Attendance.of(family, rows, int(rows.unit.max()) + 1)
        values, seen = grid.padded(residuals), grid.padded(np.ones(len(rows)))
        squares = (values**2).T @ seen + 1e-6 * np.mean(residuals**2)
        matrix = values.T @ values / np.sqrt(squares * squares.T)
        least = np.linalg.eigvalsh(matrix)[0]
        shrinkage = 1 + max(LEAST_FIRST_EIGENVALUE - least, -2 * least, 0)
        sds = np.sqrt(np.diag(squares) / np.maximum(seen.sum(axis=0), 1))
        return family.internal(np.append(sds, matrix[grid.family.pairs] / shrinkage), 0.0)


@dataclass(frozen=True)
class UnstructuredTerm:
    endpoint: ScaledEndpoint
    parameters: Ints
    grid: Attendance
    response: Floats
    """(units, visits)"""
    fixed: Floats
    """(units, visits, coefficients)"""

    def at(self, theta: Floats) -> BoundUnstructured:
        return BoundUnstructured(self, theta)


class BoundUnstructured(BoundTerm):
    """The normal log density of each unit's residuals r, with (35) in docs/algorithm.md.

    Ω is the inverse of the covariance of its visits, padded with zeros, and `weighted` is Ω r.
    """

    def __init__(self, data: UnstructuredTerm, theta: Floats) -> None:
        self.data, self.ancillary, grid = data, theta[data.endpoint.ancillary], data.grid
        inverses, sds = grid.factors(self.ancillary)
        self.precisions = transposed(inverses) @ inverses
        residuals = data.response - data.fixed @ theta[data.endpoint.beta]
        self.weighted = np.vecdot(self.precisions[grid.pattern], residuals[:, None])
        constants = 2 * np.log(sds).sum(axis=1) + LOG_TWO_PI * np.trace(grid.seen, 0, 1, 2)
        self.deviance = np.vecdot(self.weighted, residuals) + constants[grid.pattern]

    def add_quadratic(self, form: Floats) -> None:
        form[0, 0] += self.deviance

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        places = self.data.parameters, self.data.endpoint.effects
        return Expansion(None, Derivatives(*places, self._means, self._curvature, self._summed))

    @cached_property
    def _moves(self) -> tuple[Ints, Floats, Floats]:
        """Each parameter a moves one row v of L, by d_a. This gives v, d and m_a = L d_a, the last
        two as (visits, parameters). The derivative of Σ is then e_v m_a' + m_a e_v'."""
        family = self.data.grid.family
        (later, earlier), unit = family.pairs, family.correlation_root(self.ancillary)
        root = family.root(self.ancillary)
        across = np.eye(len(root))[earlier] - unit[later] * unit[later, earlier, None]
        moves = np.vstack([root, across * np.diag(root)[later, None]]).T
        return np.append(np.arange(len(root)), later), moves, root @ moves

    @cached_property
    def _scores(self) -> Floats:
        (row, _, moved), weighted = self._moves, self.weighted
        traces = (self.precisions @ moved)[:, row, np.arange(len(row))][self.data.grid.pattern]
        beta = (weighted[:, None] @ self.data.fixed)[:, 0]
        return np.hstack([beta, weighted[:, row] * (weighted @ moved) - traces])

    def _means(self, posterior: Posterior) -> tuple[Floats, Floats]:
        return self._scores, np.empty((len(self._scores), 0, 0))

    def _curvature(self, posterior: Posterior) -> Curvature:
        (row, moves, moved), weighted, data = self._moves, self.weighted, self.data
        units, size = self._scores.shape
        own, overlaps = slice(size - len(row), size), moves.T @ moves
        # How r less its mean moves with β, and how Σ Ω r moves with each other parameter.
        pulls = moved * weighted[:, None, row]
        pulls[:, row, np.arange(len(row))] += weighted @ moved
        pulls = np.concatenate([data.fixed, pulls], axis=2)
        hessian = -transposed(pulls) @ (self.precisions[data.grid.pattern] @ pulls)
        through = self.precisions @ moved
        between = self.precisions[:, row[:, None], row]
        shared = through[:, row] * transposed(through[:, row])
        shared += between * (moved.T @ through - overlaps)
        hessian[:, own, own] += shared[data.grid.pattern]
        hessian[:, own, own] += outer(weighted[:, row], weighted[:, row]) * overlaps
        self._add_bend_of_rows(hessian[:, own, own], self._scores[:, own])
        nothing = np.empty((units, 0, 1))
        crossed = np.empty((units, size, 0, 0))
        return Curvature(self._scores[:, :, None], nothing, hessian, crossed, (nothing, nothing))

    def _summed(self, weights: Floats) -> Floats:
        """The sum of `_curvature`'s Hessians. It is taken by the entries of Σ, in one matrix
        product, and only then carried to the parameters."""
        (row, moves, moved), data = self._moves, self.data
        (units, visits, width), own = data.fixed.shape, np.arange(len(row))
        halves = np.zeros((visits, visits, len(row)))
        halves[row, :, own] = moved.T
        slopes = (halves + halves.swapaxes(0, 1)).reshape(-1, len(row))
        precisions, pulled = self.precisions[data.grid.pattern], weights[:, None] * self.weighted
        scaled, squares = weights[:, None, None] * precisions, outer(pulled, self.weighted)
        pairs = flattened(precisions).T @ flattened(scaled / 2 - squares)
        pairs = np.moveaxis(pairs.reshape((visits,) * 4), 3, 0).reshape(pairs.shape)
        excess = (squares - scaled).sum(axis=0)[row[:, None], row]
        second = slopes.T @ pairs @ slopes + excess * (moves.T @ moves)
        self._add_bend_of_rows(second[None], weights[None] @ self._scores[:, width:])
        through = precisions @ data.fixed
        crossed = -(pulled.T @ through.reshape(units, -1)).reshape(visits**2, width).T @ slopes
        of_beta = -np.tensordot(weights[:, None, None] * data.fixed, through, ((0, 1), (0, 1)))
        return np.block([[of_beta, crossed], [crossed.T, second]])

    def _add_bend_of_rows(self, hessian: Floats, scores: Floats) -> None:
        """A row of L has second derivatives that combine its first ones, and so the scores."""
        family = self.data.grid.family
        (later, earlier), unit = family.pairs, family.correlation_root(self.ancillary)
        for visit, inverse_length in enumerate(np.diag(unit)):
            own = len(unit) + np.flatnonzero(later == visit)
            direction = unit[visit, earlier[own - len(unit)]]
            hessian[:, visit, visit] += scores[:, visit]
            hessian[:, visit, own] += scores[:, own]
            hessian[:, own, visit] += scores[:, own]
            half = outer(scores[:, own], direction)
            across = (np.eye(len(own)) - outer(direction, direction)) * inverse_length
            bend = half + transposed(half) + scores[:, visit, None, None] * across
            hessian[:, own[:, None], own] -= inverse_length * bend
