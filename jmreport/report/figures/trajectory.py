"""One subject's measurements of one endpoint, with their fitted mean."""

from jmreport.report.figures.panel import BLUE, GREY, INK, Panel, Picture, floats
from jmreport.results.influence import TrajectoryRecord


def trajectory(record: TrajectoryRecord, levels: int, end: float | None) -> Picture:
    """`levels` is 0 where the response has none; `end` is that of follow-up."""
    panel = Panel("quarter")
    panel.axes.plot(floats(record.grid), floats(record.fitted), color=BLUE)
    panel.axes.plot(floats(record.times), floats(record.observed), "o", color=INK, markersize=2.2)
    if end is not None:
        panel.axes.axvline(end, color=GREY, linewidth=0.8, dashes=(1, 2))
    if levels:
        panel.axes.set_ylim(-0.15 * (levels - 1), 1.15 * (levels - 1))
        panel.axes.locator_params("y", integer=True)
    return panel.picture()
