"""The replicates of a discrepancy, and the observed value among them."""

import numpy as np

from jmreport.report.figures.canvas import UNLISTED
from jmreport.report.figures.marks import VERDICT_MARKS, verdict_marks
from jmreport.report.figures.panel import BAND, GREY, Floats, Panel, Picture, floats
from jmreport.results.checks import Statistic

BINS = 18


def replicates(statistic: Statistic, y_label: str, size: str) -> Picture:
    panel, values = Panel(size, y_label), floats(statistic.replicate_values)
    values = values[np.isfinite(values)]
    counts, edges = np.histogram(values, _edges(values))
    panel.axes.stairs(
        counts,
        edges,
        fill=True,
        facecolor=BAND,
        edgecolor=GREY,
        linewidth=0.5,
        label="In the bin with this centre",
    )
    if statistic.observed is not None:
        top, colour = 1.08 * max(int(counts.max()), 1), VERDICT_MARKS[statistic.verdict][1]
        panel.axes.plot([statistic.observed] * 2, [0, top], color=colour, label=UNLISTED)
        verdict_marks(
            panel.axes,
            [statistic.observed],
            [top],
            statistic.verdict,
            "Height of the observed value’s mark",
        )
    return panel.picture()


def _edges(values: Floats) -> Floats:
    """Counts get bins of whole width, or some bins would hold more possible values than others."""
    if not len(values):
        return np.array([0.0, 1.0])
    if np.all(values == np.round(values)):
        step = np.ceil((np.ptp(values) + 1) / BINS)
        return np.arange(values.min() - 0.5, values.max() + step, step, dtype=np.float64)
    # Values that differ only in their last bits have no range to divide.
    margin = 1e-6 * np.abs(values).max()
    return np.linspace(values.min() - margin, values.max() + margin, BINS + 1)
