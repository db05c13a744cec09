"""The house style, and the panel that every plot is drawn on.

A figure is a row of separate panels, so it reflows on a phone. Their titles and horizontal axis
labels are HTML, where long names wrap; that leaves fixed margins here, and no layout to solve.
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
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Colour never works alone: what is orange also has a shape of its own.
INK, BLUE, ORANGE, GREY, BAND = "#1b1f24", "#17558c", "#c84b00", "#6b7480", "#d3dfeb"
# matplotlib measures with the font that it ships; the reader sees the narrower one of the tables.
MEASURED_FONT = "DejaVu Sans"
SHOWN_FONTS = "'DejaVu Sans Condensed', 'DejaVu Sans', 'Arial'"
POINTS_PER_INCH = 72
# In points. The text block of an A4 page is 482 wide.
SIZES = {"quarter": (120, 84), "third": (160, 92), "half": (240, 124)}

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
    def __init__(self, size: str, y_label: str = "", left: float | None = None) -> None:
        self.size = size
        width, height = SIZES[size]
        left = left or (42 if y_label else 28)
        self.figure = figure_of(width, height)
        self.extent = np.array([width - left - 9, height - 19])
        self.axes = self.figure.add_axes(
            (left / width, 14 / height, self.extent[0] / width, self.extent[1] / height)
        )
        for axis, bins in ((self.axes.xaxis, int(self.extent[0] // 28)), (self.axes.yaxis, 4)):
            axis.set_major_locator(MaxNLocator(max(bins, 2), steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(_tick))
        if y_label:
            middle = (14 + self.extent[1] / 2) / height
            self.figure.text(
                9 / width, middle, y_label, rotation=90, rotation_mode="anchor", ha="center"
            )

    def level(self, y: float = 0.0) -> None:
        self.axes.axhline(y, color=GREY, linewidth=0.5, zorder=1)

    def diagonal(self, slope: float = 1.0) -> None:
        self.axes.axline((0, 0), slope=slope, color=GREY, linewidth=0.5, zorder=1)

    def picture(self) -> Picture:
        # Given a place for each empty label, matplotlib skips measuring every tick to find one.
        for axis in (self.axes.xaxis, self.axes.yaxis):
            axis.set_label_coords(0, 0)
        self.axes.set_title("", y=1)
        return Picture(svg_of(self.figure), self.size)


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


def shortened(text: str, length: int) -> str:
    """Cut in the middle, since ids that share a prefix differ at the end."""
    text = "".join(character if character.isprintable() else " " for character in text)
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"


def _tick(value: float, _: int) -> str:
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= unit and value % (unit / 2) == 0 and abs(value) >= 10_000:
            return f"{value / unit:g}{suffix}".replace("-", "−")
    return f"{round(value, 12):zg}".replace("-", "−")
