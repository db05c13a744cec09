"""One subject's measurements of one endpoint, with their fitted mean."""

from collections.abc import Sequence

from jmreport.report.figures.panel import BLUE, INK, Panel, Picture, floats
from jmreport.report.views.risks import evenly
from jmreport.results.influence import TrajectoryRecord

MOST_LEVELS_NAMED = 5


def trajectory(
    record: TrajectoryRecord, levels: Sequence[str], end: float | None, until: float | None = None
) -> Picture:
    """`end` is that of follow-up, or a landmark. Time runs to `until`, where given."""
    panel = Panel("quarter")
    panel.axes.plot(floats(record.grid), floats(record.fitted), color=BLUE, label="Fitted mean")
    panel.axes.plot(
        floats(record.times),
        floats(record.observed),
        "o",
        color=INK,
        markersize=2.2,
        label="Observed",
    )
    panel.axes.of_subjects = True
    panel.moment(end)
    if levels:
        panel.axes.set_ylim(-0.15 * (len(levels) - 1), 1.15 * (len(levels) - 1))
        codes = evenly(range(len(levels)), MOST_LEVELS_NAMED)
        panel.y_names = [(code, levels[code]) for code in codes]
    if until is not None:
        panel.span(until)
    return panel.picture()
