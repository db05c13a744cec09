"""The measurements and the follow-up that a surveyed table most likely stands for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from jmreport.data.designs.schedule import days_in_unit, found_at_visits
from jmreport.data.guessing.column_guessing import FOLLOW_UP, LEVELS_SHOWN, STATUSES, TIMES, Survey
from jmreport.data.readers.values import as_numbers
from jmreport.model.arrays import Floats
from jmreport.model.dataset import CENSORED, FollowUp
from jmreport.spec.syntax.levels import level_key
from jmreport.spec.syntax.times import TIME

_UNIT = "(?:time|day|week|wk|month|year|visit)"
_AT_A_VISIT = re.compile(
    rf"(?P<stem>.*?)(?P<mark>[._ ]?{_UNIT}[._ ]?|[._ ][tdwmv]?|)(?P<time>\d+(\.\d+)?)[dwm]?", re.I
)
_MOST_VISITS = 50
_STRAY_SHARE = 0.01
_CHANGES = ("chg", "pchg")
_RESERVED = ("and", "or", "not", "in", "true", "false")


@dataclass(frozen=True)
class Measurement:
    label: str
    response: str
    column: str
    """One that holds its values."""
    source: dict[str, str | dict[str, float] | None]
    """The keys of its source, other than the file and the id."""
    time: str | None
    """What a formula calls it."""


def measurements(part: Survey) -> Iterator[Measurement]:
    if not part.is_repeated and (series := list(_wide(part))):
        yield from series
        return
    time = visit_time(part)
    names = part.names(["aval", *_CHANGES] if part.parameter is not None else [".+"])
    clocks = {time, *part.names(TIMES)}
    for name in names:
        if name in clocks or not part.is_numeric(name) or len(part.levels(name)) < 2:
            continue
        if not part.is_repeated or part.varies_within_subjects(name):
            yield _long(part, name, time)


def _long(part: Survey, response: str, time: str | None) -> Measurement:
    label, values = response, _values(part, response)
    if part.parameter is not None:
        label = part.parameter + f" {response}" * (response.casefold() in _CHANGES)
    parameter, records = _parameter(part), _analysis_records(part)
    flag = next((name for name in part.names(["ablfl"]) if "Y" in part.levels(name)), None)
    clock = called = time
    if time is not None and flag is not None:
        # The baseline record is the last before treatment, on any study day up to 1.
        records.append(f"{in_formula(time)} > 0")
        if _is_change(values[part.cells(flag).matches("Y")], values):
            records.append(f"(missing({flag}) or {flag} != 'Y')")
        else:
            clock, called = f"if({flag} == 'Y', 0, {in_formula(time)})", TIME
            records = [f"({flag} == 'Y' or ({' and '.join(records)}))"]
    elif time is not None:
        times = as_numbers(part.cells(time))
        if _is_change(values[times == (first := float(np.nanmin(times)))], values):
            records.append(f"{in_formula(time)} > {first!r}".removesuffix(".0"))
    source = {"time": clock, "where": " and ".join(parameter + records)}
    return Measurement(label, response, response, dict(source), called)


def _values(part: Survey, *names: str) -> Floats:
    return np.concatenate([as_numbers(part.cells(name)) for name in names])


def _is_change(at_baseline: Floats, values: Floats) -> bool:
    known = values[np.isfinite(values)]
    is_count = (known >= 0).all() and (known == known.round()).all()
    return not is_count and not np.nan_to_num(at_baseline).any()


def _wide(part: Survey) -> Iterator[Measurement]:
    for stem, times in _series(part):
        response, time = (_unused(part, name) for name in (stem or "outcome", TIME))
        first, *later = sorted(times, key=times.__getitem__)
        if _is_change(_values(part, first), _values(part, *later)):
            del times[first]
        source = {"wide": times, "time": time if time != TIME else None}
        # A count or a score can be all 0 or 1 at one visit.
        richest = max(times, key=lambda name: len(part.levels(name)))
        yield Measurement(response, response, richest, dict(source), time)


def _series(part: Survey) -> Iterator[tuple[str, dict[str, float]]]:
    """Columns whose names differ only by a visit's time: their stem, and the time of each."""
    groups: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for name in part.names([".+"]):
        if (found := _AT_A_VISIT.fullmatch(name)) and part.is_numeric(name):
            groups[found["stem"], found["mark"]][name] = float(found["time"])
    for (stem, mark), times in groups.items():
        # x1, x2 and x3 are more likely covariates than visits.
        plausible = mark.strip("._ ") or (len(times) > 2 and (mark or 0 in times.values()))
        if plausible and 2 <= len(set(times.values())) == len(times) <= _MOST_VISITS:
            yield stem, times


def _unused(part: Survey, name: str) -> str:
    taken = {header.casefold() for header in part.table.header}
    return _unused(part, f"visit_{name}") if name.casefold() in taken else name


