"""How often an event on gap time is expected in each cell of time.

After an occurrence at s, the hazard is h₀(t − s) g(t), and R(t | s) is the chance of no other by t.
The last occurrence by t is at some s, or there has been none, so the mean count M solves

    R(t | 0) + ∫ R(t | s) dM(s) = 1.

M is taken as linear in each cell, and g as constant. Only that limits the accuracy: the integrals
follow R itself, so a frail subject may have any number of occurrences in one cell.
"""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.parameters.scaled_cause import ScaledCause
from jmreport.model.quadrature.rules import time_nodes

POINTS_AN_EARLIER_CELL, POINTS_A_PIECE, BASELINE_POINTS = 2, 5, 3
# Within the last cell, R can fall at any scale. It is cut into pieces that shrink by this factor.
SHRINKING, FEWEST_PIECES = 3.0, 6


@dataclass(frozen=True)
class Renewal:
    """One stratum's baseline, integrated over the cells. Each table has a last axis that holds the
    integral and then its derivatives by the baseline's parameters."""

    earlier: Floats
    """(cells, sources, ·): over each cell, after an occurrence at each source. The sources are
    time 0 and then the nodes of each cell in turn, which have equal weights."""
    own: Floats
    """(cells, nodes, ·): from an occurrence at each of a cell's finer nodes to its end."""
    own_weights: Floats

    @staticmethod
    def of(cause: ScaledCause, theta: Floats, stratum: int, edges: Floats) -> Renewal:
        """The baseline is taken relative to its value at its `time_scale`, which g must hold."""
        widths, zero = np.diff(edges), np.zeros(1)
        unbroken = np.empty((len(widths), 0))
        sources = time_nodes(edges[:-1], edges[1:], unbroken, POINTS_AN_EARLIER_CELL, 1)[0]
        ages = np.maximum(edges[:, None] - np.append(0.0, sources), 0)
        # Deeper with more cells, so that doubling them tests this depth too.
        cuts = SHRINKING ** -np.arange(FEWEST_PIECES + len(widths).bit_length(), 0, -1)
        shares, weights = time_nodes(zero, zero + 1, cuts[None], POINTS_A_PIECE, 1)
        earlier = _integrated(cause, theta, stratum, ages)
        own = _integrated(cause, theta, stratum, widths[:, None] * shares)
        return Renewal(np.diff(earlier, axis=0), own, weights[0])

    def solve(self, rates: Floats, worth: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The counts c at the `rates` g, and the derivatives of Σ `worth` · c by log g.

        All four are (cells, cases). Last comes that derivative by the baseline's parameters, summed
        over the cases with these `weights`.
        """
        cells, each = len(rates), POINTS_AN_EARLIER_CELL
        earlier, own = self.earlier[:, :, :1], self.own[:, :, :1]
        counts, hazard = np.empty_like(rates), np.zeros((1 + each * cells, rates.shape[1]))
        masses, staying = np.ones_like(hazard), []
        for i in range(cells):
            before, through = 1 + each * i, 1 + each * (i + 1)
            hazard[:through] += earlier[i, :through] * rates[i]
            free, within = np.exp(-hazard[:before]), np.exp(-own[i] * rates[i])
            diagonal = np.maximum(self.own_weights @ within, 1e-100)
            counts[i] = (1 - np.einsum("sk,sk->k", masses[:before], free)) / diagonal
            masses[before:through] = counts[i] / each
            staying.append((free, within, diagonal))

        # The adjoint equations, from the last cell back.
        by_rate, by_baseline = np.empty_like(rates), np.zeros(self.own.shape[2] - 1)
        later = np.zeros_like(hazard)
        for i, (free, within, diagonal) in reversed(list(enumerate(staying))):
            before, through = 1 + each * i, 1 + each * (i + 1)
            adjoint = (worth[i] - later[before:through].mean(axis=0)) / diagonal
            later[:before] += adjoint * free
            of_earlier = masses[:through] * later[:through]
            of_own = self.own_weights[:, None] * within * (adjoint * counts[i])
            by_rate[i] = rates[i] * (earlier[i, :through, 0] @ of_earlier + own[i, :, 0] @ of_own)
            by_baseline += of_earlier @ (rates[i] * weights) @ self.earlier[i, :through, 1:]
            by_baseline += of_own @ (rates[i] * weights) @ self.own[i, :, 1:]
        return counts, by_rate, by_baseline


def _integrated(cause: ScaledCause, theta: Floats, stratum: int, ages: Floats) -> Floats:
    """∫ h₀ / h₀(time_scale) from 0 to each age, and its derivatives, on a new last axis."""
    baseline, last = cause.baseline, ages.max()
    ends = np.union1d(ages[ages > 0], [time for time in baseline.breaks if time < last])
    power = baseline.node_power(theta[cause.omega])
    nodes, weights = time_nodes(np.zeros(1), ends[-1:], ends[None, :-1], BASELINE_POINTS, power)
    features = baseline.features(np.insert(nodes, 0, baseline.time_scale, axis=1))
    found = baseline.log_hazard(features, np.array([stratum]), theta[cause.omega])
    masses = weights[0] * np.exp(found.value[0, 1:] - found.value[0, 0])
    slopes = np.insert(found.first[:, 0, 1:] - found.first[:, 0, :1], 0, 1, axis=0)
    pieces = (masses * slopes).reshape(len(slopes), -1, BASELINE_POINTS).sum(axis=2)
    totals = np.pad(np.cumsum(pieces, axis=1), ((0, 0), (1, 0)))
    return np.asarray(totals.T[np.searchsorted(ends, ages, "right")])
