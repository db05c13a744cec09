"""One patient's risk, from a landmark to the end of its window."""

from jmreport.report.figures.panel import BAND, BLUE, Panel, Picture, floats
from jmreport.results.predictions import RiskCurve


def risk_curve(curve: RiskCurve, landmark: float, until: float) -> Picture:
    """Time runs to `until`, so that the panels of several landmarks share their scales."""
    panel, times = Panel("quarter"), floats(curve.times)
    panel.axes.fill_between(
        times, floats(curve.lower), floats(curve.upper), color=BAND, lw=0, label="95% interval"
    )
    panel.axes.plot(times, floats(curve.risk), color=BLUE, label="Risk")
    panel.axes.of_subjects = True
    panel.moment(landmark)
    panel.axes.set_ylim(0, 1)
    panel.span(until)
    return panel.picture()
