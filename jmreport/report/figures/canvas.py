"""matplotlib's axes and its SVG, each cut down to what a panel's marks need."""

import re
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis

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

    def _init_axis(self) -> None:
        self.xaxis, self.yaxis = _XAxis(self, clear=False), _YAxis(self, clear=False)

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
