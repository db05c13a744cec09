"""How far a shortcut, such as the plug-in, lies from each subject's mean risk."""

import numpy as np

from jmreport.report.figures.marks import dots
from jmreport.report.figures.panel import GREY, Panel, Picture, floats
from jmreport.report.views.risks import RiskView

# On an axis of their own size, smaller differences in a risk would look as if they mattered.
NEGLIGIBLE = 0.001


def risk_contrast(view: RiskView, contrast: str, y_label: str, size: str) -> Picture:
    panel, risk = Panel(size, y_label), floats(view.stored.risk)
    gap = floats(getattr(view.stored, contrast)) - risk
    in_doubt = np.array([doubt is not None for doubt in view.at.doubts], bool)
    panel.level()
    dots(panel.axes, risk[in_doubt], gap[in_doubt], "s", GREY, label="Inconclusive")
    dots(panel.axes, risk[~in_doubt], gap[~in_doubt])
    low, high = panel.axes.get_ylim()
    if high - low < 2 * NEGLIGIBLE:
        panel.axes.set_ylim(min(low, -NEGLIGIBLE), max(high, NEGLIGIBLE))
    return panel.picture()
