"""A data set as one row for each visit, with what came next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints, distinct_keys
from jmreport.model.dataset import Dataset, Measurements
from jmreport.model.design import Endpoint
from jmreport.model.observation.event_visits import scheduled

BEFORE_ALL = -1e100


@dataclass(frozen=True)
class VisitTable:
    """Each unit has an opening row, which holds the endpoints that are measured once, and then a
    row for each time at which any other is measured. A visit at an event is left out."""

    unit: Ints
    number: Ints
    """Counted within the unit, from 0 for the opening row."""
    time: Floats
    clock: Floats
    """The time on which visits are scheduled: the study's own, or that since the first visit."""
    values: Floats
    """(rows, endpoints), NaN where missing. Of several at one time, the last."""
    repeats: Ints
    """(rows, endpoints): how many values there are."""
    wait: Floats
    """Until the next visit or, from the last, until follow-up ends."""
    is_last: Bools
    cut_short: Bools
    """An event came before whatever was to follow this visit."""

    @staticmethod
    def of(endpoints: Sequence[Endpoint], data: Dataset, from_first: bool) -> VisitTable:
        pairs = list(zip(endpoints, scheduled(endpoints, data).measurements, strict=True))
        opens = Measurements(
            np.arange(len(data)), np.full(len(data), BEFORE_ALL), np.zeros(len(data))
        )
        keys = [rows.keys if e.repeated else opens.keys[rows.unit] for e, rows in pairs]
        visits = distinct_keys([opens.keys, *keys])
        unit, time = visits.real.astype(np.intp), visits.imag
        values = np.full((len(visits), len(pairs)), np.nan)
        repeats = np.zeros(values.shape, np.intp)
        for j, (_, rows) in enumerate(pairs):
            place = np.searchsorted(visits, keys[j])
            values[place, j], repeats[:, j] = rows.y, np.bincount(place, minlength=len(visits))
        opening, is_last = np.searchsorted(unit, unit), np.diff(unit, append=len(data)) > 0
        follow_up, end, cut_short = data.follow_up, time, np.zeros(len(unit), bool)
        clock = time - time.take(opening + 1, mode="clip") * from_first
        if follow_up is not None:
            end, cut_short = follow_up.time[unit], is_last & ~follow_up.censored[unit]
        wait = np.maximum(np.where(is_last, end, np.roll(time, -1)) - time, 0)
        number = np.arange(len(unit)) - opening
        return VisitTable(unit, number, time, clock, values, repeats, wait, is_last, cut_short)


def scheduled_from_first_visit(endpoints: Sequence[Endpoint], data: Dataset) -> bool:
    """With delayed entry, visits may follow each subject's first one, as on the age scale, or a
    calendar that all share. They bunch more tightly on the clock that they follow."""
    is_late = data.follow_up is not None and data.follow_up.entry.any()
    if not is_late or not all(endpoint.between_visits for endpoint in endpoints):
        return False
    table = VisitTable.of(endpoints, data, True)
    later = table.number > 1
    if not later.any():
        return True
    width = np.median(np.diff(table.time)[later[1:]]) / 5
    counts = (
        np.unique(np.round(t[later] / width), return_counts=True)[1]
        for t in (table.clock, table.time)
    )
    since_first, on_calendar = (each @ np.log(each) for each in counts)
    return bool(since_first > on_calendar)