def visit_time(part: Survey) -> str | None:
    changing = (n for n in part.names(TIMES) if part.varies_within_subjects(n))
    return next(filter(part.is_numeric, changing), None)


def outcome(part: Survey) -> tuple[str, str] | None:
    """The columns of follow-up time and status, each with one value a subject."""
    visits = {name for _, times in _series(part) for name in times}

    def constant(patterns: Iterable[str]) -> list[str]:
        names = (name for name in part.names(patterns) if name not in visits)
        return [name for name in names if not part.varies_within_subjects(name)]

    for status in (name for name in constant(STATUSES) if len(part.levels(name)) <= LEVELS_SHOWN):
        for time in constant(FOLLOW_UP):
            if time != status and part.is_numeric(time):
                return time, status
    return None


def statuses(part: Survey, name: str) -> tuple[list[str], list[str]] | None:
    """The censored values and the event's, where the words leave no doubt."""
    levels = part.levels(name)
    if name.casefold() == "cnsr":
        # ADaM's convention.
        return [level for level in levels if level != "0"], ["0"]
    free: set[str | float] = {"alive", "censored"}
    ended: set[str | float] = {"dead", "death", "died", "event"}
    if name.casefold() in ended:
        free, ended = free | {0.0}, ended | {1.0}
    censored, observed = ([v for v in levels if level_key(v) in own] for own in (free, ended))
    return (censored, observed) if observed and len(censored + observed) == len(levels) else None


def follow_up_condition(part: Survey) -> str:
    """The records of one outcome, less any with no time at risk."""
    terms = _parameter(part) + _analysis_records(part)
    if (entry := part.named(["entry"])) and (found := outcome(part)):
        start, end = (as_numbers(part.cells(name)) for name in (entry, found[0]))
        terms += [f"{in_formula(found[0])} > {entry}"] * bool((start >= end).any())
    return " and ".join(terms)


def has_stray_visits(visits: Survey, events: Survey) -> bool:
    """Whether some come after follow-up, but too few for the two times to differ in unit."""
    time, found = visit_time(visits), outcome(events)
    if time is None or found is None:
        return False
    ids, times = events.cells(events.id).as_list(), as_numbers(events.cells(found[0]))
    end = dict(zip(ids, times, strict=True))
    ends = np.array([end.get(subject, np.inf) for subject in visits.cells(visits.id).as_list()])
    return bool(0 < np.mean(as_numbers(visits.cells(time)) > ends) <= _STRAY_SHARE)


def is_found_at_visits(visits: Survey, events: Survey, observed: list[str]) -> bool:
    """Whether a run would ask for the `after` of the event that has these statuses."""
    time, found = visit_time(visits), outcome(events)
    if time is None or found is None:
        return False
    place = {subject: i for i, subject in enumerate(events.cells(events.id).as_list())}
    ends = as_numbers(events.cells(found[0]))
    entry = as_numbers(events.cells(name)) if (name := events.named(["entry"])) else 0 * ends
    causes = np.where(events.cells(found[1]).mapped(observed.__contains__, bool), 0, CENSORED)
    # A long table repeats each subject's record.
    own = np.array([i for i in place.values() if ends[i] > entry[i]], np.intp)
    subjects = visits.cells(visits.id).mapped(lambda text: place.get(text, -1), np.intp)
    known = np.isin(subjects, own)
    own.sort()
    follow_up = FollowUp(entry, ends, causes).take(own)
    subjects, times = np.searchsorted(own, subjects[known]), as_numbers(visits.cells(time))[known]
    return bool(
        found_at_visits(follow_up, follow_up.cause == 0, subjects, times, days_in_unit(time))
    )


def occurrence_time(part: Survey) -> str | None:
    """Of a table in which subjects repeat with a time, and no measurement or status beside it."""
    if part.parameter is not None or outcome(part):
        return None
    if (time := visit_time(part)) is None or 0 in as_numbers(part.cells(time)):
        return None
    return None if any(measurements(part)) else time


def time_at_risk(part: Survey) -> str | None:
    """The likeliest length of follow-up, in a subject table that has no status."""
    return next(filter(part.is_numeric, part.names(FOLLOW_UP)), None)


def _parameter(part: Survey) -> list[str]:
    return [] if part.parameter is None else [f"{part.named(['paramcd'])} == {part.parameter!r}"]


def _analysis_records(part: Survey) -> list[str]:
    """In ADaM: the flagged ones, without imputed ones."""
    if part.parameter is None:
        return []
    terms = [f"{name} == 'Y'" for name in part.names(["anl01fl"]) if "Y" in part.levels(name)]
    return terms + [f"missing({name})" for name in part.names(["dtype"]) if part.levels(name)]


def in_formula(column: str) -> str:
    plain = re.fullmatch(r"[^\W\d][\w.]*", column) and column.lower() not in _RESERVED
    return column if plain else f"`{column}`"
