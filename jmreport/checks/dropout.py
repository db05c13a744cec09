"""Whether a residual predicts leaving, the wait for the next visit, or another's missing value.

Every simulated reference assumes that it does not.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from jmreport.checks.base import Check, Value, Values
from jmreport.checks.quantile_residuals import Residuals, residuals
from jmreport.checks.sample import Sample
from jmreport.inference.summaries import binned_sums, correlation, midranks
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.results.checks import Label

TIME_STRATA = 20
Outcome = tuple[str, str, Ints, Floats]
"""Its kind, the other endpoint if any, and its rows and values."""


@dataclass(frozen=True)
class DropoutCheck(Check):
    endpoints: tuple[int, ...]

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        values: Values = {}
        for j, found in residuals(sample, "population", self.endpoints, rng).items():
            outcomes = chain(
                _what_follows(found, sample.data.follow_up), _missing_beside(sample, j)
            )
            for kind, other, rows, outcome in outcomes:
                strata = (midranks(found.rows.time[rows]) * TIME_STRATA).astype(np.intp)
                surprise = _within(strata, outcome[None])
                if np.abs(surprise).max(initial=0) > 1e-9:
                    partial = correlation(_within(strata, found.values[:, rows]), surprise)
                    label = Label(kind=kind, of=(sample.name(j),), against=other)
                    values[label] = Value.averaged(partial, len(rows))
        return values


def _what_follows(found: Residuals, follow_up: FollowUp | None) -> Iterator[Outcome]:
    """Rows, and what came after each. A last visit before an event is the model's own business."""
    unit, time, continued = found.rows.unit, found.rows.time, found.successive
    if not len(continued):
        return
    last = np.ones(len(unit), bool)
    last[continued] = False
    ended_by_event = False if follow_up is None else ~follow_up.censored[unit]
    # Of several measurements at one time, the last stands for the visit.
    ends_visit = last | np.append(np.diff(time) > 0, True)
    rows, continued = (
        np.flatnonzero(ends_visit & ~(last & ended_by_event)),
        continued[ends_visit[continued]],
    )
    if not len(continued):
        return
    yield "leaving", "", rows, last[rows].astype(float)
    gaps = np.diff(time)[continued]
    yield "visit_gap", "", continued, midranks(np.round(gaps / gaps.max(), 6))


def _missing_beside(sample: Sample, j: int) -> Iterator[Outcome]:
    """For each other endpoint, this one's rows and whether the other lacks a value there."""
    endpoints, rows = sample.study.cohort.endpoints, sample.data.measurements[j]
    for other, theirs in zip(endpoints, sample.data.measurements, strict=True):
        if other.repeated == endpoints[j].repeated:
            missing = np.ones(len(rows))
            missing[rows.same_visits(theirs)[0]] = 0
            if missing.any():
                yield "missing", other.name, np.arange(len(rows)), missing


def _within(strata: Ints, values: Floats) -> Floats:
    """Values less the mean of their stratum, since late visits differ in both respects."""
    counts = np.maximum(np.bincount(strata, minlength=TIME_STRATA), 1)
    return np.asarray(values - (binned_sums(strata, TIME_STRATA, values) / counts)[:, strata])
