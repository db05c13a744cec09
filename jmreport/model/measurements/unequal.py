"""Normal errors whose covariance Σ has several parameters, through their innovations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from jmreport.model.arrays import LOG_TWO_PI, Floats, Ints
from jmreport.model.dataset import Measurements
from jmreport.model.families import Family
from jmreport.model.likelihood.terms.base import (
    Curvature,
    Derivatives,
    Expansion,
    LikelihoodTerm,
    after_one,
)
from jmreport.model.measurements.independent import IndependentTerm
from jmreport.model.measurements.normal import Innovations, NormalRows, NormalSums
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.quadrature.nodes import Nodes, Posterior
from jmreport.model.stacks import flattened, transposed

# On the optimizer's scale. Both derivatives then keep about seven digits.
STEP = 2e-4


class UnequalRows(NormalRows):
    """Independent errors with a `spread` formula. A subclass may correlate them."""

    is_lean = False

    @staticmethod
    def serves(family: Family) -> bool:
        return family.normal_errors and family.varies_by_row

    def term(self, endpoint: ScaledEndpoint, rows: Measurements, subjects: Ints) -> LikelihoodTerm:
        data = IndependentTerm.of(endpoint, rows, subjects)
        return UnequalTerm(data, partial(self.innovations, data.visits.family, rows=rows))


@dataclass(frozen=True)
class UnequalTerm:
    data: IndependentTerm
    innovations: Callable[[Floats], Innovations]
    """At a value of `ancillary`."""

    def at(self, theta: Floats) -> BoundUnequal:
        return BoundUnequal(self, theta)


class BoundUnequal(NormalSums):
    """The term of (33) in docs/algorithm.md, whose log density is −½ (1, b)' Q (1, b).

    With C = (r, −Z), where r are the residuals at b = 0, Q is C'Σ⁻¹C, plus log |2πΣ| in its first
    entry. Its derivatives by β are exact, and those by `ancillary` are central differences.
    """

    def __init__(self, term: UnequalTerm, theta: Floats) -> None:
        self.term, data = term, term.data
        residuals = data.visits.y - data.offset - data.fixed @ theta[data.endpoint.beta]
        self.ancillary = theta[data.endpoint.ancillary]
        self.columns = np.column_stack([residuals, -data.visits.random])
        self.size = self.columns.shape[1]
        self.form = form = self._products(0.0)
        super().__init__(data.endpoint.effects, -form[:, 0, 1:], form[:, 1:, 1:])

    def add_quadratic(self, form: Floats) -> None:
        super().add_quadratic(form)
        form[0, 0] += self.form[:, 0, 0]

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        parameters = self.term.data.parameters
        return Expansion(None, Derivatives(parameters, self.effects, self._means, self._curvature))

    def _products(self, step: Floats | float, fixed: bool = False, both: bool = False) -> Floats:
        """Q at `ancillary` + step, as (units, rows, columns). With `fixed` the rows go on to those
        of X, and with `both` the columns too."""
        data, found = self.term.data, self.term.innovations(self.ancillary + step)
        left = found.standardized(np.hstack([self.columns, data.fixed]) if fixed else self.columns)
        right = left if both else left[:, : self.size]
        products = data.visits.by_unit(right).sums(left).transpose(1, 2, 0)
        products[:, 0, 0] += data.visits.ones.sums(2 * np.log(found.sds) + LOG_TWO_PI)[0]
        return products

    @cached_property
    def _steps(self) -> Floats:
        return STEP * np.eye(len(self.ancillary))

    def _either_side(self, fixed: bool) -> Floats:
        """(2, units, ancillary, rows, columns): the products a step up and a step down."""
        sides = [[self._products(sign * h, fixed) for h in self._steps] for sign in (1, -1)]
        return np.array(sides).swapaxes(1, 2)

    def _moments(self, posterior: Posterior) -> tuple[Floats, Floats]:
        """The means of (1, b)(1, b)' and of (1, b)(1, u)', for this endpoint's b."""
        to_effects = posterior.nodes.u_to_b[np.r_[0, after_one(self.effects)]]
        along = to_effects @ posterior.moments
        return along @ to_effects.T, along

    def _means(self, posterior: Posterior) -> tuple[Floats, Floats]:
        squares, along = self._moments(posterior)
        up, down = self._either_side(False)
        beta = np.vecdot(self._products(0.0, True)[:, self.size :], squares[:, :1])
        ancillary = np.vecdot(flattened(down - up), flattened(squares)[:, None]) / (4 * STEP)
        return np.hstack([beta, ancillary]), -self.form[:, 1:] @ along

    def _curvature(self, posterior: Posterior) -> Curvature:
        (squares, along), size = self._moments(posterior), self.size
        whole, (up, down) = self._products(0.0, True, True), self._either_side(True)
        slopes, of_fixed = (up - down) / (2 * STEP), whole[:, size:, :size]
        values = posterior.nodes.values[:, np.r_[0, after_one(self.effects)]]
        by_node = -0.5 * np.einsum("naik,nik->nak", slopes[:, :, :size] @ values[:, None], values)
        mixed = np.vecdot(slopes[:, :, size:], squares[:, None, :1])
        second = self._second(squares, (up + down)[:, :, :size])
        of_beta = of_fixed[:, :, 1:, None] * along[:, None, :1]
        return Curvature(
            np.concatenate([of_fixed @ values, by_node], axis=1),
            -self.form[:, 1:] @ values,
            np.block([[-whole[:, size:, size:], transposed(mixed)], [mixed, second]]),
            np.concatenate([of_beta, -slopes[:, :, 1:size] @ along[:, None]], axis=1),
            (-flattened(self.zz)[:, None], flattened(posterior.moments[:, None])),
        )

    def _second(self, squares: Floats, both_sides: Floats) -> Floats:
        """(units, ancillary, ancillary): the mean second derivatives of the log density."""
        steps, weights = self._steps, flattened(squares) / (-2 * STEP**2)
        bends = np.vecdot(flattened(both_sides - 2 * self.form[:, None]), weights[:, None])
        second = bends[:, :, None] * np.eye(len(steps))
        for i, j in combinations(range(len(steps)), 2):
            ends = self._products(steps[i] + steps[j]) + self._products(-steps[i] - steps[j])
            together = np.vecdot(flattened(ends - 2 * self.form), weights)
            second[:, i, j] = second[:, j, i] = (together - bends[:, i] - bends[:, j]) / 2
        return np.asarray(second)
