"""Percentiles, shares and event curves over time, with single subjects or the replicates' bands."""

from collections.abc import Sequence

import numpy as np

from jmreport.report import plotted
from jmreport.report.figures.panel import (
    BLUE,
    GREY,
    INK,
    LETTER_WIDTH,
    ORANGE,
    Floats,
    Panel,
    Picture,
    floats,
    round_ticks,
    shortened,
)
from jmreport.report.figures.visual.axis import Axis
from jmreport.results.visual.courses import Course, EndpointCourses, EventCourses, Series
from jmreport.results.visual.description import Trajectories

HEIGHTS = {"half": 104}
MARKERS = {1: "o", 2: "ov", 3: "^ov"}
"""By the number of series, from the top one down."""
BANDS = {"o": BLUE, "^": GREY, "v": GREY}
BOX = np.array([-0.3, 0.3])

Names = Sequence[tuple[int, str]]
"""The series to draw, each by its place in a course and with its name."""


def trajectories(record: Trajectories, course: Course, names: Names, size: str) -> Picture:
    """One arm's summaries, over some of its subjects."""
    panel, chosen = Panel(size), _chosen(record, names)
    axis = _axis(record, chosen, [path.values for path in record.paths])
    panel.numbers = [_numbers(floats(course.times), [course], names)]
    paths = [path for path in record.paths if path.arm == course.arm]
    for path in paths:
        alone = "." * (len(path.times) == 1)
        places = floats(path.times), axis.places(path.values)
        panel.axes.plot(*places, marker=alone, ms=1.5, color=BLUE, linewidth=0.4, alpha=0.4)
    if paths:
        panel.axes.of_subjects = True
        times, values = (
            np.concatenate([floats(getattr(path, name)) for path in paths])
            for name in ("times", "values")
        )
        numbered = np.repeat(np.arange(1.0, len(paths) + 1), [len(path.times) for path in paths])
        panel.numbers.append(plotted.Series(times, (("Value", values), ("Line", numbered))))
    for (k, _), marker in zip(names, MARKERS[len(names)], strict=True):
        _observed(panel, floats(course.times), axis.places(course.series[k].observed), marker)
    Axis.over([*(c.times for c in record.courses), *(p.times for p in record.paths)]).across(panel)
    axis.upright_on(panel, 4)
    return panel.picture()


def predictive(
    record: EndpointCourses | EventCourses, course: Course, names: Names, size: str, y_label: str
) -> Picture:
    """One arm's summaries in the replicates' bands."""
    panel, axis = Panel(size, y_label, HEIGHTS.get(size)), _axis(record, _chosen(record, names))
    times, time = floats(course.times), Axis.over(each.times for each in record.courses)
    width = (time.high - time.low) / 8
    for (k, _), marker in zip(names, MARKERS[len(names)], strict=True):
        _banded(panel, axis, times, width, course.series[k], marker)
    panel.numbers = [_numbers(times, [course], names)]
    time.across(panel)
    if size == "half":
        panel.x_names = round_ticks((time.low, time.high), 6, False)
    axis.upright_on(panel)
    return panel.picture()


def predictive_once(
    record: EndpointCourses, arms: Sequence[str], names: Names, size: str, y_label: str
) -> Picture:
    """Of an endpoint that is measured once, with the arms side by side."""
    panel, axis = Panel(size, y_label, HEIGHTS.get(size)), _axis(record, _chosen(record, names))
    places = np.arange(len(arms), dtype=float)
    for place, course in zip(places, record.courses, strict=True):
        for (k, _), marker in zip(names, MARKERS[len(names)], strict=True):
            _banded(panel, axis, np.array([place]), 1, course.series[k], marker)
    panel.numbers = [_numbers(places, record.courses, names, arms)]
    panel.axes.set_xlim(-0.5, len(arms) - 0.5)
    axis.upright_on(panel)
    letters = max(int(panel.extent()[0] / len(arms) / LETTER_WIDTH), 3)
    panel.x_names = [(k, shortened(arm, letters)) for k, arm in enumerate(arms)]
    return panel.picture()


def _chosen(record: EndpointCourses | EventCourses, names: Names) -> list[Series]:
    return [course.series[k] for course in record.courses for k, _ in names]


def _axis(
    record: EndpointCourses | EventCourses,
    chosen: list[Series],
    others: Sequence[Sequence[float | None]] = (),
) -> Axis:
    """A share or a count is shown from zero, and a chance of being event-free up to one."""
    values = [numbers for each in chosen for numbers in (each.observed, each.lower, each.upper)]
    if (kind := chosen[0].kind) != "percentile":
        return Axis.over([*values, [1 if kind == "event_free" else 0]])
    return Axis.over([*values, *others], isinstance(record, EndpointCourses) and record.transformed)


def _observed(panel: Panel, x: Floats, y: Floats, marker: str) -> None:
    size = 2 if marker == "o" else 2.8
    panel.axes.plot(x, y, marker=marker, color=INK, linewidth=0.8, markersize=size, zorder=3)


def _banded(panel: Panel, axis: Axis, x: Floats, width: float, series: Series, marker: str) -> None:
    """The band of a single time is a box of about this width."""
    across, held = (x + width * BOX, 2) if len(x) == 1 else (x, 1)
    lower, median, upper = (
        axis.places(values).repeat(held) for values in (series.lower, series.median, series.upper)
    )
    panel.axes.fill_between(across, lower, upper, color=BANDS[marker], alpha=0.22, linewidth=0)
    panel.axes.plot(across, median, color=GREY, linewidth=0.6, dashes=(4, 2))
    _observed(panel, x, y := axis.places(series.observed), marker)
    if outside := series.outside:
        panel.axes.plot(x[outside], y[outside], "o", color=ORANGE, mfc="none", ms=6.5, mew=0.9)


def _numbers(
    places: Floats, courses: Sequence[Course], names: Names, rows: Sequence[str] = ()
) -> plotted.Series:
    parts = {"observed": "", "median": ": replicates’ median"}
    parts |= {"lower": ": band, from", "upper": ": band, to"}
    columns = [
        (name + words, floats([v for course in courses for v in getattr(course.series[k], part)]))
        for k, name in names
        for part, words in parts.items()
        if getattr(courses[0].series[k], part)
    ]
    subjects = floats([count for course in courses for count in course.subjects])
    return plotted.Series(places, (*columns, ("Subjects", subjects)), rows)
