"""The course of each chain, for one parameter or random effect."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from jmreport.report.figures.marks import HAZE_DPI
from jmreport.report.figures.panel import BLUE, GREY, INK, Panel, Picture, floats

COLOURS = (BLUE, "#5aa9d6", INK, GREY)


def traces(chains: Sequence[Sequence[float | None]], size: str) -> Picture:
    """The draws are thinned, so the axis is the percentage of the chain."""
    panel = Panel(size)
    # Noise hardly compresses, and has no detail to lose.
    panel.figure.set_dpi(HAZE_DPI)
    for k, (chain, colour) in enumerate(zip(chains, cycle(COLOURS)), 1):
        places = np.linspace(0, 100, len(chain))
        panel.axes.plot(
            places,
            floats(chain),
            color=colour,
            linewidth=0.4,
            alpha=0.8,
            rasterized=True,
            label=f"Chain {k}",
        )
    return panel.picture()
