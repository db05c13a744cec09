"""An estimand under each model, and as the leavers are shifted."""

from collections.abc import Sequence

import numpy as np

from jmreport.report.figures.intervals import ROW
from jmreport.report.figures.marks import verdict_marks
from jmreport.report.figures.panel import (
    BAND,
    BLUE,
    BOTTOM,
    GREY,
    TOP,
    Panel,
    Picture,
    Ticks,
    floats,
)
from jmreport.report.plotted import Series
from jmreport.report.views.answers import UnderModel
from jmreport.results.answer.estimands import TippingResult


def forest(models: Sequence[UnderModel]) -> Picture:
    """A model with no value keeps its row, so that it is seen to be missing."""
    panel = Panel("half", height=BOTTOM + TOP + ROW * max(len(models), 2))
    for place, each in enumerate(models):
        if each.row is not None:
            panel.axes.plot(
                floats([each.row.lower, each.row.upper]),
                [place] * 2,
                color=BLUE,
                label="95% interval",
            )
            verdict = "flagged" if each.overturns else "not flagged"
            verdict_marks(panel.axes, floats([each.row.estimate]), [place], verdict, "Estimate")
    if models[0].primary.p_value is not None:
        panel.axes.axvline(0, color=GREY, linewidth=0.5, zorder=1)
    panel.y_names = list(enumerate(each.model for each in models))
    panel.axes.set_ylim(len(models) - 0.4, -0.6)
    return panel.picture()


def tipping(result: TippingResult) -> Picture:
    panel, scale = Panel("half", "Difference"), np.log10 if result.on == "hazard" else np.asarray
    shifts, estimate, lower, upper = np.array(
        [floats([r.shift, r.estimate, r.lower, r.upper]) for r in result.rows]
    ).T
    panel.axes.fill_between(scale(shifts), lower, upper, color=BAND, lw=0)
    panel.axes.plot(scale(shifts), estimate, color=BLUE)
    panel.level()
    panel.moment(0)
    if result.on == "hazard":
        panel.x_names = _factor_ticks(*panel.axes.get_xlim())
    for point in result.points:
        verdict_marks(panel.axes, scale([point.shift]), [0], "flagged")
    ends = (("95% interval, from", lower), ("95% interval, to", upper))
    tipped = floats([point.shift for point in result.points])
    panel.numbers = [
        Series(shifts, (("Estimate", estimate), *ends)),
        Series(tipped, (("Tipping point", np.zeros(len(tipped))),)),
    ]
    return panel.picture()


def _factor_ticks(low: float, high: float) -> Ticks:
    """On an axis of log10(factor): the first series of round factors that has three there."""
    for base in (10.0, 2.0, 1.25, 1.05):
        step = np.log10(base)
        powers = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
        if len(powers) >= 3:
            break
    factors = (float(f"{base**power:.3g}") for power in powers[:: len(powers) // 8 + 1])
    return [(np.log10(factor), f"{factor:g}") for factor in factors]
