"""The data by arm: the subjects, their trajectories and their events. It needs no fit."""

from collections.abc import Iterator

import numpy as np

from jmreport.checks.visual.bands import Summaries
from jmreport.checks.visual.endpoints import EndpointSummary
from jmreport.checks.visual.events import EventSummary
from jmreport.checks.visual.groups import FEWEST, FEWEST_COUNTED
from jmreport.data import Cohort
from jmreport.engine.visual.characteristics import characteristics
from jmreport.failures import Failure, attempt
from jmreport.model.arrays import Ints
from jmreport.model.dataset import Dataset
from jmreport.results.visual.description import (
    ArmRecord,
    AtRisk,
    Description,
    EventCurves,
    Path,
    Trajectories,
)

PATHS, PATH_POINTS, STEPS = 30, 40, 200
"""The most that are kept: of an arm's subjects, of a subject's visits, and of a curve's steps."""


def description_of(cohort: Cohort, summaries: Summaries | Failure) -> Description:
    if isinstance(summaries, Failure):
        return Description(failure=summaries.cause)
    found = attempt(lambda: _description(cohort, summaries))
    return Description(failure=found.cause) if isinstance(found, Failure) else found


def _description(cohort: Cohort, summaries: Summaries) -> Description:
    arms, data = summaries.arms, cohort.dataset
    sizes = zip(arms.labels, map(len, arms.members), strict=True)
    repeated = (each for each in summaries.endpoints if each.scale.endpoint.repeated)
    return Description(
        treatment=arms.treatment,
        arms=tuple(ArmRecord(label=label, subjects=size) for label, size in sizes),
        fewest=FEWEST if arms.aggregate else None,
        fewest_counted=FEWEST_COUNTED if arms.aggregate else None,
        characteristics=tuple(characteristics(cohort, summaries)),
        trajectories=tuple(_trajectories(each, data) for each in repeated),
        events=tuple(map(_curves, summaries.events)),
    )


def _trajectories(summary: EndpointSummary, data: Dataset) -> Trajectories:
    courses = summary.record(data, [block[None] for block in summary.values(data)])
    if summary.arms.aggregate or summary.scale.is_categorical:
        return Trajectories(**dict(courses))
    paths = tuple(_paths(summary, data))
    drawn = sum(len(path.times) for path in paths)
    thinned = drawn < len(data.measurements[summary.scale.place])
    return Trajectories(**dict(courses), paths=paths, thinned=thinned)


def _paths(summary: EndpointSummary, data: Dataset) -> Iterator[Path]:
    """Evenly from the lowest mean value to the highest, so that both extremes are among them."""
    scale, arms, rows = summary.scale, summary.arms, data.measurements[summary.scale.place]
    y = scale.per_trial(rows.y, rows.unit, rows)
    units, means = rows.units, np.bincount(rows.unit, y) / np.maximum(np.bincount(rows.unit), 1)
    for arm, label in enumerate(arms.labels):
        own = units[arms.codes[units] == arm]
        chosen = own[np.argsort(means[own], kind="stable")][_evenly(len(own), PATHS)]
        each = [np.flatnonzero(rows.unit == unit) for unit in chosen]
        each = [places[_evenly(len(places), PATH_POINTS)] for places in each]
        values = iter(scale.shown(y[np.concatenate([np.empty(0, np.intp), *each])]))
        for places in each:
            own_values = tuple(next(values) for _ in places)
            yield Path(arm=label, times=tuple(rows.time[places]), values=own_values)


def _curves(summary: EventSummary) -> EventCurves:
    arms, since, courses, at_risk, thinned = summary.arms, summary.since, [], [], False
    in_intervals = summary.kind != "mean_count" and bool(summary.observed.in_interval.any())
    for arm, who in enumerate(arms.members):
        own = summary.observed.take(who)
        if arms.aggregate:
            times = summary.coarse_times(who)
        else:
            steps = np.unique([*own.occurrences(summary.index).time, own.time.max()])
            steps = steps[steps > since]
            times, thinned = steps[_evenly(len(steps), STEPS)], thinned or len(steps) > STEPS
        if len(times):
            times = np.insert(times, 0, since)
            courses.append(
                summary.course(arm, times, summary.curve(own, times, in_intervals)[None])
            )
        sizes = summary.at_risk(who, summary.round_times).tolist()
        hidden = range(1, FEWEST_COUNTED if arms.aggregate else 1)
        shown = tuple(None if size in hidden else size for size in sizes)
        at_risk.append(AtRisk(arm=arms.labels[arm], subjects=shown))
    return EventCurves(
        event=summary.name,
        estimator="turnbull" if in_intervals else summary.estimator,
        since=since,
        courses=tuple(courses),
        thinned=thinned,
        risk_times=tuple(summary.round_times),
        at_risk=tuple(at_risk),
    )


def _evenly(count: int, most: int) -> Ints:
    """The first place, the last, and others evenly between."""
    return np.round(np.linspace(0, count - 1, min(count, most))).astype(np.intp)
