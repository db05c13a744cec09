"""Monte Carlo tests. Row 0 is the observed statistic, and every row is treated alike."""

from dataclasses import dataclass

import numpy as np

from jmreport.inference.summaries import midranks
from jmreport.model.arrays import Floats, Ints
from jmreport.results.checks import Alternative, at_most

# Rank alone cannot tell a point far beyond every other curve from one just beyond them.
FAR_OUT = 4.0


@dataclass(frozen=True)
class Ranking:
    p_values: Floats
    """Of each row, as if it were the observed one."""
    distances: Floats
    """Each row's largest absolute standardized value."""
    sides: int
    lower: Floats
    upper: Floats
    can_flag: bool
    """False where so many rows tie at the extremes that none of them could be flagged."""

    @property
    def least_p(self) -> float:
        return self.sides / len(self.p_values)

    @property
    def p_error(self) -> float:
        one_side = min(float(self.p_values[0]) / self.sides, 1.0)
        return float(self.sides * np.sqrt(one_side * (1 - one_side) / (len(self.p_values) - 1)))


def rank_number(values: Floats, alternative: Alternative, alpha: float) -> Ranking:
    """The observed value is flagged exactly when it lies outside [lower, upper]."""
    levelled, count = _levelled(values), len(values)
    ordered = np.sort(levelled)
    less = np.searchsorted(ordered, levelled, "right") / count
    greater = (count - np.searchsorted(ordered, levelled, "left")) / count
    both = np.minimum(1, 2 * np.minimum(less, greater))
    p_values = {"less": less, "greater": greater, "two_sided": both}[alternative]
    sides = 2 if alternative == "two_sided" else 1
    beyond = max(int(at_most(alpha) / sides * count) - 1, 0)
    replicates = np.sort(values[1:])
    lower = replicates[[0 if alternative == "greater" else beyond]]
    upper = replicates[[-1 if alternative == "less" else -1 - beyond]]
    distances = np.abs(_standardized(levelled))
    return Ranking(p_values, distances, sides, lower, upper, p_values.min() <= at_most(alpha))


def rank_curve(values: Floats, alpha: float) -> Ranking:
    """The global envelope by extreme rank length, with a rank of zero for a point far out."""
    levelled = _levelled(values)
    shares, distances = midranks(levelled.T).T, np.abs(_standardized(levelled))
    depths = np.round(np.minimum(shares, 1 - shares), 12) * (distances < FAR_OUT)
    p_values = _share_as_extreme(np.sort(depths, axis=1))
    kept = values[p_values > at_most(alpha)]
    can_flag = bool(p_values.min() <= at_most(alpha))
    return Ranking(p_values, distances.max(axis=1), 1, kept.min(0), kept.max(0), can_flag)


def adjust(rankings: list[tuple[Ranking, Ints]], rows: int) -> list[float]:
    """The min-p adjustment. Each ranking comes with the rows at which its statistic is defined.

    With many statistics most rows are the most extreme in one of them. Those rows all tie, whether
    the test has one side or two, and the largest standardized value breaks the tie.
    """
    keys = np.zeros((len(rankings), rows, 2))
    keys[:, :, 0] = 1.0
    for key, (ranking, defined) in zip(keys, rankings, strict=True):
        key[defined, 0] = ranking.p_values * (ranking.p_values > at_most(ranking.least_p))
        key[defined, 1] = -ranking.distances
    p, far = keys[:, :, 0], keys[:, :, 1]
    least = p.min(axis=0, initial=1)
    farthest = np.where(p == least, far, np.inf).min(axis=0, initial=0)
    as_extreme = (least < p[:, :1]) | ((least == p[:, :1]) & (farthest <= far[:, :1]))
    return [float(value) for value in as_extreme.mean(axis=1)]


def _levelled(values: Floats) -> Floats:
    """Values that differ only by the order of a sum are ties."""
    return np.asarray(np.round(values / np.maximum(np.abs(values).max(axis=0), 1e-300), 12))


def _standardized(values: Floats) -> Floats:
    return np.asarray((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-13))


def _share_as_extreme(keys: Floats) -> Floats:
    """The share of rows that come no later than each row, in dictionary order."""
    order = np.lexsort(keys.T[::-1])
    run = np.cumsum(np.diff(keys[order], axis=0, prepend=np.nan).any(axis=1))
    shares = np.empty(len(keys))
    shares[order] = np.searchsorted(run, run, "right") / len(keys)
    return shares
