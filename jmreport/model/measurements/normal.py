"""An endpoint with normal errors, through each unit's sums of squares and products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import LOG_TWO_PI, Floats, Ints
from jmreport.model.dataset import Dataset, Measurements
from jmreport.model.families import Family
from jmreport.model.families.extended.spread import Spread
from jmreport.model.families.gaussian import Gaussian
from jmreport.model.likelihood.terms.base import (
    BoundTerm,
    Curvature,
    Derivatives,
    Expansion,
    LikelihoodTerm,
    after_one,
)
from jmreport.model.measurements.base import GivenEarlier, HistoryTerms
from jmreport.model.measurements.independent import IndependentRows, IndependentTerm
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.quadrature.nodes import Nodes, Posterior
from jmreport.model.stacks import (
    each_times,
    flattened,
    outer,
    stack_times,
    total,
    total_product,
    transposed,
)

WIDE = 4


@dataclass(frozen=True)
class Innovations:
    """Each row's error less its mean given the unit's earlier errors.

    They are independent, with the SDs `sds`. `of` is the linear map from errors to innovations, and
    takes and gives (rows, columns).
    """

    sds: Floats
    of: Callable[[Floats], Floats] = np.asarray

    def standardized(self, columns: Floats) -> Floats:
        return self.of(columns) / self.sds[:, None]


class NormalRows(IndependentRows):
    """Independent normal errors of one variance, whose cost does not grow with the visits."""

    is_normal = True
    is_lean = True

    @staticmethod
    def serves(family: Family) -> bool:
        return family.normal_errors

    def innovations(self, family: Family, ancillary: Floats, rows: Measurements) -> Innovations:
        return Innovations(np.broadcast_to(np.exp(family.in_rows(ancillary)[0]), len(rows)))

    def term(self, endpoint: ScaledEndpoint, rows: Measurements, subjects: Ints) -> LikelihoodTerm:
        return NormalTerm.of(IndependentTerm.of(endpoint, rows, subjects))

    def histories(
        self, endpoint: ScaledEndpoint, theta: Floats, rows: Measurements, subjects: Ints
    ) -> HistoryTerms:
        """From running sums of Z'Σ⁻¹(r, Z), so that any history costs one subtraction."""
        family = endpoint.source.family_at(subjects[rows.unit], rows.time)
        columns = endpoint.loadings(theta, subjects[rows.unit], rows.time)
        columns[:, 0] = rows.y - columns[:, 0]
        columns = self.innovations(family, theta[endpoint.ancillary], rows).standardized(columns)
        running = np.cumulative_sum(outer(columns[:, 1:], columns), axis=0, include_initial=True)

        def term(starts: Ints, counts: Ints) -> NormalSums:
            sums = running.take(starts + counts, 0) - running.take(starts, 0)
            return NormalSums(endpoint.effects, sums[:, :, 0], sums[:, :, 1:])

        return term

    def given_earlier(
        self, endpoint: ScaledEndpoint, theta: Floats, data: Dataset, rows: Measurements
    ) -> GivenEarlier | None:
        if not endpoint.family.serial:
            return None
        found = self.innovations(endpoint.family_of(data, rows), theta[endpoint.ancillary], rows)
        return GivenEarlier(
            *Spread.known(Gaussian("identity"), found.sds), lambda errors: errors - found.of(errors)
        )


class FixedSquares:
    """Each unit's X'X. Where X has far more columns than a unit has rows, as with a factor of many
    levels, it is left as those rows."""

    def __init__(self, data: IndependentTerm) -> None:
        visits, (rows, width) = data.visits, data.fixed.shape
        self.fixed, self.unit, self.by_unit = data.fixed, visits.unit, visits.by_unit(data.fixed)
        self.each = self._multiplied_out() if width * visits.units <= WIDE * rows else None

    def times(self, beta: Floats) -> Floats:
        if self.each is None:
            return self.by_unit.sums(self.fixed @ beta).T
        return stack_times(self.each, beta[:, None])[:, :, 0]

    def total(self, weights: Floats | None) -> Floats:
        if self.each is not None:
            return total(self.each, weights)
        if weights is None:
            return self._multiplied_out()
        return total_product(self.fixed[:, None], self.fixed[:, None], weights[self.unit])

    def _multiplied_out(self) -> Floats:
        return self.by_unit.sums(self.fixed).swapaxes(0, 1).copy()


