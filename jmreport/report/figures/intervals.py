"""Observed statistics, each on the interval of its replicates."""

from collections.abc import Sequence

from jmreport.report.figures.marks import shortened, verdict_marks
from jmreport.report.figures.panel import BAND, Panel, Picture, floats
from jmreport.results.checks import Statistic

NAME_LENGTH = 19


def intervals(statistics: Sequence[Statistic], names: Sequence[str], size: str) -> Picture:
    panel = Panel(size)
    for row, statistic in enumerate(statistics):
        ends = floats([statistic.lower, statistic.upper])
        panel.axes.plot(ends, [row, row], color=BAND, linewidth=9, solid_capstyle="butt")
        verdict_marks(panel.axes, floats([statistic.observed]), [row], statistic.verdict)
    panel.axes.set_yticks(range(len(names)), [shortened(n, NAME_LENGTH) for n in names])
    panel.axes.set_ylim(len(names) - 0.4, -0.6)
    return panel.picture()
