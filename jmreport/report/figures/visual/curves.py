"""An event's curve in each arm, above the numbers at risk."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from jmreport.report.figures.panel import (
    BLUE,
    BOTTOM,
    GREY,
    INK,
    LETTER_WIDTH,
    TOP,
    Panel,
    Picture,
    floats,
    round_ticks,
    tick_label,
)
from jmreport.report.formats import MISSING, whole
from jmreport.report.plotted import Series
from jmreport.results.visual.description import EventCurves

PLOT, ROW, KEY = 84, 11, 14
"""In points: the height of the curves and of a row of numbers, and the length of a row's key."""
# Three colours and four dashes make twelve pairs, which is the most arms there are.
COLOURS, DASHES = (INK, BLUE, GREY), ((), (4, 1.5), (1, 1), (4, 1, 1, 1))


def event_curves(
    record: EventCurves, arms: Sequence[str], heading: str, y_label: str, in_steps: bool
) -> Picture:
    """`arms` name the rows of numbers at risk, under `heading`. Without steps, the curves are known
    at a few times only."""
    rows = len(record.at_risk) + 1
    panel = Panel("half", y_label, TOP + PLOT + ROW * rows + ROW // 2 + BOTTOM)
    series = {course.arm: course.series[0] for course in record.courses}
    values = np.concatenate([[0.0], *(floats(each.observed) for each in series.values())])
    top = 1.0 if record.estimator == "kaplan_meier" else float(np.nanmax(values)) or 1.0
    point = 1.04 * top / PLOT
    heights = -point * ROW * (np.arange(rows) + 1.0)
    panel.axes.set_ylim(floor := heights[-1] - point * ROW / 2, 1.04 * top)
    panel.y_names = [*round_ticks((0, top), 5, False), *zip(heights, [heading, *arms], strict=True)]
    panel.level()

    times, width = floats(record.risk_times), panel.extent()[0]
    texts = [[MISSING if n is None else whole(n) for n in row.subjects] for row in record.at_risk]
    labels = list(map(tick_label, times))
    room = LETTER_WIDTH * max(len(text) for row in (*texts, labels) for text in row)
    last = max(times[-1], *(course.times[-1] or 0 for course in record.courses), record.since)
    left = KEY * (rows > 2) + 6 + room / 2
    per_point = (last - record.since) / max(width - left - room / 4, 1)
    panel.axes.set_xlim(start := record.since - left * per_point, start + width * per_point)
    gap = np.ptp(times) / max(len(times) - 1, 1) / per_point or width
    shown = range(0, len(times), int(np.ceil((room + 4) / gap)))
    panel.x_names = [(times[k], labels[k]) for k in shown]

    courses, panel.numbers = {course.arm: course for course in record.courses}, []
    looks = zip(cycle(COLOURS), cycle(DASHES))
    each = zip(record.at_risk, arms, texts, heights[1:], looks, strict=False)
    for row, name, numbers, height, (colour, dashes) in each:
        look: dict[str, Any] = {"color": colour, "linestyle": (0, dashes), "linewidth": 1}
        if rows > 2:
            panel.axes.plot(start + per_point * np.array([3, 3 + KEY]), [height] * 2, **look)
        for k in shown:
            up = (height - floor) / point - 3.2
            panel.note((times[k] - start) / per_point, up, numbers[k], "middle")
        if (course := courses.get(row.arm)) is not None:
            x, y = floats(course.times), floats(series[row.arm].observed)
            look |= {"drawstyle": "steps-post"} if in_steps else {"marker": "o"}
            panel.axes.plot(x, y, markersize=2, **look)
            panel.numbers.append(Series(x, ((name, y),)))
        panel.numbers.append(Series(times, ((f"{heading}: {name}", floats(row.subjects)),)))
    return panel.picture()
