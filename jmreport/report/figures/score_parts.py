"""The two parts of a Cox score residual: the unit's own event, and its time at risk."""

from jmreport.report.figures.marks import dots, name_largest
from jmreport.report.figures.panel import Panel, Picture, floats
from jmreport.report.views.shifts import Column


def score_parts(column: Column, y_label: str) -> Picture:
    panel = Panel("third", y_label)
    at_risk, own = floats(column.stored.score_at_risk), floats(column.stored.score_own_event)
    panel.diagonal(slope=-1)
    dots(panel.axes, at_risk, own, units=column.units)
    name_largest(panel, at_risk, own, column.shown, column.units)
    return panel.picture()
