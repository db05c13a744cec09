"""What a panel says of its own scale, and what is cut from its SVG."""

import re
from types import SimpleNamespace

import pytest

from jmreport.report.figures.canvas import compact
from jmreport.report.figures.panel import Panel, house_style
from jmreport.report.figures.risk_contrast import risk_contrast


@pytest.mark.parametrize(
    ("limits", "labels"),
    [
        ((-0.3, 0.5), ["−0.2", "0", "0.2", "0.4"]),
        ((0, 1e5), ["0", "20k", "40k", "60k", "80k", "100k"]),
        ((123456, 123457), ["123456", "123456.2", "123456.4", "123456.6", "123456.8", "123457"]),
        ((0, 3e-13), ["0", "5e-14", "1e-13", "1.5e-13", "2e-13", "2.5e-13", "3e-13"]),
    ],
)
def test_a_tick_is_labelled_with_its_own_value(limits, labels):
    with house_style():
        panel = Panel("half")
        panel.axes.set_ylim(limits)
        found = re.findall(r'text-anchor="end">([^<]*)', panel.picture().svg)
    assert found == [label.replace("-", "−") for label in labels]


def test_only_groups_that_do_nothing_are_taken_out():
    given = '<g id="axes_1"><g clip-path="c"><g><use x="1.23456"/></g></g><g id="a"/><path/></g>'
    assert compact(given) == '<g clip-path="c"><use x="1.234"/></g><path/>'


def test_a_dot_stands_where_the_axes_say():
    with house_style():
        panel = Panel("half")
        panel.axes.plot([0, 1], [0, 3], "o", markersize=4)
        panel.axes.set(xlim=(0, 4), ylim=(0, 4))
        svg = panel.picture().svg
    left, top, floor, width = map(
        float, re.search(r'"M([\d.]+) (\d+)V(\d+)h([\d.]+)', svg).groups()
    )
    dots = re.findall(r'<circle r="2" cx="([^"]*)" cy="([^"]*)"', svg)
    expected = [left, floor, left + width / 4, floor - 0.75 * (floor - top)]
    assert [float(value) for dot in dots for value in dot] == pytest.approx(expected, abs=0.002)


def test_a_negligible_difference_in_risk_is_drawn_flat():
    stored = SimpleNamespace(risk=(0.3, 0.4), plug_in=(0.300001, 0.400004))
    view = SimpleNamespace(stored=stored, at=SimpleNamespace(doubts=(None, None)))
    with house_style():
        assert ">0.001<" in risk_contrast(view, "plug_in", "", "half").svg
