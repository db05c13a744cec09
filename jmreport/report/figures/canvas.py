"""matplotlib's axes and its SVG, each cut down to what a panel's marks need.

The axes give back the numbers of every mark. A mark's `label` heads its column in the report.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle, StepPatch

from jmreport.report.plotted import Series

UNLISTED = "_unlisted"
"""The label of a mark that only repeats, or points at, another."""

_UNUSED = re.compile(r'<defs><style.*?</defs>| id="(?![mp][0-9a-f]{10})[^"]*"')
_GROUP = re.compile(r"<g\b[^>]*>|</g>")
# matplotlib defines a round marker once, as eight curves, and refers to it at each point.
_ROUND_MARKER = re.compile(r'<defs><path id="(m\w+)" d="M 0 ([\d.]+) (?:C[^CL"]*){8}"[^>]*></defs>')
_COORDINATES = re.compile(r' [dxy]="[^"]*"')


class _Unticked(Axis):
    def set_clip_path(self, *args: Any, **kwargs: Any) -> None:
        """It would make the ticks, only to clip them."""


class _XAxis(_Unticked, XAxis): ...


class _YAxis(_Unticked, YAxis): ...


class BareAxes(Axes):
    """Makes no ticks, which take a third of the time to draw a panel even when they are hidden."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.set_axis_off()
        # Given a place for the empty title, matplotlib skips measuring the ticks to find one.
        self.set_title("", y=1)
        self.of_subjects = False
        """Whether any mark shows one subject's data. `report.subjects: none` omits the panel."""
        self.units: dict[Artist, Sequence[str]] = {}
        """For a mark whose points have owners, their ids."""
        self._bands: dict[Artist, Sequence[Any]] = {}

    def fill_between(self, x: Any, y1: Any, y2: Any = 0, *args: Any, **kwargs: Any) -> Any:
        """The band itself keeps only its outline."""
        band = super().fill_between(x, y1, y2, *args, **kwargs)
        self._bands[band] = np.broadcast_arrays(x, y1, y2)
        return band

    def plotted(self, in_rows: bool) -> Iterator[Series]:
        """Each mark's values along x or, `in_rows`, along y. Guide lines hold no data."""
        for mark in (*self.lines, *self.collections, *self.patches):
            label = str(mark.get_label())
            is_guide = isinstance(mark, Line2D) and mark.get_transform() is not self.transData
            if label == UNLISTED or is_guide:
                continue
            kind, places, *values = self._numbers(mark, in_rows)
            name = kind if label.startswith("_") or not label else label
            headings = [name] if len(values) == 1 else [f"{name}, from", f"{name}, to"]
            columns = zip(headings, np.array(values, float), strict=True)
            if len(places):
                units = self.units.get(mark, ())
                yield Series(np.array(places, float), tuple(columns), units=units)

    def _numbers(self, mark: Artist, in_rows: bool) -> tuple[Any, ...]:
        """What kind of mark it is, its places, and its values or their two ends."""
        order = slice(None, None, -1 if in_rows else 1)
        match mark:
            case _ if mark in self._bands:
                return "Band", *self._bands[mark]
            case Line2D():
                places, values = np.asarray(mark.get_xydata()).T[order]
                if mark.get_linestyle() == "None":
                    return "Point", places, values
                if len(places) == 2 and places[0] == places[1]:
                    return "Interval", places[:1], values[:1], values[1:]
                return "Line", places, values
            case PathCollection():
                return "Point", *np.asarray(mark.get_offsets()).T[order]
            case LineCollection():
                lines = [np.asarray(path.vertices)[:, order] for path in mark.get_paths()]
                points = np.concatenate([np.empty((0, 2)), *lines])
                if all(len(line) == 2 and line[0, 0] == line[1, 0] for line in lines):
                    return "Interval", points[::2, 0], points[::2, 1], points[1::2, 1]
                return "Line", *points.T
            case StepPatch():
                heights, edges, _ = mark.get_data()
                return "Bar", (edges[:-1] + edges[1:]) / 2, heights
            case Rectangle():
                across, along = mark.get_bbox().get_points().T[order]
                return "Bar", [across.mean()], along[:1], along[1:]
        raise TypeError(f"The numbers of a {type(mark).__name__} cannot be listed.")

    def _init_axis(self) -> None:
        self.xaxis, self.yaxis = _XAxis(self, clear=False), _YAxis(self, clear=False)

    def tick_params(self, *args: Any, **kwargs: Any) -> None:
        """There are none to style."""

    def grid(self, *args: Any, **kwargs: Any) -> None:
        """Turning it off would make the ticks too."""


def compact(svg: str) -> str:
    """The same picture in fewer elements and digits, since the typesetter reads each in Python."""
    svg = _COORDINATES.sub(_to_thousandths, _UNUSED.sub("", svg))
    svg = _with_circles(_without_plain_groups(svg))
    # It stood in the style sheet that was taken out.
    return svg.replace("<svg ", '<svg stroke-linejoin="round" ', 1)


def _without_plain_groups(svg: str) -> str:
    kept: list[bool] = []

    def unless_plain(tag: re.Match[str]) -> str:
        if tag[0] == "</g>":
            return tag[0] * kept.pop()
        if tag[0].endswith("/>"):
            return ""
        kept.append(tag[0] != "<g>")
        return tag[0] * kept[-1]

    return _GROUP.sub(unless_plain, svg)


def _with_circles(svg: str) -> str:
    for name, radius in _ROUND_MARKER.findall(svg):
        point = rf'<use xlink:href="#{name}" x="([^"]*)" y="([^"]*)"'
        svg = re.sub(point, rf'<circle r="{radius}" cx="\1" cy="\2"', svg)
    return svg


def _to_thousandths(attribute: re.Match[str]) -> str:
    return re.sub(r"(\.\d{3})\d+", r"\1", attribute[0]).replace(" \n", " ")
