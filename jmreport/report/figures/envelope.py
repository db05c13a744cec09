"""An observed curve inside, or outside, its global envelope."""

from jmreport.report.figures.marks import verdict_marks
from jmreport.report.figures.panel import BAND, GREY, INK, Panel, Picture, floats
from jmreport.report.findings import excursions
from jmreport.results.checks import Statistic


def envelope(statistic: Statistic, y_label: str, size: str) -> Picture:
    curve, panel = statistic.curve, Panel(size, y_label)
    assert curve is not None
    x = floats(curve.x)
    # On the diagonal of a small QQ plot, the envelope would be thinner than the line.
    base = x if statistic.label.kind == "qq" else 0.0
    observed, expected, lower, upper = (
        floats(values) - base
        for values in (curve.observed, curve.expected, curve.lower, curve.upper)
    )
    panel.axes.fill_between(x, lower, upper, color=BAND, linewidth=0)
    panel.axes.plot(x, expected, color=GREY, linewidth=0.7, dashes=(4, 2))
    if statistic.label.kind == "histogram":
        panel.axes.stairs(observed, [k / len(x) for k in range(len(x) + 1)], baseline=None, ec=INK)
    else:
        panel.axes.plot(x, observed, color=INK)
    found = excursions(statistic)
    if outside := found.above + found.below:
        verdict_marks(panel.axes, x[outside], observed[outside], "flagged")
    return panel.picture()
