"""The size of each risk set that held a subject, at its event time."""

from jmreport.report.figures.marks import dots
from jmreport.report.figures.panel import Panel, Picture, floats
from jmreport.results.influence import RiskSetRecord


def risk_sets(held: RiskSetRecord, end: float | None) -> Picture:
    panel = Panel("quarter")
    dots(panel.axes, floats(held.times), floats(held.sizes), label="At risk")
    panel.moment(end)
    panel.axes.set_ylim(0, 1.1 * max(held.sizes, default=1))
    panel.counts_on = "y"
    return panel.picture()
