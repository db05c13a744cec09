"""The house style, and the panel that every plot is drawn on.

A figure is a row of separate panels, so it reflows on a phone. Their titles and horizontal axis
labels are HTML, where long names wrap; that leaves no layout to solve here.
"""

import re
import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from html import escape
from io import StringIO
from typing import cast

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from jmreport.report.figures.canvas import BareAxes, compact
from jmreport.report.plotted import Series, joined, side_by_side

Floats = NDArray[np.float64]
Ticks = Sequence[tuple[float, str]]

# Colour never works alone: what is orange also has a shape of its own.
INK, BLUE, ORANGE, GREY, BAND = "#1b1f24", "#17558c", "#c84b00", "#6b7480", "#d3dfeb"
# matplotlib measures with the font that it ships; the reader sees the narrower one of the tables.
MEASURED_FONT = "DejaVu Sans"
SHOWN_FONTS = "'DejaVu Sans Condensed', 'DejaVu Sans', 'Arial'"
POINTS_PER_INCH = 72
# In points. The text block of an A4 page is 482 wide.
SIZES = {"quarter": (120, 78), "third": (160, 78), "half": (240, 124)}
RIGHT, BOTTOM, TOP, Y_LABEL, USUAL_TICK_LABEL, LETTER_WIDTH = 9, 14, 5, 13, 25, 5.5
MOST_STEPS, POINTS_A_STEP = 5, 19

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
    y_label: str
    numbers: tuple[Series, ...]
    in_rows: bool
    """Whether its places are named rows, so that the values lie along x."""
    of_subjects: bool


class Panel:
    """matplotlib draws the marks. The axes and text are written here: its own take five times as
    long to draw, and to typeset, as everything else in a panel."""

    def __init__(self, size: str, y_label: str = "", height: int | None = None) -> None:
        self.size, self._y_label = size, y_label
        self._whole = (SIZES[size][0], height or SIZES[size][1])
        self.figure = figure_of(*self._whole)
        self.axes = cast(BareAxes, self.figure.add_axes((0, 0, 1, 1), axes_class=BareAxes))
        self.counts_on: str = ""
        """The axis, x or y, whose ticks are whole numbers."""
        self.x_names: Ticks | None = None
        self.y_names: Ticks | None = None
        """In place of numbers."""
        self.numbers: Sequence[Series] | None = None
        """To list in place of the marks' own, where those are drawn on another scale."""
        self._notes: list[tuple[float, float, str, str]] = []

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

    def note(self, across: float, up: float, text: str, anchor: str) -> None:
        """At a place in points from the corner of the axes."""
        self._notes.append((across, up, text, anchor))

    def extent(self) -> tuple[float, float]:
        """Of the axes, in points, once room is left for the longest label of a tick."""
        width, height = self._whole
        longest = max(_room(self._y_ticks()), USUAL_TICK_LABEL)
        left = min(longest + 5 + Y_LABEL * bool(self._y_label), width / 2)
        return width - left - RIGHT, height - BOTTOM - TOP

    def picture(self) -> Picture:
        whole, (width, height) = np.array(self._whole), self.extent()
        corner = (whole[0] - RIGHT - width, BOTTOM)
        self.axes.set_position(Bbox.from_bounds(*corner / whole, *(width, height) / whole))
        marks = compact(svg_of(self.figure)).removesuffix("</svg>")
        svg = f"{marks}{self._frame(corner[0], width, height)}</svg>"
        in_rows = bool(self.y_names and self.axes.yaxis_inverted())
        numbers = side_by_side(self.numbers or self._plotted(in_rows))
        return Picture(svg, self.size, self._y_label, numbers, in_rows, self.axes.of_subjects)

    def _plotted(self, in_rows: bool) -> Iterator[Series]:
        """Marks with the same headings make one series, and places take their ticks' names."""
        names = dict((self.y_names if in_rows else self.x_names) or ())
        for series in joined(self.axes.plotted(in_rows)):
            places = np.round(series.places) if in_rows else series.places
            named = all(place in names for place in places)
            yield replace(series, names=[names[place] for place in places]) if named else series

    def _frame(self, left: float, width: float, height: float) -> str:
        """The axes, their ticks and all the text. In an SVG, y runs down."""
        floor = TOP + height
        path = f"M{left:.2f} {TOP}V{floor}h{width:.2f}"
        words = [(left + x, floor - y, text, anchor) for x, y, text, anchor in self._notes]
        (x0, x1), (y0, y1) = self.axes.get_xlim(), self.axes.get_ylim()
        for place, label in self._x_ticks(width):
            x = left + (place - x0) / (x1 - x0) * width
            path += f"M{x:.2f} {floor}v2"
            # The last label may be wider than the margin beside it.
            words.append(
                (min(x, left + width + RIGHT - _width(label) / 2), floor + 11, label, "middle")
            )
        for place, label in self._y_ticks():
            y = floor - (place - y0) / (y1 - y0) * height
            path += f"M{left:.2f} {y:.2f}h-2"
            words.append((left - 4, y + 3.2, label, "end"))
        texts = "".join(_text(*each) for each in words)
        if self._y_label:
            upright = _text(-(floor + BOTTOM) / 2, Y_LABEL - 4, self._y_label, "middle")
            texts += f'<g transform="rotate(-90)">{upright}</g>'
        return (
            f'<path d="{path}" fill="none" stroke="{GREY}" stroke-width="0.6"/>'
            f'<g font-family="{SHOWN_FONTS}, sans-serif" font-size="9" fill="{INK}">{texts}</g>'
        )

    def _y_ticks(self) -> Ticks:
        if self.y_names:
            length = int((self._whole[0] / 2 - 5) / LETTER_WIDTH)
            return [(place, shortened(name, length)) for place, name in self.y_names]
        steps = self._whole[1] // POINTS_A_STEP
        return round_ticks(self.axes.get_ylim(), steps, self.counts_on == "y")

    def _x_ticks(self, width: float) -> Ticks:
        """As many as leave room for their labels."""
        if self.x_names:
            return self.x_names
        limits = self.axes.get_xlim()
        for steps in range(MOST_STEPS, 0, -1):
            ticks = round_ticks(limits, steps, self.counts_on == "x")
            gaps = np.diff([place for place, _ in ticks]) / np.ptp(limits) * width
            if np.all(gaps >= _room(ticks) + 4):
                return ticks
        return ticks[:1]


