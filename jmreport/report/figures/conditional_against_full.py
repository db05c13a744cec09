"""The shift without a unit's event record, against the shift without all of its data."""

from jmreport.report.figures.marks import name_largest, shift_dots
from jmreport.report.figures.panel import Panel, Picture
from jmreport.report.views.shifts import Column


def conditional_against_full(conditional: Column, full: Column, y_label: str) -> Picture:
    panel, x, y = Panel("third", y_label), full.shown, conditional.shown
    panel.diagonal()
    shift_dots(panel.axes, x, y, conditional.is_exact & full.is_exact, full.units)
    name_largest(panel, x, y, abs(x) + abs(y), full.units)
    return panel.picture()
