"""The house style, and the panel that every plot is drawn on.

A figure is a row of separate panels, so it reflows on a phone. Their titles and horizontal axis
labels are HTML, where long names wrap; that leaves no layout to solve here.
"""

import re
import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO

import matplotlib.style
import numpy as np
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Colour never works alone: what is orange also has a shape of its own.
INK, BLUE, ORANGE, GREY, BAND = "#1b1f24", "#17558c", "#c84b00", "#6b7480", "#d3dfeb"
# matplotlib measures with the font that it ships; the reader sees the narrower one of the tables.
MEASURED_FONT = "DejaVu Sans"
SHOWN_FONTS = "'DejaVu Sans Condensed', 'DejaVu Sans', 'Arial'"
POINTS_PER_INCH = 72
# In points. The text block of an A4 page is 482 wide.
SIZES = {"quarter": (120, 82), "third": (160, 82), "half": (240, 124)}
RIGHT, BOTTOM, TOP, Y_LABEL, USUAL_TICK_LABEL, LETTER_WIDTH = 9, 14, 5, 13, 25, 5.5
MOST_STEPS = 4

STYLE = {
    "font.size": 9,
    "font.sans-serif": [MEASURED_FONT],
    "text.parse_math": False,
    "text.color": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "jmreport",
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.xmargin": 0.06,
    "axes.ymargin": 0.1,
    "lines.linewidth": 1.2,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {
            "color": GREY,
            "labelcolor": INK,
            "major.size": 2,
            "major.width": 0.6,
            "major.pad": 2,
        }.items()
    },
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # Text stays text in the SVG, so the reader's fonts supply what matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@dataclass(frozen=True)
class Picture:
    svg: str
    size: str


class Panel:
    def __init__(self, size: str, y_label: str = "") -> None:
        self.size, self._y_label = size, y_label
        self.figure = figure_of(*SIZES[size])
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        for axis in (self.axes.xaxis, self.axes.yaxis):
            axis.set_major_locator(MaxNLocator(MOST_STEPS, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(_tick))
            # Given a place for an empty label, matplotlib skips measuring every tick to find one.
            axis.set_label_coords(0, 0)
        self.axes.set_title("", y=1)

    def level(self) -> None:
        self.axes.axhline(0, color=GREY, linewidth=0.5, zorder=1)

    def moment(self, time: float | None) -> None:
        if time is not None:
            self.axes.axvline(time, color=GREY, linewidth=0.8, dashes=(1, 2))

    def span(self, until: float) -> None:
        """From time zero, or from the earliest point if that comes before."""
        start = min(self.axes.dataLim.x0, 0)
        self.axes.set_xlim(start - 0.04 * (until - start), until + 0.02 * (until - start))

    def diagonal(self, slope: float = 1.0) -> None:
        self.axes.axline((0, 0), slope=slope, color=GREY, linewidth=0.5, zorder=1)

    def extent(self) -> tuple[float, float]:
        """Of the axes, in points, once room is left for the longest label of a tick."""
        width, height = SIZES[self.size]
        longest = max(_room(_labels(self.axes.yaxis)), USUAL_TICK_LABEL)
        left = min(longest + 5 + Y_LABEL * bool(self._y_label), width / 2)
        return width - left - RIGHT, height - BOTTOM - TOP

    def picture(self) -> Picture:
        whole, (width, height) = np.array(SIZES[self.size]), self.extent()
        corner = (whole[0] - RIGHT - width, BOTTOM)
        self.axes.set_position(Bbox.from_bounds(*corner / whole, *(width, height) / whole))
        self._thin_ticks(width)
        if self._y_label:
            x, y = (Y_LABEL - 4, BOTTOM + height / 2) / whole
            self.figure.text(x, y, self._y_label, rotation=90, rotation_mode="anchor", ha="center")
        return Picture(svg_of(self.figure), self.size)

    def _thin_ticks(self, width: float) -> None:
        axis, span = self.axes.xaxis, np.ptp(self.axes.get_xlim())
        for steps in range(MOST_STEPS + 1, 0, -1):
            self.axes.locator_params("x", nbins=steps)
            places = axis.get_majorticklocs()
            if (places[1] - places[0]) / span * width >= _room(_labels(axis)) + 4:
                return


def _labels(axis: Axis) -> list[str]:
    low, high = sorted(axis.get_view_interval())
    places = [place for place in axis.get_majorticklocs() if low <= place <= high]
    return axis.get_major_formatter().format_ticks(places)


def _room(labels: Sequence[str]) -> float:
    return LETTER_WIDTH * max((len(label) - label.count(".") / 2 for label in labels), default=0)


def figure_of(width: float, height: float) -> Figure:
    """Sizes are in points; the resolution is that of dense scatters, which are rasterized."""
    return Figure((width / POINTS_PER_INCH, height / POINTS_PER_INCH), dpi=250, frameon=False)


def svg_of(figure: Figure) -> str:
    out = StringIO()
    nothing = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    FigureCanvasSVG(figure).print_svg(out, metadata=nothing)  # type: ignore[no-untyped-call]
    svg = out.getvalue().replace(f"'{MEASURED_FONT}', sans-serif", f"{SHOWN_FONTS}, sans-serif")
    return re.sub(r">\s+<", "><", svg[svg.index("<svg") :])


def data_uri(svg: str) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def floats(values: Sequence[float | None]) -> Floats:
    """None becomes NaN, which is not drawn."""
    return np.array(values, float)


def printable(text: str) -> str:
    """One control character would make the whole SVG unreadable."""
    return "".join(character if character.isprintable() else " " for character in text)


def _tick(value: float, _: int) -> str:
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= max(unit, 10_000) and value % (unit / 2) == 0:
            return f"{value / unit:g}{suffix}".replace("-", "−")
    return f"{round(value, 12):zg}".replace("-", "−")