def round_ticks(limits: tuple[float, float], steps: int, whole: bool) -> Ticks:
    low, high = sorted(limits)
    places = MaxNLocator(steps, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
    slack = 1e-9 * (high - low)
    inside = (place for place in places if low - slack <= place <= high + slack)
    return [(place, tick_label(place if abs(place) > slack else 0)) for place in inside]


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.2f}" y="{y:.2f}" text-anchor="{anchor}">{escape(printable(text))}</text>'


def _width(label: str) -> float:
    return LETTER_WIDTH * (len(label) - label.count(".") / 2)


def _room(ticks: Ticks) -> float:
    return max((_width(label) for _, label in ticks), default=0)


def figure_of(width: float, height: float) -> Figure:
    """Sizes are in points; the resolution is that of dense scatters, which are rasterized."""
    return Figure((width / POINTS_PER_INCH, height / POINTS_PER_INCH), dpi=250, frameon=False)


def svg_of(figure: Figure) -> str:
    out = StringIO()
    nothing = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    FigureCanvasSVG(figure).print_svg(out, metadata=nothing)  # type: ignore[no-untyped-call]
    svg = out.getvalue().replace(f"'{MEASURED_FONT}', sans-serif", f"{SHOWN_FONTS}, sans-serif")
    return re.sub(r">\s+<", "><", svg[svg.index("<svg") :]).strip()


def data_uri(svg: str) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def floats(values: Sequence[float | None]) -> Floats:
    """None becomes NaN, which is not drawn."""
    return np.array(values, float)


def shortened(text: str, length: int) -> str:
    """Cut in the middle, since names that differ tend to do so at one end."""
    half = (length - 1) // 2
    return printable(text if len(text) <= length else f"{text[:half]}…{text[-half:]}")


def printable(text: str) -> str:
    """One control character would make the whole SVG unreadable."""
    return "".join(character if character.isprintable() else " " for character in text)


def tick_label(value: float) -> str:
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= max(unit, 10_000) and value % (unit / 2) == 0:
            return f"{value / unit:.12g}{suffix}".replace("-", "−")
    return f"{value:.12g}".replace("-", "−")
