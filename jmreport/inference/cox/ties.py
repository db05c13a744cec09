"""What a risk set adds to the partial likelihood, by Efron's rule for ties or by Breslow's.

Each of a set's d events has a denominator: the weight of the survivors, and a fraction of the
weight of those who fail. Efron's fractions are 1/d, 2/d, ..., 1, and Breslow's are all 1.
"""

from dataclasses import dataclass

import numpy as np

from jmreport.inference.cox.data import Ties
from jmreport.inference.cox.sums import RiskSetSums, normalized
from jmreport.model.arrays import Floats, Ints, ranges
from jmreport.model.stacks import outer

# Beyond so many tied events, these Bernoulli numbers B₂, B₄, ... give sums to machine precision.
SUMMED_DIRECTLY = 24
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66)
LIGHTEST = 1e-280


@dataclass(frozen=True)
class Denominators:
    """One row for each event, in order of risk set."""

    risk_set: Ints
    fraction: Floats
    weight: Floats

    @staticmethod
    def of(sums: RiskSetSums, ties: Ties) -> Denominators:
        counts = sums.event_counts
        risk_set, rank = ranges(np.ones_like(counts), counts)
        fraction = rank / counts[risk_set] if ties == "efron" else np.ones(len(rank))
        weight = sums.survivors[risk_set, 0, 0] + fraction * sums.failing[risk_set, 0, 0]
        return Denominators(risk_set, fraction, weight)

    def averages(self, sums: RiskSetSums) -> Floats:
        """The normalized moments of each denominator."""
        failing = self.fraction[:, None, None] * sums.failing[self.risk_set]
        return normalized(sums.survivors[self.risk_set] + failing)


def log_likelihood(sums: RiskSetSums, ties: Ties) -> float:
    """NaN where a denominator is close to underflow, and the derivatives would be noise."""
    weights = Denominators.of(sums, ties).weight
    if weights.min() < LIGHTEST:
        return np.nan
    return float(sums.event_predictors.sum() - np.log(weights).sum())


def derivatives(sums: RiskSetSums, ties: Ties) -> tuple[Floats, Floats]:
    """Each set's score and information, at a cost that does not grow with its tied events.

    Every denominator is a mixture of the same two groups, so its mean and covariance follow from
    theirs and from the survivors' share π.
    """
    counts = sums.event_counts
    share, mixing = _share_sums(sums, ties)
    survivors, failing = normalized(sums.survivors), normalized(sums.failing)
    gap = survivors[:, 0, 1:] - failing[:, 0, 1:]
    score = sums.event_terms - counts[:, None] * failing[:, 0, 1:] - share[:, None] * gap
    information = (
        share[:, None, None] * _covariance(survivors)
        + (counts - share)[:, None, None] * _covariance(failing)
        + mixing[:, None, None] * outer(gap, gap)
    )
    return score, information


def _covariance(averages: Floats) -> Floats:
    return averages[:, 1:, 1:] - outer(averages[:, 0, 1:], averages[:, 0, 1:])


def _share_sums(sums: RiskSetSums, ties: Ties) -> tuple[Floats, Floats]:
    """Σ π and Σ π (1 − π), over each set's denominators."""
    counts = sums.event_counts
    # Rounding can leave an emptied group below zero, and the odds must stay finite.
    survivors = np.maximum(sums.survivors[:, 0, 0], 0.0)
    failing = np.maximum(sums.failing[:, 0, 0], 1e-20 * survivors)
    odds = survivors / np.where(failing > 0, failing, np.inf)
    if ties == "breslow":
        return counts * odds / (1 + odds), counts * odds / (1 + odds) ** 2
    # Efron's r-th denominator has π = z / (z + r).
    z = counts * odds
    first, second = reciprocal_sums(z, counts)
    return z * first, z * first - z**2 * second


def reciprocal_sums(z: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """Σ 1 / (z + r) and Σ 1 / (z + r)², for r from 1 to each count.

    The tail is Euler and Maclaurin's. A difference of digammas would cancel where z is large.
    """
    row, rank = ranges(np.ones_like(counts), np.minimum(counts, SUMMED_DIRECTLY))
    reciprocal = 1 / (z[row] + rank)
    first, second = np.zeros((2, len(z)))
    np.add.at(first, row, reciprocal)
    np.add.at(second, row, reciprocal**2)
    long = np.flatnonzero(counts > SUMMED_DIRECTLY)
    if len(long):
        length = counts[long] - SUMMED_DIRECTLY
        near, far = 1 / (z[long] + SUMMED_DIRECTLY), 1 / (z[long] + counts[long])
        first[long] += np.log1p(length * near) - (near - far) / 2
        second[long] += length * near * far - (near**2 - far**2) / 2
        for index, bernoulli in enumerate(BERNOULLI, start=1):
            power = 2 * index
            first[long] += bernoulli / power * (near**power - far**power)
            second[long] += bernoulli * (near ** (power + 1) - far ** (power + 1))
    return first, second
