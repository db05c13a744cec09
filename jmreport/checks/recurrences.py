"""Recurrent events: how many there are, how they fall among subjects, and on which clock."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from jmreport.checks.base import GivenEffectsCheck, Value, Values
from jmreport.checks.centring import RawCheck
from jmreport.checks.events import EventCheck
from jmreport.checks.martingales import draws_for, expected_events
from jmreport.checks.sample import Sample
from jmreport.inference.summaries import binned_sums, ratio
from jmreport.model.arrays import Floats, Ints, cut_at
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.hazards.clocks import Gaps
from jmreport.model.hazards.kaplan_meier import mean_count
from jmreport.model.likelihood.blocks import hazard_blocks
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.parameters.scaled_cause import ScaledCause
from jmreport.model.quadrature.rules import time_nodes
from jmreport.results.checks import Label

COUNT_POINTS, FEWEST_BEYOND = 12, 5
WAIT_BINS, WAIT_NODES = 8, 2


class MeanCountCheck(EventCheck):
    kind = "mean_count"

    def events(self, sample: Sample) -> tuple[ScaledCause, ...]:
        return sample.study.fit.model.structure.recurrent

    def curves(self, sample: Sample, follow_up: FollowUp, times: Floats) -> Floats:
        return np.array([mean_count(follow_up, e.index, times) for e in self.events(sample)])


@dataclass(frozen=True)
class CountsCheck(RawCheck):
    """The share of subjects with at least so many occurrences, which the frailty's law decides."""

    thresholds: tuple[Floats, ...]
    """For each recurrent event."""

    @property
    def involves_events(self) -> bool:
        return True

    def statistics(self, sample: Sample, stacked: Dataset, copies: int) -> Floats:
        """The curves differ in length, so each point is a statistic here."""
        assert stacked.follow_up is not None
        events, shares = sample.study.fit.model.structure.recurrent, []
        for event, least in zip(events, self.thresholds, strict=True):
            counts = stacked.follow_up.counts(event.index).reshape(copies, -1, 1)
            shares.append(np.mean(counts >= least, axis=1))
        return np.hstack(shares)[:, :, None]

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        cuts = np.cumsum([len(least) for least in self.thresholds])[:-1]
        own = np.split(self.statistics(sample, sample.data, 1)[0, :, 0], cuts)
        values = [
            Value(shares, least if len(least) > 1 else None)
            for shares, least in zip(own, self.thresholds, strict=True)
        ]
        if self.inner_scheme is not None:
            inner = np.split(self.simulated(sample, self.inner_scheme), cuts, axis=1)
            values = [value.centred_on(part) for value, part in zip(values, inner, strict=True)]
        labels = (Label(kind="counts", of=(e.name,)) for e in sample.study.cohort.recurrent)
        return dict(zip(labels, values, strict=True))


def count_thresholds(counts: Ints) -> Floats:
    """They stop short of the largest counts, which the data would reach by construction."""
    top = max(np.sort(counts)[-FEWEST_BEYOND:][0], 2)
    if top <= COUNT_POINTS:
        return np.arange(1.0, top + 1)
    return np.unique(np.geomspace(max(np.quantile(counts, 0.02), 1), top, COUNT_POINTS).round())


@dataclass(frozen=True)
class TimeScaleCheck(GivenEffectsCheck):
    """Given the frailty, the hazard runs on one clock and remembers nothing else. Each statistic
    is a score for something that it is said to forget."""

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        return {
            Label(kind=kind, of=(cause.source.name,)): value
            for cause in sample.study.fit.model.structure.recurrent
            for kind, value in _memory(sample, cause)
        }


def _memory(sample: Sample, cause: ScaledCause) -> Iterator[tuple[str, Value]]:
    """Each gap is cut at quantiles of the waits between two occurrences."""
    follow_up = sample.data.follow_up
    assert follow_up is not None
    gaps = Gaps.of(follow_up, cause.index)
    waits, number = gaps.waits, np.arange(len(gaps.unit)) - np.searchsorted(gaps.unit, gaps.unit)
    if waits.censored.all():
        return
    repeats = waits.time[(number > 0) & ~waits.censored]
    shares = np.arange(1, WAIT_BINS) / WAIT_BINS
    cuts = np.quantile(repeats if len(repeats) else waits.time, shares)
    gap, bins, start, stop = cut_at(cuts, waits.entry, waits.time)
    span, origin = FollowUp.event_free(stop, start), gaps.origin[gap]
    events = 1.0 * ((stop == waits.time[gap]) & ~waits.censored[gap])
    expected, total = _expected(sample, cause, gaps.unit[gap], origin, span), int(events.sum())
    counts = np.log1p(number[gap])
    yield "number_so_far", Value.averaged(_score(counts, counts, events, expected), total)
    if len(repeats):
        later = number[gap] > 0
        sums = binned_sums(bins[later], WAIT_BINS, expected[later].T).cumsum(axis=1)
        seen = np.bincount(bins[later], events[later], WAIT_BINS).cumsum()
        excess = (seen - ratio(sums, sums[:, -1:]) * len(repeats)) / len(repeats) ** 0.5
        yield "since_last", Value.averaged(excess[:, :-1], len(repeats), cuts)
    if cause.source.on_gap_time:
        times = origin + span.time, origin + (span.entry + span.time) / 2
        value = Value.averaged(_score(*times, events, expected), total)
        yield "study_time", replace(value, matched=bool(cause.source.time_alone))


def _expected(
    sample: Sample, cause: ScaledCause, units: Ints, origin: Floats, span: FollowUp
) -> Floats:
    """(rows, draws): the cumulative hazard over each `span`, which counts from its `origin`."""
    structure, subjects = sample.study.fit.model.structure, sample.data.subjects[units]
    effects = draws_for(sample, WAIT_NODES * len(units))
    expected, power = np.empty((len(units), effects.shape[2])), cause.node_power(sample.theta)
    for part in hazard_blocks(structure, subjects, span, WAIT_NODES):
        unbroken = np.empty((len(part), 0))
        clock, weights = time_nodes(span.entry[part], span.time[part], unbroken, WAIT_NODES, power)
        nodes = origin[part, None] + clock, weights, unbroken
        own_clock = clock if cause.source.on_gap_time else None
        hazard = Hazard.on_nodes(cause, structure.n_effects, subjects[part], *nodes, own_clock)
        loadings, own = hazard.at(sample.theta).log_hazard, effects[units[part]]
        expected[part] = sum(
            expected_events(weights[:, k], loadings[:, k], own) for k in range(WAIT_NODES)
        )
    return expected


def _score(at_events: Floats, x: Floats, events: Floats, expected: Floats) -> Floats:
    """For each draw, Σ (x − x̄) dN over its SD, with x̄ the mean of x under the hazard."""
    weights = ratio(expected, expected.sum(axis=0))
    mean, total = x @ weights, events.sum()
    variance = np.sum((x[:, None] - mean) ** 2 * weights, axis=0)
    return ratio(events @ at_events - total * mean, np.sqrt(total * variance))
