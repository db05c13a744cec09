"""The observed risk against the predicted one, in groups of predicted risk."""

import numpy as np

from jmreport.report.figures.marks import dots
from jmreport.report.figures.panel import BLUE, Panel, Picture, floats
from jmreport.results.predictions import Accuracy


def risk_calibration(accuracy: Accuracy, y_label: str) -> Picture:
    panel, predicted = Panel("half", y_label), floats([g.predicted for g in accuracy.groups])
    observed, lower, upper = (
        floats([getattr(group.observed, name) for group in accuracy.groups])
        for name in ("value", "lower", "upper")
    )
    bounded = np.isfinite(lower + upper)
    panel.diagonal()
    panel.axes.vlines(
        predicted[bounded], lower[bounded], upper[bounded], color=BLUE, lw=0.8, label="95% interval"
    )
    dots(panel.axes, predicted[bounded], observed[bounded], label="Observed", of_subjects=False)
    dots(
        panel.axes,
        predicted[~bounded],
        observed[~bounded],
        "^",
        label="Observed",
        of_subjects=False,
    )
    top = np.nanmax([*predicted, *observed, *upper, 0.01])
    panel.axes.set(xlim=(-0.04 * top, 1.06 * top), ylim=(-0.06 * top, 1.06 * top))
    return panel.picture()
