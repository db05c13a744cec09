"""How well the one-step values match the refits, where there are both."""

from collections.abc import Sequence

import numpy as np

from jmreport.report.figures.marks import dots, name_largest
from jmreport.report.figures.panel import Panel, Picture
from jmreport.report.views.shifts import Column


def one_step_against_exact(columns: Sequence[Column], y_label: str, size: str) -> Picture:
    panel = Panel(size, y_label)
    exact = np.concatenate([column.exact[column.is_exact] for column in columns])
    one_step = np.concatenate([column.one_step[column.is_exact] for column in columns])
    units = [column.units[k] for column in columns for k in np.flatnonzero(column.is_exact)]
    panel.diagonal()
    dots(panel.axes, exact, one_step, units=units)
    name_largest(panel, exact, one_step, exact, units)
    return panel.picture()
