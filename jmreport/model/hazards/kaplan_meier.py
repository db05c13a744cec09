"""Product-limit estimates with delayed entry."""

from dataclasses import replace

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp


def at_risk(follow_up: FollowUp, times: Floats) -> Ints:
    """How many are at risk at each time. A subject is at risk on (entry, time]."""
    entered = np.searchsorted(np.sort(follow_up.entry), times)
    return entered - np.searchsorted(np.sort(follow_up.time), times)


def cumulative_incidence(follow_up: FollowUp, n_causes: int, times: Floats) -> Floats:
    """(causes, times): Aalen-Johansen, which for one cause is one less Kaplan-Meier."""
    ended = ~follow_up.censored
    event_times, index = np.unique(follow_up.time[ended], return_inverse=True)
    events = np.zeros((n_causes, len(event_times)))
    np.add.at(events, (follow_up.cause[ended], index), 1)
    hazards = events / at_risk(follow_up, event_times)
    before = np.concatenate([[1.0], np.cumprod(1 - hazards.sum(axis=0))])[:-1]
    incidence = np.column_stack([np.zeros(n_causes), np.cumsum(hazards * before, axis=1)])
    return incidence[:, np.searchsorted(event_times, times, side="right")]


def mean_count(follow_up: FollowUp, event: int, times: Floats) -> Floats:
    """Occurrences a subject by each time, of which none follows a terminal event: Σ S(t−) dN / Y,
    with S the Kaplan-Meier curve of all terminal events (Ghosh and Lin)."""
    seen = np.sort(follow_up.occurrences(event).exact_times)
    ended = replace(follow_up, cause=np.minimum(follow_up.cause, 0))
    alive = 1 - cumulative_incidence(ended, 1, np.nextafter(seen, 0))[0]
    totals = np.cumulative_sum(alive / at_risk(follow_up, seen), include_initial=True)
    return np.asarray(totals[np.searchsorted(seen, times, side="right")])


def draw_censoring(follow_up: FollowUp, units: Ints, rng: np.random.Generator) -> Floats:
    """Each unit's own censoring time, or one from the reverse curve beyond its event.

    Mass that the curve leaves over goes to the longest follow-up.
    """
    censored = follow_up.censored
    times, counts = np.unique(follow_up.time[censored], return_counts=True)
    # An event at a censoring time came first, so it was not at risk of that censoring.
    event_times = np.sort(follow_up.time[~censored])
    tied = np.searchsorted(event_times, times, "right") - np.searchsorted(event_times, times)
    hazards = counts / (at_risk(follow_up, times) - tied)
    cumulative = np.cumsum(-np.log(np.maximum(1 - hazards, 1e-100)))
    observed = follow_up.time[units]
    spent = np.concatenate([[0.0], cumulative])[np.searchsorted(times, observed)]
    drawn = np.searchsorted(cumulative, spent + rng.standard_exponential(len(units)), "right")
    return np.where(censored[units], observed, np.append(times, follow_up.time.max())[drawn])
