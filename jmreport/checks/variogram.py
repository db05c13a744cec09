"""The variogram: how far apart two residuals of one subject lie, by the time between them.

In each bin of lags it is mean((r − r′)² / 2) / var(r). That is about 1 less their correlation, and
leaves the residuals' variance to `dispersion`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from jmreport.checks.centring import Randomized
from jmreport.checks.quantile_residuals import Residuals
from jmreport.checks.sample import Sample
from jmreport.inference.summaries import in_parts, ratio
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Measurements
from jmreport.results.checks import Label

MOST_EXACT_LAGS, BINS = 16, 8
NEAR_STEPS, FAR_STEPS = 4, 4
# A replicate has its own follow-up, and would often leave a bin of fewer empty.
LEAST_PAIRS, LEAST_SUBJECTS = 10, 10
# Relative. Lags this close differ only by rounding.
SAME_LAG = 1e-9

Pairs = tuple[Ints, Ints]
"""The earlier and the later row of each."""


@dataclass(frozen=True, eq=False)
class LagBins:
    """Fixed by the observed visits, so that every replicate has the same curve."""

    steps: Ints
    """How many visits apart the rows of a pair may be. They are few, so pairs grow as rows do."""
    edges: Floats
    """Between neighbouring bins."""
    lags: Floats
    """The mean in each bin."""

    @staticmethod
    def of(rows: Measurements) -> LagBins:
        steps = _steps(int(np.bincount(rows.unit).max(initial=1)) - 1)
        first, second = _pairs(rows, steps)
        lags = rows.time[second] - rows.time[first]
        order = np.argsort(lags, kind="stable")
        lags = lags[order]
        cuts = _with_enough_between(_cuts(lags), rows.unit[first[order]])
        means = [part.mean() for part in np.split(lags, cuts) if len(part)]
        return LagBins(steps, (lags[cuts - 1] + lags[cuts]) / 2, np.array(means))

    def pairs(self, rows: Measurements) -> list[Pairs]:
        first, second = _pairs(rows, self.steps)
        bins = np.searchsorted(self.edges, rows.time[second] - rows.time[first])
        each = (np.flatnonzero(bins == k) for k in range(len(self.lags)))
        return [(first[own], second[own]) for own in each]


def variograms(
    lag_bins: Sequence[LagBins], sample: Sample, found: dict[int, Residuals]
) -> Randomized:
    """A single bin would only repeat the serial correlation."""
    curves: Randomized = {}
    for j, own in found.items():
        if len((bins := lag_bins[j]).lags) > 1:
            pairs = sample.by_schedule.once(("pairs by lag", j), partial(bins.pairs, own.rows))
            values = in_parts(partial(semivariances, pairs))(own.values)
            label = Label(kind="variogram", of=(sample.name(j),))
            curves[label] = values, len(own.successive), bins.lags
    return curves


def semivariances(pairs: list[Pairs], values: Floats) -> Floats:
    """(randomizations, bins), from residuals of (randomizations, rows). NaN in an empty bin."""
    gaps = (values.take(first, axis=1) - values.take(second, axis=1) for first, second in pairs)
    squares = np.column_stack([np.vecdot(gap, gap) for gap in gaps])
    counts = np.array([len(first) for first, _ in pairs])
    return ratio(squares, 2 * counts * values.var(axis=1, keepdims=True))


def _steps(longest: int) -> Ints:
    """All of them, or else the nearest and a few that grow by a constant factor."""
    if longest <= NEAR_STEPS + FAR_STEPS:
        return np.arange(1, longest + 1)
    # Few pairs are as far apart as any can be, so the steps stop short of that.
    far = np.geomspace(NEAR_STEPS, max(0.8 * longest, NEAR_STEPS + FAR_STEPS), FAR_STEPS + 1)
    return np.union1d(np.arange(1, NEAR_STEPS), far.round().astype(np.intp))


def _pairs(rows: Measurements, steps: Ints) -> Pairs:
    firsts = [np.flatnonzero(rows.unit[step:] == rows.unit[:-step]) for step in steps]
    first = np.concatenate([np.empty(0, np.intp), *firsts])
    return first, first + np.repeat(steps, [len(each) for each in firsts])


def _cuts(lags: Floats) -> Ints:
    """Where each bin but the first starts in the sorted lags: at each new one, or near quantiles.

    A lag of zero keeps its own bin.
    """
    new = 1 + np.flatnonzero(np.diff(lags) > SAME_LAG * lags[1:])
    if len(new) < MOST_EXACT_LAGS:
        return new
    zeros = int(np.sum(lags == 0))
    wanted = np.linspace(zeros, len(lags), BINS + (not zeros))[not zeros : -1]
    return np.unique([new[np.abs(new - place).argmin()] for place in wanted])


def _with_enough_between(cuts: Ints, subjects: Ints) -> Ints:
    """Without those cuts that would leave a bin too few pairs, or the pairs of too few subjects."""
    least = min(LEAST_SUBJECTS, len(np.unique(subjects)) / 2)
    kept = [0]
    for cut in cuts:
        sides = subjects[kept[-1] : cut], subjects[cut:]
        if all(len(side) >= LEAST_PAIRS and len(np.unique(side)) >= least for side in sides):
            kept.append(cut)
    return np.array(kept[1:], np.intp)
