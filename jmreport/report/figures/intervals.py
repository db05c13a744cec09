"""Observed statistics, each on the interval of its replicates."""

from collections.abc import Sequence

from jmreport.report.figures.marks import verdict_marks
from jmreport.report.figures.panel import BAND, BOTTOM, TOP, Panel, Picture, floats
from jmreport.results.checks import Statistic

ROW = 15


def intervals(
    statistics: Sequence[Statistic], names: Sequence[str], size: str, rows: int
) -> Picture:
    """It has the height for this many rows, so that the panels of a figure are alike."""
    panel = Panel(size, height=BOTTOM + TOP + ROW * rows)
    for row, statistic in enumerate(statistics):
        ends = floats([statistic.lower, statistic.upper])
        panel.axes.plot(
            ends, [row, row], color=BAND, linewidth=9, solid_capstyle="butt", label="Replicates"
        )
        verdict_marks(
            panel.axes, floats([statistic.observed]), [row], statistic.verdict, "Observed"
        )
    panel.y_names = list(enumerate(names))
    panel.axes.set_ylim(len(names) - 0.4, -0.6)
    return panel.picture()
