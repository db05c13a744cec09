"""Visits that an event itself brings about, such as one at the end of treatment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jmreport.model.arrays import Bools, Ints
from jmreport.model.dataset import Dataset, FollowUp, Measurements
from jmreport.model.design import Endpoint


def at_events(endpoint: Endpoint, rows: Measurements, follow_up: FollowUp | None) -> Bools:
    """The rows that move with the event. Where time is a factor, no visit can move."""
    if follow_up is None or not (endpoint.repeated and endpoint.between_visits):
        return np.zeros(len(rows), bool)
    return follow_up.has_event_at(rows.unit, rows.time)


def scheduled(endpoints: Sequence[Endpoint], data: Dataset) -> Dataset:
    """Without the visits at events."""
    pairs = zip(endpoints, data.measurements, strict=True)
    kept = tuple(rows.where(~at_events(e, rows, data.follow_up)) for e, rows in pairs)
    return replace(data, measurements=kept)


def event_visits(
    endpoints: Sequence[Endpoint], observed: Dataset, simulated: FollowUp, rng: np.random.Generator
) -> list[Measurements]:
    """At each simulated event, the rows that a random observed event of that cause brought."""
    own = observed.follow_up
    assert own is not None
    pairs = zip(endpoints, observed.measurements, strict=True)
    brought = [rows.where(at_events(endpoint, rows, own)) for endpoint, rows in pairs]
    if not any(brought):
        return brought
    units = np.flatnonzero(np.isin(simulated.cause, own.cause[~own.censored]))
    donors = _of_same_cause(own.cause, simulated.cause[units], rng)
    lent = (rows.take(donors) for rows in brought)
    return [Measurements(units[r.unit], simulated.time[units[r.unit]], r.y) for r in lent]


def _of_same_cause(causes: Ints, wanted: Ints, rng: np.random.Generator) -> Ints:
    order = np.argsort(causes, kind="stable")
    first, stop = (np.searchsorted(causes[order], wanted, side) for side in ("left", "right"))
    return order[rng.integers(first, stop)]
