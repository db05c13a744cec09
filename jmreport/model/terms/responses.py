"""One endpoint's measurements, at given parameters."""

from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.families import Density, Family
from jmreport.model.nodes import Nodes
from jmreport.model.terms.base import BoundTerm, Expansion, Local, after_one


def padded(starts: Ints, counts: Ints) -> tuple[Ints, Floats]:
    """(units, visits): each unit's run of rows, and which are its own. Padding is a real row."""
    visit = np.arange(counts.max())
    present = visit < counts[:, None]
    starts = np.where(counts > 0, starts, starts[counts.argmax()])
    return starts[:, None] + visit * present, present.astype(float)


class Responses(BoundTerm):
    """The predictor is `loadings` @ (1, the endpoint's effects). Arrays are (units, visits, ...),
    and `family` is of (units, visits, 1)."""

    def __init__(
        self,
        family: Family,
        own: Floats,
        effects: slice,
        loadings: Floats,
        y: Floats,
        present: Floats,
    ) -> None:
        self.family, self.own, self.effects = family, own, effects
        self.loadings, self.y, self.present = loadings, y, present
        self._places = [0, *range(effects.start + 1, effects.stop + 1)]

    def add_local(self, values: Floats, total: Local) -> None:
        family, columns, y, present = self._units_last
        mine, random = self.effects, columns[1:]
        eta = columns[0] + np.einsum("ivn,in->vn", random, values[after_one(mine)])
        density = family.density(y, eta, self.own, 2)
        precision = family.precision(y, eta, self.own, density)
        total.value += np.einsum("vn,vn->n", density.log, present)
        total.gradient[mine] += np.einsum("ivn,vn->in", random, density.first[0] * present)
        total.precision[mine, mine] += np.einsum(
            "ivn,jvn->ijn", random * (precision * present), random
        )

    @cached_property
    def _units_last(self) -> tuple[Family, Floats, Floats, Floats]:
        units, visits = map(np.arange, self.y.shape)
        family = self.family.take((units, visits[:, None], 0))
        return family, self.loadings.T.copy(), self.y.T.copy(), self.present.T.copy()

    def density(self, nodes: Nodes, order: int) -> Density:
        in_z = self.loadings @ nodes.to_values[:, self._places]
        eta = nodes.linear(in_z, nodes.period(self.effects))
        return self.family.density(self.y[:, :, None], eta, self.own, order)

    def total(self, density: Density) -> Floats:
        return np.asarray((self.present[:, None, :] @ density.log)[:, 0])

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        return Expansion(self.total(self.density(nodes, 0)))
