"""Martingale residuals against the end of follow-up."""

import numpy as np

from jmreport.report.figures.marks import dots, name_largest
from jmreport.report.figures.panel import INK, Panel, Picture, floats
from jmreport.results.influence import FollowUpRecords


def martingale(follow_up: FollowUpRecords, event: str, y_label: str) -> Picture:
    panel = Panel("half", y_label)
    time, residual = floats(follow_up.time), floats(follow_up.martingale[event])
    had_it = np.array(follow_up.had(event), bool)
    panel.level()
    dots(panel.axes, time[~had_it], residual[~had_it], "+", INK)
    dots(panel.axes, time[had_it], residual[had_it])
    name_largest(panel, time, residual, residual, follow_up.subjects)
    return panel.picture()
