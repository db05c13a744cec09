"""One parameter's shifts against something that each subject has: a residual, or a time."""

from collections.abc import Sequence

from jmreport.report.figures.marks import name_largest, shift_dots
from jmreport.report.figures.panel import Panel, Picture, floats
from jmreport.report.views.shifts import Column


def shifts_against(
    column: Column, subjects: Sequence[str], values: Sequence[float | None], y_label: str, size: str
) -> Picture:
    panel, by_subject = Panel(size, y_label), dict(zip(subjects, values, strict=True))
    x = floats([by_subject.get(unit) for unit in column.units])
    panel.level()
    shift_dots(panel.axes, x, column.shown, column.is_exact, column.units)
    name_largest(panel, x, column.shown, column.shown, column.units)
    return panel.picture()
