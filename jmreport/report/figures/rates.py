"""How often each statistic flags: a row for each statistic, a column for each scenario."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes

from jmreport.report.figures.marks import verdict_marks
from jmreport.report.figures.panel import (
    BAND,
    GREY,
    INK,
    LETTER_WIDTH,
    figure_of,
    floats,
    shortened,
    svg_of,
)
from jmreport.results.calibration import Rate

ROW, COLUMN, GAP, TOP, BOTTOM = 14, 104, 22, 52, 44
NAME_LENGTH, TITLE_LENGTH = 80, 50

Row = tuple[str, Sequence[Rate | None]]


def rates(rows: Sequence[Row], titles: Sequence[str], x_label: str, key: str) -> str:
    """A whole SVG file, which needs no page around it. A row without rates is a heading."""
    names = [shortened(name, NAME_LENGTH) for name, _ in rows]
    left = 20 + LETTER_WIDTH * max(map(len, names), default=0)
    width = max(left + len(titles) * (COLUMN + GAP), LETTER_WIDTH * len(key))
    body = ROW * max(len(rows), 1)
    height = TOP + body + BOTTOM
    figure = figure_of(width, height)
    figure.set_frameon(True)
    for place, (name, (_, found)) in enumerate(zip(names, rows, strict=True)):
        y = (BOTTOM + body - ROW * (place + 0.5)) / height
        weight, indent = ("normal", 12) if found else ("bold", 4)
        figure.text(indent / width, y, name, va="center", weight=weight)
    for k, title in enumerate(titles):
        start = (left + k * (COLUMN + GAP)) / width
        axes = figure.add_axes((start, BOTTOM / height, COLUMN / width, body / height))
        axes.set_title(fill(shortened(title, TITLE_LENGTH), 20), fontsize=9, weight="bold", y=1)
        axes.set_xlabel(x_label)
        _column(axes, [found[k] if found else None for _, found in rows])
    figure.text(4 / width, 4 / height, key)
    return svg_of(figure)


def _column(axes: Axes, found: Sequence[Rate | None]) -> None:
    axes.set(xlim=(-4, 104), ylim=(max(len(found), 1) - 0.5, -0.5), xticks=[0, 50, 100], yticks=[])
    axes.spines["left"].set_visible(False)
    present = [rate for rate in found if rate is not None]
    y = np.array([place for place, rate in enumerate(found) if rate is not None])
    share, error, unjudged, level = (
        100 * floats([getattr(rate, name) for rate in present])
        for name in ("flagged", "error", "inconclusive", "level")
    )
    axes.hlines(y, 0, 100, color=BAND, linewidth=0.6)
    axes.vlines(100 - level, y - 0.5, y + 0.5, color=GREY, linewidth=0.7)
    axes.hlines(y, np.maximum(share - 2 * error, 0), np.minimum(share + 2 * error, 100), color=INK)
    mostly_unjudged = unjudged > 50
    verdict_marks(axes, share[mostly_unjudged], y[mostly_unjudged], "inconclusive")
    axes.plot(share[~mostly_unjudged], y[~mostly_unjudged], "o", color=INK, markersize=3.4)
