"""An observed curve inside, or outside, its global envelope."""

import numpy as np

from jmreport.report.figures.marks import verdict_marks
from jmreport.report.figures.panel import BAND, GREY, INK, Panel, Picture, floats
from jmreport.report.plotted import Series
from jmreport.report.views.findings import excursions
from jmreport.results.checks import Statistic


def envelope(statistic: Statistic, y_label: str, size: str) -> Picture:
    curve, panel = statistic.curve, Panel(size, y_label)
    assert curve is not None
    x = floats(curve.x)
    # On the diagonal of a small QQ plot, the envelope would be thinner than the line.
    base = x if statistic.label.kind in ("qq", "effect_qq") else 0.0
    observed, expected, lower, upper = (
        floats(values) - base
        for values in (curve.observed, curve.expected, curve.lower, curve.upper)
    )
    # A histogram's points are the centres of its bins, so each is held to the bin's edges.
    held = 2 if statistic.label.kind == "histogram" else 1
    across = np.linspace(0, 1, len(x) + 1).repeat(2)[1:-1] if held == 2 else x
    panel.axes.fill_between(across, lower.repeat(held), upper.repeat(held), color=BAND, linewidth=0)
    panel.axes.plot(across, expected.repeat(held), color=GREY, linewidth=0.7, dashes=(4, 2))
    panel.axes.plot(across, observed.repeat(held), color=INK)
    found = excursions(statistic)
    if outside := found.above + found.below:
        verdict_marks(panel.axes, x[outside], observed[outside], "flagged")
    bounds = (("Replicates’ mean", expected), ("Envelope, from", lower), ("Envelope, to", upper))
    panel.numbers = [Series(x, (("Observed", observed), *bounds))]
    return panel.picture()
