"""What the fit makes of each measurement and of each subject."""

from itertools import chain

import numpy as np

from jmreport.report.figures.marks import dots
from jmreport.report.figures.panel import BAND, BLUE, INK, Panel, Picture, floats
from jmreport.report.figures.visual.axis import Axis
from jmreport.report.plotted import Series
from jmreport.results.visual.checks import Agreement, Shrinkage


def agreement(record: Agreement, y_label: str) -> Picture:
    """Observed against fitted, on one scale."""
    panel = Panel("quarter", y_label, height=92)
    pairs = {
        "Mean of a group": (record.group_fitted, record.group_observed),
        "Observed": (record.fitted, record.observed),
    }
    axis = Axis.over((record.usual, *chain(*pairs.values())), record.transformed)
    panel.diagonal()
    if record.fitted:
        dots(panel.axes, axis.places(record.fitted), axis.places(record.observed))
    means = axis.places(record.group_fitted), axis.places(record.group_observed)
    panel.axes.plot(*means, "s", color=INK, mfc="white", markersize=2.8, mew=0.8, zorder=3)
    panel.numbers = [Series(floats(x), ((name, floats(y)),)) for name, (x, y) in pairs.items() if x]
    axis.upright_on(panel, 4)
    axis.across(panel, 3)
    return panel.picture()


def shrinkage(record: Shrinkage, y_label: str) -> Picture:
    """A bin that joins several is drawn at their mean height."""
    panel, edges = Panel("quarter", y_label), floats(record.edges)
    widths, centres = np.diff(edges), (edges[:-1] + edges[1:]) / 2
    counts, expected = floats(record.subjects), floats(record.expected)
    heights = np.array([counts, expected]) * widths.min() / widths
    panel.axes.stairs(heights[0], edges, fill=True, facecolor=BAND, edgecolor=BLUE, linewidth=0.5)
    panel.axes.plot(centres, heights[1], color=INK, linewidth=0.8, dashes=(4, 2))
    panel.axes.set_ylim(bottom=0)
    columns = {"From": edges[:-1], "To": edges[1:], "Subjects": counts, "Expected": expected}
    panel.numbers, panel.counts_on = [Series(centres, tuple(columns.items()))], "y"
    return panel.picture()
