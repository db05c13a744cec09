"""One parameter's shift for each unit, in the order of the units."""

import numpy as np

from jmreport.report.figures.marks import MOST_VECTOR_POINTS, name_largest, shift_dots
from jmreport.report.figures.panel import ORANGE, Panel, Picture
from jmreport.report.views.shifts import Column


def shifts_by_unit(column: Column, y_label: str, reach: float, size: str) -> Picture:
    """`reach` is the largest shift among the panels that are to share a scale."""
    panel, places = Panel(size, y_label), np.arange(1.0, len(column.units) + 1)
    axes = panel.axes
    panel.level()
    shift_dots(axes, places, column.shown, column.is_exact, column.units)
    axes.set_ylim(-1.2 * (reach or 1), 1.2 * (reach or 1))
    axes.set_xlim(0.5 - 0.04 * len(places), 0.5 + 1.04 * len(places))
    panel.counts_on = "x"
    if len(failed := places[column.failed]):
        # On the frame, where it cannot be read as a shift.
        axes.plot(
            failed,
            np.zeros(len(failed)),
            "x",
            color=ORANGE,
            markersize=5,
            clip_on=False,
            transform=axes.get_xaxis_transform(),
            rasterized=len(failed) > MOST_VECTOR_POINTS,
        )
    name_largest(panel, places, column.shown, column.shown, column.units)
    return panel.picture()
