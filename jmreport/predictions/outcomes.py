"""What happened in a window, and the weights by which those followed stand in for those lost."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, ndtri

from jmreport.inference.summaries import midranks
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.predictions.ranking import merged_groups

PERIODS = 20
MOST_WEIGHT = 50
MOST_UNKNOWN = 0.2
"""The share of a group that may still be event-free when the last of it is lost."""


@dataclass(frozen=True)
class Outcomes:
    """Of subjects at risk at the landmark. An event exactly at the horizon is within the window."""

    follow_up: FollowUp
    cause: int
    horizon: float
    landmark: float = 0.0

    @staticmethod
    def within(follow_up: FollowUp, cause: int, start: float, stop: float) -> Outcomes:
        """Of a recurrent event, the outcome is its first occurrence after `start`.

        An event in an interval stands where it was found, which is sound only if no outcome
        is in doubt: see intervals.py. That time then decides only its order among the losses.
        """
        if (seen := follow_up.recurrences.get(cause)) is not None:
            first, later = np.full(len(follow_up.time), np.inf), seen.where(seen.time > start)
            np.minimum.at(first, later.unit, later.time)
            causes = np.where(np.isfinite(first), cause, follow_up.cause)
            follow_up = FollowUp(follow_up.entry, np.minimum(first, follow_up.time), causes)
        # The sum s + w can fall just short of a time that was typed as that very sum.
        return Outcomes(follow_up, cause, round(stop, 10), start)

    @property
    def event_free(self) -> int:
        return int(np.sum(~self.ended & ~self.lost))

    @property
    def telling(self) -> bool:
        """Whether there is a case, and someone who was followed event-free to the horizon."""
        return bool(self.case.any() and self.event_free)

    @cached_property
    def time(self) -> Floats:
        return cast(Floats, np.minimum(self.follow_up.time, self.horizon))

    @cached_property
    def ended(self) -> Bools:
        return np.asarray((self.follow_up.time <= self.horizon) & ~self.follow_up.censored)

    @cached_property
    def case(self) -> Bools:
        return np.asarray(self.ended & (self.follow_up.counts(self.cause) > 0))

    @cached_property
    def lost(self) -> Bools:
        return ~self.ended & (self.time < self.horizon)

    @cached_property
    def cuts(self) -> Floats:
        """The ends of periods with like numbers of losses. One more period runs to the horizon."""
        losses, shares = self.time[self.lost], np.arange(1, PERIODS + 1) / PERIODS
        if not len(losses):
            return losses
        return np.unique(np.quantile(losses, shares, method="inverted_cdf"))

    @cached_property
    def period(self) -> Ints:
        return np.searchsorted(self.cuts, self.time)


def withdrawal_predictors(outcomes: Outcomes, data: Dataset, scores: Floats) -> Floats:
    """(subjects, cuts, predictors): normal scores of the risk, of each endpoint's last value, and
    of each recurrent event's count before the period.

    An endpoint that has not been measured yet counts as at its median.
    """
    shape = (len(scores), len(outcomes.cuts))
    predictors = [np.broadcast_to(ndtri(midranks(scores))[:, None], shape)]
    for rows in filter(len, data.measurements):
        order, last = np.argsort(rows.time, kind="stable"), np.full((shape[0], shape[1] + 1), -1)
        place = rows.unit[order], np.searchsorted(outcomes.cuts, rows.time[order])
        np.maximum.at(last, place, np.arange(len(order)))
        values = np.append(ndtri(midranks(rows.y[order])), 0.0)
        predictors.append(values[np.maximum.accumulate(last, axis=1)[:, :-1]])
    for seen in data.follow_up.recurrences.values() if data.follow_up and shape[1] else ():
        # Those of a period count only from the next, since a loss cuts its own period short.
        period = np.searchsorted(outcomes.cuts, seen.time) + 1
        period[seen.time <= outcomes.landmark] = 0
        counts = np.zeros((shape[0], shape[1] + 2))
        np.add.at(counts, (seen.unit, period), 1)
        so_far = np.cumsum(counts, axis=1)[:, :-2]
        predictors.append(ndtri(midranks(so_far.ravel())).reshape(shape))
    return np.stack(predictors, axis=2)


def inverse_staying(outcomes: Outcomes, predictors: Floats) -> Floats:
    """(subjects, periods): one over the chance of not being lost before each period.

    The log odds of loss in period k are aₖ + xₖ′γ. A standard normal prior keeps γ finite.
    """
    subjects, periods, size = predictors.shape
    if not periods:
        return np.ones((subjects, 1))
    lost = outcomes.lost[:, None] & (outcomes.period[:, None] == np.arange(periods))
    exposed = lost | (outcomes.period[:, None] > np.arange(periods))

    def log_odds(coefficients: Floats) -> Floats:
        return cast(Floats, coefficients[size:] + predictors @ coefficients[:size])

    def cost(coefficients: Floats) -> tuple[float, Floats]:
        odds, slopes = log_odds(coefficients), coefficients[:size]
        excess = exposed * expit(odds) - lost
        value = np.logaddexp(0, odds[exposed]).sum() - odds[lost].sum() + slopes @ slopes / 2
        return value, np.append(np.tensordot(excess, predictors) + slopes, excess.sum(axis=0))

    start = np.append(np.zeros(size), np.log(lost.sum(axis=0) / (exposed & ~lost).sum(axis=0)))
    fitted = log_odds(minimize(cost, start, jac=True, method="L-BFGS-B").x)
    logs = np.pad(np.cumsum(np.logaddexp(0, fitted), axis=1), ((0, 0), (1, 0)))
    # Only ratios within a period count, so losses that strike everyone alike meet no limit.
    return np.asarray(np.exp(np.minimum(logs - np.median(logs, axis=0), np.log(MOST_WEIGHT))))


@dataclass(frozen=True)
class CensoringWeights:
    """Aalen-Johansen within each group, with risk sets weighted by `inverse_staying`."""

    outcomes: Outcomes
    groups: Ints
    inverse_staying: Floats

    def weights(self, copies: Floats) -> Floats:
        """How many subjects each one stands for. Both arrays are (resamples, subjects).

        In order of time, each subject whose outcome is known takes its share of the risk set from
        what is left of its group. At a tie, events come before losses. If the group's last subject
        is lost, it takes the rest as event-free.
        """
        outcomes, weights = self.outcomes, np.empty(copies.shape)
        order = np.lexsort([outcomes.lost, outcomes.time, self.groups])
        for members in np.split(order, np.cumsum(np.bincount(self.groups))[:-1]):
            held, period = copies[:, members], outcomes.period[members]
            staying = self.inverse_staying[members]
            own = held * staying[np.arange(len(members)), period]
            onward = np.pad(np.cumsum(own[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
            in_period = onward[:, :-1] - onward[:, np.searchsorted(period, period, "right")]
            outlasting = held @ (staying * (period[:, None] > np.arange(staying.shape[1])))
            share = own / np.maximum(in_period + outlasting[:, period], 1e-300)
            share *= ~outcomes.lost[members] | (onward[:, 1:] == 0)
            left = np.cumprod(np.column_stack([held.sum(axis=1), 1 - share[:, :-1]]), axis=1)
            weights[:, members] = np.maximum(left, 0) * share
        return weights

    def followed_through(self) -> CensoringWeights:
        """With each group that was lost too early to show its risk joined to a neighbour."""
        weights, sizes = self.weights(np.ones((1, len(self.groups))))[0], np.bincount(self.groups)
        unknown = np.bincount(self.groups, weights * self.outcomes.lost) / sizes
        if unknown.max() <= MOST_UNKNOWN or len(sizes) == 1:
            return self
        with_next = np.arange(len(sizes) - 1) == max(unknown.argmax() - 1, 0)
        return replace(self, groups=merged_groups(self.groups, with_next)).followed_through()
