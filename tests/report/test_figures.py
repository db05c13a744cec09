"""What a panel says of its own scale, and what is cut from its SVG."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from jmreport.report.figures.canvas import compact
from jmreport.report.figures.intervals import intervals
from jmreport.report.figures.marks import dots
from jmreport.report.figures.panel import Panel, house_style
from jmreport.report.figures.risk_contrast import risk_contrast
from jmreport.report.outline import Outline
from jmreport.report.plotted import Series, listing
from tests.report.examples import statistic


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


def rows_of(picture):
    return [
        (
            [name for name, _ in series.columns],
            listing(series, Outline()).rows.split("<tr><td>")[1:],
        )
        for series in picture.numbers
    ]


def test_a_panel_lists_whatever_was_drawn_on_it_but_its_guides():
    with house_style():
        panel = Panel("half")
        panel.level()
        panel.diagonal()
        panel.axes.step([1, 2], [5, None], label="Seen")
        panel.axes.fill_between([1, 2], [3, 4], 7.12345, step="post", label="Band")
        panel.axes.vlines([8], [1], [2])
        dots(panel.axes, np.array([0.5]), np.array([-2.0]), units=["<a>"])
        picture = panel.picture()
    assert rows_of(picture) == [
        (["Seen", "Band, from", "Band, to"], ["1<td>5<td>3<td>7.123", "2<td>–<td>4<td>7.123"]),
        (["Point"], ["&lt;a&gt;<td>0.5<td>-2"]),
        (["Interval, from", "Interval, to"], ["8<td>1<td>2"]),
    ]
    assert picture.of_subjects


def test_named_rows_are_listed_by_name():
    given = [statistic("mean", observed=k, lower=k - 1, upper=k + 2) for k in (1, 5)]
    with house_style():
        picture = intervals(given, ["first", "second"], "half", 2)
    headings = ["Replicates, from", "Replicates, to", "Observed"]
    assert rows_of(picture) == [(headings, ["first<td>0<td>3<td>1", "second<td>4<td>7<td>5"])]
    assert not picture.of_subjects


def test_too_many_points_are_cut_to_the_outlying_ones():
    places = np.arange(6001.0)
    found = listing(Series(places, (("y", np.where(places == 77, 9.0, 0)),)), Outline())
    assert (found.listed, found.points) == (100, 6001)
    assert "<tr><td>77<td>9<" in found.rows


def test_every_figure_has_an_id_a_caption_of_its_own_and_its_numbers(complete):
    html = complete.html()
    figures = re.findall(r'<figure id="[^"]+".*?</figure>\s*<details.*?</details>', html, re.S)
    assert len(figures) == html.count("<figure") > 5
    for figure in figures:
        assert figure.count("<table>") >= figure.count("<img") > 0
        legend = re.search(r'<figcaption>.*?</b>(.*?)<span class="source">', figure, re.S)[1]
        assert len(legend.split()) > 3
        assert not re.search(r"as before|drawn above|same as", legend)
