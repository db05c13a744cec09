"""Martingale residuals against the end of follow-up."""

from itertools import compress

import numpy as np

from jmreport.report.figures.marks import dots, name_largest
from jmreport.report.figures.panel import BLUE, INK, Panel, Picture, floats
from jmreport.results.influence import FollowUpRecords


def martingale(follow_up: FollowUpRecords, event: str, y_label: str) -> Picture:
    panel = Panel("half", y_label)
    time, residual = floats(follow_up.time), floats(follow_up.martingale[event])
    had_it = np.array(follow_up.had(event), bool)
    panel.level()
    for label, chosen, look in (
        ("Others", ~had_it, ("+", INK)),
        ("With the event", had_it, ("o", BLUE)),
    ):
        units = list(compress(follow_up.subjects, chosen))
        dots(panel.axes, time[chosen], residual[chosen], *look, label=label, units=units)
    name_largest(panel, time, residual, residual, follow_up.subjects)
    return panel.picture()
