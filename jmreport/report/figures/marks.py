"""The marks that several plots share."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from jmreport.report.figures.canvas import UNLISTED, BareAxes
from jmreport.report.figures.panel import (
    BLUE,
    GREY,
    INK,
    LETTER_WIDTH,
    ORANGE,
    Floats,
    Panel,
)

MOST_VECTOR_POINTS, MOST_DISTINCT_POINTS = 30, 3_000
HAZE_DPI, HAZE_CELLS = 150, 900
NAMED, NAME_LENGTH, LINE_HEIGHT = 2, 7, 10
# A point smaller than this share of the largest lies in the crowd, where a name would hide others.
STANDS_OUT = 0.4
VERDICT_MARKS = {
    "flagged": ("D", ORANGE, ORANGE),
    "not flagged": ("o", INK, INK),
    "inconclusive": ("s", GREY, "white"),
}


def dots(
    axes: BareAxes,
    x: Floats,
    y: Floats,
    marker: str = "o",
    colour: str = BLUE,
    *,
    label: str = "",
    units: Sequence[str] = (),
    of_subjects: bool = True,
) -> None:
    """Only `o` is filled. Many points are rasterized, which keeps the file small and quick.

    Each point is taken to be one subject's, unless `of_subjects` says that they are summaries.
    """
    axes.of_subjects |= of_subjects
    if len(x):
        mark = (_haze if is_haze(len(x)) else _distinct)(axes, x, y, marker, colour)
        mark.set_label(label)
        axes.units[mark] = units


def _distinct(axes: Axes, x: Floats, y: Floats, marker: str, colour: str) -> Line2D:
    few, hollow = len(x) <= 500, marker != "o"
    return axes.plot(
        x,
        y,
        marker,
        color=colour,
        markersize=(2.6 if few else 1.7) + hollow,
        markerfacecolor="none" if hollow else colour,
        markeredgewidth=0.5 * hollow,
        alpha=0.75 if few else 0.45,
        rasterized=len(x) > MOST_VECTOR_POINTS,
    )[0]


def is_haze(points: int) -> bool:
    return points > MOST_DISTINCT_POINTS


def _haze(axes: Axes, x: Floats, y: Floats, marker: str, colour: str) -> Line2D:
    """Solid points would merge into a block. Faint ones show their density; outliers stay solid."""
    # A haze hardly compresses, and has no detail to lose.
    axes.figure.set_dpi(HAZE_DPI)
    alpha = max(0.3 * MOST_DISTINCT_POINTS / len(x), 0.02)
    (haze,) = axes.plot(
        x, y, "o", color=colour, markersize=1.2, mew=0, alpha=alpha, rasterized=True
    )
    points = np.column_stack([x, y])[np.isfinite(x + y)]
    if len(points):
        places = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-300)
        cells = np.floor(places * (HAZE_CELLS**0.5 - 1)) @ [1, HAZE_CELLS]
        _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
        apart = points[counts[cell] <= MOST_DISTINCT_POINTS // HAZE_CELLS]
        _distinct(axes, apart[:, 0], apart[:, 1], marker, colour).set_label(UNLISTED)
    return haze


def shift_dots(
    axes: BareAxes, x: Floats, y: Floats, is_exact: NDArray[np.bool_], units: Sequence[str]
) -> None:
    for label, chosen, look in (
        ("One-step", ~is_exact, ("^", INK)),
        ("Exact", is_exact, ("o", BLUE)),
    ):
        dots(axes, x[chosen], y[chosen], *look, label=label, units=list(compress(units, chosen)))


def verdict_marks(axes: Axes, x: ArrayLike, y: ArrayLike, verdict: str, label: str = "") -> None:
    marker, edge, face = VERDICT_MARKS[verdict]
    axes.plot(x, y, marker, color=edge, markerfacecolor=face, markersize=3.4, zorder=4, label=label)


def name_largest(panel: Panel, x: Floats, y: Floats, sizes: Floats, names: Sequence[str]) -> None:
    """Names the points of largest size, on the side with more room, unless names would collide."""
    axes, sizes = panel.axes, np.where(np.isfinite(x + y + sizes), np.abs(sizes), -1)
    limits, extent = np.array([axes.get_xlim(), axes.get_ylim()]), panel.extent()
    heights: list[float] = []
    for k in np.argsort(-sizes, kind="stable")[:NAMED]:
        if sizes[k] <= 0 or sizes[k] < STANDS_OUT * sizes.max():
            break
        across, up = (np.array([x[k], y[k]]) - limits[:, 0]) / np.ptp(limits, axis=1) * extent
        # Ids that share a prefix differ at the end.
        name = names[k] if len(names[k]) <= NAME_LENGTH else f"…{names[k][1 - NAME_LENGTH :]}"
        if any(abs(up - other) < LINE_HEIGHT for other in heights):
            continue
        heights.append(up)
        fits = across + LETTER_WIDTH * len(name) < extent[0]
        panel.note(across + (3 if fits else -3), up - 3, name, "start" if fits else "end")
