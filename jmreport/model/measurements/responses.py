"""One endpoint's measurements, at given parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.by_unit import ByUnit
from jmreport.model.families import Density, Family
from jmreport.model.likelihood.terms.base import BoundTerm, Expansion, LocalExpansion, after_one
from jmreport.model.quadrature.nodes import Nodes
from jmreport.model.stacks import flattened, outer
from jmreport.seeds import fixed_generator


@dataclass(frozen=True)
class Visits:
    """One endpoint's rows in a block, holding what does not depend on θ.

    `unit`, `y` and the scaled random columns `random` have one row for each measurement.
    """

    units: int
    unit: Ints
    effects: slice
    random: Floats
    y: Floats
    family: Family

    def by_unit(self, columns: Floats) -> ByUnit:
        return ByUnit(columns, self.unit, self.units)

    @cached_property
    def ones(self) -> ByUnit:
        return self.by_unit(np.ones((len(self.y), 1)))

    @cached_property
    def loadings(self) -> ByUnit:
        return self.by_unit(self.random)

    @cached_property
    def squares(self) -> ByUnit:
        """Each pair of the random columns, multiplied."""
        return self.by_unit(flattened(outer(self.random, self.random)))


class Responses(BoundTerm):
    """The sum of the rows' log densities, (4) in docs/algorithm.md, as a function of b alone.

    `base` is each row's predictor at b = 0.
    """

    def __init__(self, visits: Visits, base: Floats, ancillary: Floats) -> None:
        self.visits, self.base, self.ancillary = visits, base, ancillary

    def add_local(self, values: Floats, total: LocalExpansion) -> None:
        visits, mine = self.visits, self.visits.effects
        eta = self.base + visits.loadings.times(values[after_one(mine)])
        log, slope, precision = visits.family.in_predictor(visits.y, eta, self.ancillary)
        total.value += visits.ones.sums(log)[0]
        total.gradient[mine] += visits.loadings.sums(slope)
        block = total.precision[mine, mine]
        block += visits.squares.sums(precision).reshape(block.shape)

    def add_few_rows(self, values: Floats, gradients: Floats, precisions: Floats) -> bool:
        visits, mine, y = self.visits, self.visits.effects, self.visits.y
        if not (visits.family.additive and visits.family.heavy_tails):
            return False
        counts, first = np.bincount(visits.unit), np.searchsorted(visits.unit, visits.unit)
        # Each choice has as many rows as effects, on average, and at most about half of them.
        chances = np.minimum(visits.random.shape[1] / counts[visits.unit], 0.5)
        draws = fixed_generator().random((counts.max(), gradients.shape[1]))
        weights = visits.family.in_predictor(y, y, self.ancillary)[2][:, None] * (
            draws[np.arange(len(y)) - first] < chances[:, None]
        )
        errors = y - self.base - visits.loadings.times(values[after_one(mine)])
        gradients[:, :, mine] += np.moveaxis(visits.loadings.sums(weights * errors[:, None]), 0, 2)
        block = precisions[:, :, mine, mine]
        block += np.moveaxis(visits.squares.sums(weights), 0, 2).reshape(block.shape)
        return True

    def density(self, nodes: Nodes, order: int) -> Density:
        """Each row's log density, as (rows, one period of the endpoint's nodes)."""
        visits, mine = self.visits, self.visits.effects
        effects = nodes.linear(nodes.z_to_b[:, after_one(mine)], nodes.period(mine))
        eta = visits.loadings.times(effects.swapaxes(0, 1))
        eta += self.base[:, None]
        return visits.family.take(np.s_[:, None]).density(
            visits.y[:, None], eta, self.ancillary, order
        )

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        return Expansion(self.visits.ones.sums(self.density(nodes, 0).log)[0])
