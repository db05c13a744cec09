"""Visits that an event itself brings about, such as one at the end of treatment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jmreport.model.arrays import Bools, Ints
from jmreport.model.dataset import ROUNDING, Dataset, FollowUp, Measurements
from jmreport.model.design import Endpoint


def at_events(endpoint: Endpoint, rows: Measurements, follow_up: FollowUp | None) -> Bools:
    """The rows that move with the event. Where time is a factor, no visit can move."""
    if follow_up is None or not (endpoint.repeated and endpoint.between_visits):
        return np.zeros(len(rows), bool)
    at_end = follow_up.has_event_at(rows.unit, rows.time)
    if follow_up.after is None or follows_finding(endpoint, rows, follow_up):
        return at_end
    return np.asarray(at_end & ~follow_up.in_interval[rows.unit])


def follows_finding(endpoint: Endpoint, rows: Measurements, follow_up: FollowUp) -> bool:
    """Whether an endpoint is measured far more often at the looks that find an event than at those
    before. If not, the visit at which an event is found was a scheduled one."""
    starts, ends = shares_on_visits(rows, follow_up)
    return endpoint.repeated and endpoint.between_visits and starts < ends / 2


def shares_on_visits(rows: Measurements, follow_up: FollowUp) -> tuple[float, float]:
    """The shares of the intervals' starts, and of their ends, at which the unit has a row. A start
    at entry needs none."""
    within, shares = follow_up.in_interval, []
    later = within & (follow_up.last_free > follow_up.entry)
    for times, units in ((follow_up.last_free, later), (follow_up.time, within)):
        is_there = np.abs(rows.time - times[rows.unit]) <= ROUNDING * times[rows.unit]
        seen = np.bincount(rows.unit[is_there], minlength=len(times))[units] > 0
        shares.append(float(seen.mean()) if len(seen) else 1.0)
    return shares[0], shares[1]


def scheduled(endpoints: Sequence[Endpoint], data: Dataset) -> Dataset:
    """Without the visits at events."""
    pairs = zip(endpoints, data.measurements, strict=True)
    kept = tuple(rows.where(~at_events(e, rows, data.follow_up)) for e, rows in pairs)
    return replace(data, measurements=kept)


def event_visits(
    endpoints: Sequence[Endpoint], observed: Dataset, simulated: FollowUp, rng: np.random.Generator
) -> list[Measurements]:
    """At each simulated event, the rows that a random observed event of that cause brought.
    An exact event borrows from an exact one."""
    own = observed.follow_up
    assert own is not None
    pairs = zip(endpoints, observed.measurements, strict=True)
    brought = [rows.where(at_events(endpoint, rows, own)) for endpoint, rows in pairs]
    if not any(brought):
        return brought
    kinds, wanted = (2 * each.cause + each.in_interval for each in (own, simulated))
    units = np.flatnonzero(np.isin(wanted, kinds[~own.censored]))
    donors = _of_same_kind(kinds, wanted[units], rng)
    lent = (rows.take(donors) for rows in brought)
    return [Measurements(units[r.unit], simulated.time[units[r.unit]], r.y) for r in lent]


def _of_same_kind(kinds: Ints, wanted: Ints, rng: np.random.Generator) -> Ints:
    order = np.argsort(kinds, kind="stable")
    first, stop = (np.searchsorted(kinds[order], wanted, side) for side in ("left", "right"))
    return order[rng.integers(first, stop)]