@dataclass(frozen=True)
class NormalTerm:
    """Each unit's number of rows and cross products, which are all that its term needs."""

    endpoint: ScaledEndpoint
    parameters: Ints
    counts: Floats
    products: Floats
    """Of the residual at `first_beta` and Z, with themselves: (units, 1 + Z, 1 + Z)."""
    with_fixed: Floats
    """Of the same with X: (units, 1 + Z, X)."""
    squares: FixedSquares

    @staticmethod
    def of(data: IndependentTerm) -> NormalTerm:
        # Squares of residuals keep digits that squares of a large response would lose.
        endpoint, visits = data.endpoint, data.visits
        residual = visits.y - data.offset - data.fixed @ endpoint.first_beta
        left = np.column_stack([residual, visits.random])
        by_unit = visits.by_unit(left)
        own, fixed = (by_unit.sums(right).swapaxes(0, 1).copy() for right in (left, data.fixed))
        counts = np.bincount(visits.unit, minlength=visits.units).astype(float)
        return NormalTerm(endpoint, data.parameters, counts, own, fixed, FixedSquares(data))

    def at(self, theta: Floats) -> BoundNormal:
        return BoundNormal(self, theta)


class NormalSums(BoundTerm):
    """The part of a normal endpoint's log density that depends on b.

    With r the residuals at b = 0, that is b'Z'r/σ² − b'Z'Zb/2σ². `zr` is Z'r/σ², as (units,
    effects), and `zz` is Z'Z/σ², as (units, effects, effects).
    """

    def __init__(self, effects: slice, zr: Floats, zz: Floats) -> None:
        self.effects, self.zr, self.zz = effects, zr, zz

    def add_quadratic(self, form: Floats) -> None:
        mine = after_one(self.effects)
        form[0, mine] -= self.zr.T
        form[mine, 0] -= self.zr.T
        form[mine, mine] += self.zz.T


class BoundNormal(NormalSums):
    """A normal endpoint at given parameters, with the derivatives of (13) in docs/algorithm.md.

    `rr`, `xr` and `xz` are cross products over σ², as `zr` and `zz` are. The *misfit* is |r −
    Z b|²/σ².
    """

    def __init__(self, data: NormalTerm, theta: Floats) -> None:
        endpoint = data.endpoint
        log_sigma = theta[endpoint.ancillary][0]
        self.parameters, self.counts = data.parameters, data.counts
        self.constant = -data.counts * (log_sigma + LOG_TWO_PI / 2)
        self.squares, self.precision = data.squares, np.exp(-2 * log_sigma)
        shift, self.with_fixed = endpoint.first_beta - theta[endpoint.beta], data.with_fixed
        # The residuals are those at `first_beta`, plus X times the shift.
        moved = data.products[:, 0] + stack_times(data.with_fixed, shift[:, None])[:, :, 0]
        self.xr = self.precision * (data.with_fixed[:, 0] + data.squares.times(shift))
        self.rr = self.precision * moved[:, 0] + self.xr @ shift
        zr, zz = self.precision * moved[:, 1:], self.precision * data.products[:, 1:, 1:]
        super().__init__(endpoint.effects, zr, zz)

    @cached_property
    def xz(self) -> Floats:
        return np.asarray(
            np.multiply(transposed(self.with_fixed[:, 1:]), self.precision, order="C")
        )

    def add_quadratic(self, form: Floats) -> None:
        super().add_quadratic(form)
        form[0, 0] += self.rr - 2 * self.constant

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        to_effects = nodes.u_to_b[after_one(self.effects)].T

        def scores(effects: Floats, misfit: Floats) -> Floats:
            beta = self.xr[:, :, None] - each_times(self.xz, effects)
            return np.concatenate([beta, (misfit - self.counts[:, None])[:, None]], axis=1)

        def means(posterior: Posterior) -> tuple[Floats, Floats]:
            # The mean of this endpoint's b times (1, u)'.
            along = transposed(stack_times(posterior.moments, to_effects))
            by_factor = outer(self.zr, posterior.moments[:, 0]) - self.zz @ along
            squares = np.einsum("nij,nij->n", self.zz, stack_times(along, to_effects))
            misfit = self.rr - 2 * np.einsum("ni,ni->n", self.zr, along[:, :, 0]) + squares
            return scores(along[:, :, :1], misfit[:, None])[:, :, 0], by_factor

        def curvature(posterior: Posterior) -> Curvature:
            score, by_factor = means(posterior)
            mine, zr = nodes.values[:, after_one(self.effects)], self.zr[:, :, None]
            gradients = zr - each_times(self.zz, mine)
            misfit = self.rr[:, None] - np.einsum("nik,nik->nk", gradients + zr, mine)

            def hessian(weights: Floats | None) -> Floats:
                edge = -2 * total(score, weights)
                found = np.empty((*edge.shape, edge.shape[1]))
                found[:, :-1, :-1] = -self.precision * self.squares.total(weights)
                found[:, -1] = found[:, :, -1] = edge
                found[:, -1, -1] -= 2 * total(self.counts, weights)
                return found

            of_beta = -self.xz[:, :, :, None] * posterior.moments[:, None, :1]
            return Curvature(
                scores(mine, misfit),
                gradients,
                hessian,
                np.concatenate([of_beta, -2 * by_factor[:, None]], axis=1),
                (-flattened(self.zz)[:, None], flattened(posterior.moments[:, None])),
            )

        return Expansion(None, Derivatives(self.parameters, self.effects, means, curvature))
