"""The log-likelihood of every history of an endpoint with a few levels and one random effect.

It is a smooth function of that effect. So running sums of the rows, on points that all subjects
share, serve each history at a cost that does not grow with its length.
"""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Measurements
from jmreport.model.likelihood.terms.base import BoundTerm, Expansion, LocalExpansion, after_one
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.quadrature.nodes import Nodes

# In the effect's SDs. Beyond that the prior leaves no mass, and a straight line serves.
REACH = 9
# As a share of the width of a level's edge, which keeps the log-likelihood of so many rows within
# about 0.003. The error grows with the rows, and with the fourth power of the spacing.
SPACING, USUAL_ROWS = 0.25, 16
# Running sums lose their digits under a log density that falls exponentially.
MOST_POINTS, DEEPEST = 400, 1e5


@dataclass(frozen=True)
class HistoryTable:
    """For the history that ends with each row, and last for none, a cubic spline in the effect."""

    effects: slice
    first: float
    step: float
    coefficients: Floats
    """(4, rows + 1, pieces), from the highest power, in the share of a piece that has passed."""

    @staticmethod
    def of(
        endpoint: ScaledEndpoint,
        theta: Floats,
        rows: Measurements,
        subjects: Ints,
        sd: float,
        densities: int,
    ) -> HistoryTable | None:
        """`sd` is the effect's. None if the table would not spare half of the `densities` that the
        histories take row by row."""
        has_levels = endpoint.family.discrete and not endpoint.family.counts
        if len(endpoint.random_map) != 1 or not has_levels or not densities:
            return None
        family = endpoint.source.family_at(subjects[rows.unit], rows.time)
        base, random = endpoint.loadings(theta, subjects[rows.unit], rows.time).T[:, :, None]
        ancillary = theta[endpoint.ancillary]
        steepness = np.abs(random[:, 0]) / family.transition(rows.y, ancillary)[1]
        longer = max(np.bincount(rows.unit).max() / USUAL_ROWS, 1)
        step = float(SPACING / longer**0.25 / max(steepness.max(), 1e-9))
        half = np.ceil(REACH * sd / step) + 3
        if not 2 * half < min(MOST_POINTS, densities / len(rows) / 2):
            return None
        eta = base + random * (step * np.arange(-half, half + 1))
        with np.errstate(all="ignore"):
            logs = family.take(np.s_[:, None]).density(rows.y[:, None], eta, ancillary, 0).log
        if not logs.min() > -DEEPEST:
            return None
        running = np.cumulative_sum(logs, axis=0, include_initial=True)
        sums = np.zeros_like(running)
        np.subtract(running[1:], running[np.searchsorted(rows.unit, rows.unit)], out=sums[:-1])
        return HistoryTable(endpoint.effects, step * (2 - half), step, _cubics(sums))

    def __call__(self, starts: Ints, counts: Ints) -> BoundTerm:
        """The histories must start at their subjects' first rows."""
        none = self.coefficients.shape[1] - 1
        return _Tabulated(self, np.where(counts > 0, starts + counts - 1, none))

    def pieces(self, rows: Ints, effect: Floats) -> tuple[Floats, list[Floats]]:
        """How far into its piece each value of the effect is, and that piece's coefficients."""
        count, share = self.coefficients.shape[2], (effect - self.first) / self.step
        piece = np.clip(share.astype(np.intp), 0, count - 1)
        share -= piece
        piece += count * rows
        return share, [each.take(piece, mode="clip") for each in self.coefficients]


def _cubics(values: Floats) -> Floats:
    """The pieces of the B-spline that is exact for cubics, from the third point to the third last.
    The two outermost are straight."""
    weights = values[:, 1:-1] - np.diff(values, 2) / 6
    bends = np.diff(weights, 2)
    found = np.empty((4, len(values), bends.shape[1] - 1))
    found[0], found[1] = np.diff(bends) / 6, bends[:, :-1] / 2
    found[2] = (weights[:, 2:-1] - weights[:, :-3]) / 2
    found[3] = weights[:, 1:-2] + bends[:, :-1] / 6
    found[2, :, 0], found[:2, :, [0, -1]] = found[:3, :, 0].sum(axis=0), 0
    return found


class _Tabulated(BoundTerm):
    def __init__(self, table: HistoryTable, rows: Ints) -> None:
        self.table, self.rows = table, rows

    def add_local(self, values: Floats, total: LocalExpansion) -> None:
        k, step = self.table.effects.start, self.table.step
        x, (cube, square, slope, level) = self.table.pieces(self.rows, values[1 + k])
        total.value += ((cube * x + square) * x + slope) * x + level
        total.gradient[k] += ((3 * cube * x + 2 * square) * x + slope) / step
        total.precision[k, k] += np.maximum(-6 * cube * x - 2 * square, 0) / step**2

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        mine = self.table.effects
        effect = nodes.linear(nodes.z_to_b[:, after_one(mine)], nodes.period(mine))[:, 0]
        x, (value, *others) = self.table.pieces(self.rows[:, None], effect)
        for coefficient in others:
            value *= x
            value += coefficient
        return Expansion(value)
