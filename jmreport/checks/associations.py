"""Dependence between the residuals of different endpoints."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from jmreport.checks.base import Details, Values, scatter
from jmreport.checks.centring import DependenceCheck, Randomized
from jmreport.checks.quantile_residuals import Residuals, residuals
from jmreport.checks.sample import Sample
from jmreport.inference.summaries import binned_sums, correlation, midranks, ratio
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Measurements
from jmreport.results.checks import Label

TAIL = 0.1
DISTANCE_BINS = 20


@dataclass(frozen=True)
class Paired:
    """(randomizations, pairs) of each endpoint."""

    x: Floats
    y: Floats

    @staticmethod
    def of(first: Residuals, second: Residuals, pairing: str) -> Paired:
        if pairing == "visit":
            mine, theirs = first.rows.same_visits(second.rows)
            return Paired(first.values[:, mine], second.values[:, theirs])
        both = np.intersect1d(first.rows.units, second.rows.units, assume_unique=True)
        means = []
        for found in (first, second):
            unit = found.rows.unit
            sums = binned_sums(unit, int(unit.max(initial=0)) + 1, found.values)
            means.append(sums[:, both] / np.bincount(unit)[both])
        return Paired(*means)

    def __len__(self) -> int:
        return int(self.x.shape[1])

    @cached_property
    def ranks(self) -> tuple[Floats, Floats]:
        return midranks(self.x), midranks(self.y)


def _joint_tail(u: Floats, v: Floats) -> Floats:
    """The chance that one is in its lowest tenth, given that the other is."""
    low_u, low_v = u < TAIL, v < TAIL
    return ratio(2.0 * np.sum(low_u & low_v, axis=1), 1.0 * low_u.sum(axis=1) + low_v.sum(axis=1))


def distance_correlation(u: Floats, v: Floats) -> Floats:
    """Of ranks grouped into bins, whose table of counts gives it in time linear in the pairs."""
    size = DISTANCE_BINS
    cells = (u * size).astype(np.intp) * size + (v * size).astype(np.intp)
    joint = binned_sums(cells, size * size).reshape(-1, size, size) / u.shape[1]
    distances = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))

    def covariance(table: Floats) -> Floats:
        excess = table - table.sum(axis=2, keepdims=True) * table.sum(axis=1, keepdims=True)
        return np.asarray(np.sum((distances @ excess) * (excess @ distances), axis=(1, 2)))

    own = [covariance(joint.sum(axis=axis)[:, None, :] * np.eye(size)) for axis in (1, 2)]
    return cast(Floats, np.sqrt(ratio(np.maximum(covariance(joint), 0), np.sqrt(own[0] * own[1]))))


STATISTICS: dict[str, Callable[[Paired], Floats]] = {
    "pearson": lambda pair: correlation(pair.x, pair.y),
    "spearman": lambda pair: correlation(*pair.ranks),
    "upper_tail": lambda pair: _joint_tail(1 - pair.ranks[0], 1 - pair.ranks[1]),
    "lower_tail": lambda pair: _joint_tail(*pair.ranks),
    "distance": lambda pair: distance_correlation(*pair.ranks),
}


def association(pair: Paired, statistic: str) -> tuple[Floats, int]:
    if len(pair) < 3:
        return np.full(len(pair.x), np.nan), len(pair)
    return STATISTICS[statistic](pair), len(pair)


def natural_pairing(first: Measurements, second: Measurements) -> str:
    """By visit where the two share most of the longer schedule, and else by subject."""
    shared = len(first.same_visits(second)[0])
    return "visit" if 2 * shared > max(len(first), len(second)) else "subject"


@dataclass(frozen=True)
class AssociationCheck(DependenceCheck):
    pairs: tuple[tuple[int, int, str], ...]
    statistics: tuple[str, ...]

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        found = residuals(sample, self.plan.target, self.endpoints, rng)
        return self.centred(sample, found, self._statistics, rng)

    def details(self, sample: Sample, rng: np.random.Generator) -> Details:
        pairs = self._paired(sample, residuals(sample, self.plan.target, self.endpoints, rng))
        return Details(tuple(scatter(of, "", p.x[0].round(3), p.y[0]) for of, _, p in pairs))

    def _statistics(self, sample: Sample, found: dict[int, Residuals]) -> Randomized:
        return {
            Label(kind=statistic, of=of, group=pairing): association(pair, statistic)
            for of, pairing, pair in self._paired(sample, found)
            for statistic in self.statistics
        }

    def _paired(
        self, sample: Sample, found: dict[int, Residuals]
    ) -> list[tuple[tuple[str, str], str, Paired]]:
        return [
            ((sample.name(j), sample.name(k)), pairing, Paired.of(found[j], found[k], pairing))
            for j, k, pairing in self.pairs
        ]
