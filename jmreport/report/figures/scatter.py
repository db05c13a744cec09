"""Single residuals, against an axis or against those of another endpoint."""

from jmreport.report.figures.marks import dots
from jmreport.report.figures.panel import Panel, Picture, floats
from jmreport.results.checks import Scatter


def scatter(points: Scatter, y_label: str, size: str) -> Picture:
    panel = Panel(size, y_label)
    panel.level()
    dots(panel.axes, floats(points.x), floats(points.y))
    return panel.picture()
