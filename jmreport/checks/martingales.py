"""Martingale residuals over time, from which each check of a hazard's terms is summed.

Follow-up is cut into periods with equally many events. In each, a subject's residual dM is its
events less its cumulative hazard, at a draw of its random effects. The hazard is rescaled so that
dM sums to zero in each period and stratum, as under Cox's baseline. A wrong baseline is then blamed
on none of the terms. Within an interval, dM is its mean given that the event came there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from jmreport.checks.sample import Sample
from jmreport.inference.summaries import ratio
from jmreport.model.arrays import Floats, Ints, cut_at
from jmreport.model.dataset import CENSORED, FollowUp
from jmreport.model.design import GOLDEN, HazardColumns
from jmreport.model.likelihood.blocks import hazard_blocks
from jmreport.model.likelihood.terms.exposure import rates
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.likelihood.terms.interval import Interval
from jmreport.model.parameters.scaled_cause import AssociationTerm, ScaledCause
from jmreport.seeds import OBSERVED

PERIODS, FORM_POINTS = 12, 15
# Of a score's variance. With less left beside the fitted terms, it is mostly numerical error.
LEAST_UNMATCHED = 0.02
MOST_DRAWS, VALUES_AT_ONCE = 8, 2_000_000


@dataclass(frozen=True)
class Martingales:
    """One row for each stretch of time at risk, and one for each event."""

    theta: Floats
    cause: ScaledCause
    ends: Floats
    """Of each period but the last."""
    subjects: Ints
    times: Floats
    effects: Floats
    """(rows, effects, draws)"""
    cells: Ints
    """stratum × PERIODS + period"""
    events: Floats
    """(rows, 1) or, where some are shared out over an interval, (rows, draws)."""
    expected: Floats
    """(rows, draws): the rescaled cumulative hazard."""
    with_frailty: Ints
    """The effects that covary with the event's own frailty. A fitted covariance acts as a term."""
    is_observed: bool
    """Only of the observed data is it asked whether the fit has matched a statistic."""

    @staticmethod
    def of(sample: Sample, cause: ScaledCause) -> Martingales | None:
        """None without an event. The checks of a sample share it."""
        assert sample.data.follow_up is not None
        if not sample.data.follow_up.counts(cause.index).any():
            return None
        return sample.memo.once(("martingales", cause.index), partial(_martingales, sample, cause))

    def covariate(self, k: int) -> Floats:
        """(rows, 1)"""
        return self._columns.covariates[:, :, k]

    def modifier(self, link: AssociationTerm) -> Floats:
        return self._columns.modifiers[:, :, link.modifier]

    def trajectory(self, link: AssociationTerm) -> Floats:
        """(rows, draws)"""
        return link.values(self.theta, self.subjects, self.times[:, None], self.effects)[:, 0]

    def scores(self, x: Floats) -> tuple[Floats, Floats]:
        """In each period, U = Σ x dM and its variance, Σ (x − x̄)² dH with x̄ the risk set's mean."""
        x = x - x.mean()
        weighted = self.expected * x
        count, first, second, seen = (
            np.bincount(self.cells, part.mean(axis=1), (self.cause.strata.max() + 1) * PERIODS)
            for part in (self.expected, weighted, weighted * x, self.events * x)
        )
        variances = second - first**2 / np.maximum(count, 1e-300)
        # What is left of a term that only the period or the stratum decides is rounding.
        variances *= variances > 1e-9 * second
        return (seen - first).reshape(-1, PERIODS).sum(0), variances.reshape(-1, PERIODS).sum(0)

    def standardized_score(self, x: Floats) -> Floats:
        """U over its SD, for all periods together."""
        score, variance = (part.sum(keepdims=True) for part in self.scores(x))
        return ratio(score, np.sqrt(variance))

    def bend(self, x: Floats) -> Floats:
        """The part of x² which is no straight line in x."""
        weights = self.expected / self.expected.sum()
        x = x - np.sum(weights * x)
        squares = x * x
        slope = np.sum(weights * squares * x) / max(np.sum(weights * squares), 1e-300)
        return np.asarray(squares - slope * x)

    def score_over_time(self, x: Floats) -> Floats:
        """The running U in SDs of the whole, less its share of the whole, at each period's end."""
        scores, variances = map(np.cumsum, self.scores(x))
        tied_down = scores - ratio(variances, variances[-1:]) * scores[-1]
        return ratio(tied_down, np.sqrt(variances[-1:]))[:-1]

    def against(self, x: Floats) -> tuple[Floats, Floats]:
        """Σ dM over the rows with x up to each cut, over √events, and the cuts. They are quantiles
        of x at the events."""
        events, shares = self.events.mean(axis=1), (np.arange(FORM_POINTS) + 0.5) / FORM_POINTS
        seen = x[events > 0]
        if (events % 1).any():
            weights = np.repeat(events[events > 0], x.shape[1])
            cuts = np.quantile(seen.ravel(), shares, weights=weights, method="inverted_cdf")
        else:
            cuts = np.quantile(seen, shares)
        residuals = self.events - self.expected
        bins = np.broadcast_to(np.searchsorted(cuts, x), residuals.shape)
        sums = np.bincount(bins.ravel(), residuals.ravel(), FORM_POINTS + 1) / residuals.shape[1]
        return np.cumsum(sums)[:-1] / np.sqrt(events.sum()), cuts

    def is_matched(self, x: Floats, *, over_time: bool = False) -> bool:
        """Whether the fitted terms T leave almost none of the variance of x's score,
        V − C' Cov(T)⁻¹ C with C = Cov(T, x). `over_time`, that is asked of each running sum.

        A square, a lag or a step in time can take up the very departure that a score looks for.
        """
        if not self.is_observed:
            return False
        terms, inverse = self._fitted
        x = self._centred(x)
        variances = np.cumsum(self._by_period(x * x))
        crossed = np.cumsum(np.reshape([self._by_period(t * x) for t in terms], (-1, PERIODS)), 1)
        left = variances - np.einsum("ik,ij,jk->k", crossed, inverse, crossed)
        return bool((left.max() if over_time else left[-1]) <= LEAST_UNMATCHED * variances[-1])

    @cached_property
    def terms(self) -> dict[str, Floats]:
        """The hazard's terms, but for those in time alone, which the rescaling takes out."""
        source = self.cause.source
        terms = {source.covariate_names[k]: self.covariate(k) for k in source.contrasts}
        return terms | {
            link.label.term: self.trajectory(link) * self.modifier(link)
            for link in self.cause.links
        }

    @cached_property
    def _fitted(self) -> tuple[list[Floats], Floats]:
        """The terms, centred and scaled, and the inverse of their covariance."""
        effects = (self.effects[:, k] for k in self.with_frailty)
        terms = list(map(self._centred, (*self.terms.values(), *effects)))
        terms = [t / max(self._by_period(t * t).sum(), 1e-300) ** 0.5 for t in terms]
        products = [self._by_period(a * b).sum() for a in terms for b in terms]
        matrix = np.reshape(products, (len(terms), len(terms)))
        return terms, np.asarray(np.linalg.pinv(matrix, 1e-10), float)

    def _centred(self, x: Floats) -> Floats:
        """Less the mean of its period's risk set."""
        count, total = (np.bincount(self.cells, (self.expected * y).sum(axis=1)) for y in (1, x))
        return np.asarray(x - (total / np.maximum(count, 1e-300))[self.cells, None])

    def _by_period(self, x: Floats) -> Floats:
        """Σ x dH"""
        sums = np.bincount(self.cells % PERIODS, (self.expected * x).mean(axis=1), PERIODS)
        return np.asarray(sums, float)

    @cached_property
    def _columns(self) -> HazardColumns:
        return self.cause.source.design.at(self.subjects, self.times[:, None])


def draws_for(sample: Sample, rows: int) -> Floats:
    """(units, effects, draws), with as many draws as so many rows leave room for."""
    most = MOST_DRAWS if sample.study.fit.model.structure.n_effects else 1
    return sample.effects[: int(np.clip(VALUES_AT_ONCE // rows, 1, most))].transpose(1, 2, 0)


def expected_events(weights: Floats, loadings: Floats, effects: Floats) -> Floats:
    """(rows, draws), from each row's log hazard as coefficients of (1, b), and its draws of b."""
    logs = loadings[:, :1] + np.einsum("ri,rid->rd", loadings[:, 1:], effects)
    return np.asarray(weights[:, None] * rates(logs))


type Part = tuple[Ints, Ints, Floats, Floats, Floats]
"""Some rows' units, periods and times, and their events and cumulative hazards by draw."""


def _martingales(sample: Sample, cause: ScaledCause) -> Martingales:
    follow_up = sample.data.follow_up
    assert follow_up is not None
    seen = follow_up.occurrences(cause.index)
    # Spread evenly within their intervals, so that events found at one scan make no empty periods.
    spread = seen.time - (seen.time - seen.after) * (GOLDEN * np.arange(len(seen.time)) % 1)
    ends = np.quantile(spread, np.arange(1, PERIODS) / PERIODS)
    exact = follow_up if cause.frailty else follow_up.before_intervals
    units, periods, start, stop = cut_at(ends, exact.entry, exact.time)
    stretches = FollowUp(
        start,
        stop,
        np.where(stop == exact.time[units], exact.cause[units], CENSORED),
        recurrences=exact.take(units).recurrences if cause.frailty else {},
    )
    effects = draws_for(sample, max(len(units), 1))
    parts = list(_while_exact(sample, cause, units, periods, stretches, effects))
    if not cause.frailty and follow_up.in_interval.any():
        parts = [(*p[:3], np.broadcast_to(p[3], p[4].shape), p[4]) for p in parts]
        parts += _within_intervals(sample, cause, ends, effects)
    units, periods, times, events, expected = map(np.concatenate, zip(*parts, strict=True))
    subjects = sample.data.subjects[units]
    cells = cause.strata[subjects] * PERIODS + periods
    scale = np.bincount(cells, events.mean(axis=1)) / np.maximum(
        np.bincount(cells, expected.mean(axis=1)), 1e-300
    )
    factor = sample.study.fit.model.structure.covariance.factor(sample.theta)
    own = factor[cause.frailty.effects] if cause.frailty else factor[:0]
    return Martingales(
        sample.theta,
        cause,
        ends,
        subjects,
        times,
        effects[units],
        cells,
        events,
        expected * scale[cells, None],
        np.flatnonzero((own @ factor.T).any(axis=0)),
        sample.index == OBSERVED,
    )


def _while_exact(
    sample: Sample,
    cause: ScaledCause,
    units: Ints,
    periods: Ints,
    stretches: FollowUp,
    effects: Floats,
) -> Iterator[Part]:
    structure, subjects = sample.study.fit.model.structure, sample.data.subjects[units]
    for block in hazard_blocks(structure, subjects, stretches, 1):
        span = subjects[block], stretches.take(block), 1, sample.theta
        hazard = Hazard.of(cause, structure.n_effects, *span)
        weights = np.hstack([hazard.time_weights, 0 * hazard.events])
        events = np.hstack([0 * hazard.time_weights, hazard.events])
        used = np.nonzero(weights + events)
        loadings, rows = hazard.at(sample.theta).log_hazard[used], block[used[0]]
        expected = expected_events(weights[used], loadings, effects[units[rows]])
        yield units[rows], periods[rows], hazard.times[used], events[used][:, None], expected


def _within_intervals(
    sample: Sample, cause: ScaledCause, ends: Floats, effects: Floats
) -> Iterator[Part]:
    """The means of the events and of the cumulative hazard, given the interval and its cause."""
    structure, follow_up = sample.study.fit.model.structure, sample.data.follow_up
    assert follow_up is not None
    units = np.flatnonzero(follow_up.in_interval)
    subjects, found = sample.data.subjects[units], follow_up.take(units)
    for block in hazard_blocks(structure, subjects, found, PERIODS * effects.shape[2]):
        span = subjects[block], found.take(block), 1, sample.theta
        interval = Interval.of(structure, *span, np.tile(ends, (len(block), 1)))
        values = np.insert(effects[units[block]], 0, 1, axis=1)
        cells, nodes = interval.at(sample.theta).cells(values), interval.hazards[0]
        used = np.nonzero(nodes.time_weights)
        events, times = cells.found[cause.index, :, None, None] * cells.shares, nodes.times[used]
        periods, expected = np.searchsorted(ends, times), cells.expected[cause.index]
        yield units[block[used[0]]], periods, times, events[used], expected[used]
