"""Each kind of endpoint on the data's own scale, and the report with and without subjects."""

import re

import numpy as np
import pandas as pd
import pytest

import jmreport
from jmreport.data.formulas.interpreter import bind, input_of
from jmreport.data.formulas.inverse import Inverse
from jmreport.data.readers.values import NUMBER
from jmreport.spec.syntax.formula import parse_formula
from tests.report.examples import text_of
from tests.studies import own_study

N, LEVELS = 90, ["low", "<mid>", "high"]
ARM = "arm == 'a'"


@pytest.mark.parametrize(
    ("response", "direction", "values", "expected"),
    [
        ("log(y)", 1, [-50, 0, 50], np.exp([-50, 0, 50])),
        ("log(y + 1)", 1, [-1, 0], [np.exp(-1) - 1, 0]),
        ("sqrt(y)", 1, [-1, 3], [0, 9]),
        ("I(y ** 2)", 1, [-1, 0.04, 9], [0, 0.2, 3]),
        ("I(1 / y)", -1, [-1, 0.1, 10, np.nan], [np.nan, 10, 0.1, np.nan]),
        ("log(y / (1 - y))", 1, [-3, 3], 1 / (1 + np.exp([3, -3]))),
    ],
)
def test_a_transformation_is_undone_as_far_as_it_reaches(response, direction, values, expected):
    node = parse_formula(f"{response} ~ 1").response.node
    inverse = Inverse(bind(node, lambda _: input_of(None, NUMBER, "y")), 0.5, direction)
    np.testing.assert_allclose(inverse(np.array(values, float)), expected, rtol=1e-12)


def run(folder, **report):
    rng, who, t = np.random.default_rng(5), np.arange(N).repeat(3), np.tile(np.arange(3), N)
    end = np.r_[9.87654, rng.uniform(2.1, 6, N - 1)]
    subjects = {"id": range(N), "arm": np.resize(["a", "b", "c"], N), "end": end}
    subjects |= {"status": np.r_[["moved"] * 2, rng.choice(["dead", "alive"], N - 2)]}
    subjects |= {"age": rng.normal(60, 9, N).round(), "z": rng.normal(size=N)}
    subjects |= {"site": rng.choice(["north", "south"], N)}
    visits = {"id": who, "t": t, "n": 5 + who % 7, "grade": rng.choice(LEVELS, 3 * N)}
    visits |= {"k": rng.binomial(visits["n"], 0.4), "fits": rng.poisson(0.2 * visits["n"])}
    visits |= {"y": np.r_[777.125, np.exp(rng.normal(size=N)[who] + rng.normal(size=3 * N))[1:]]}
    endpoints = {
        "y": {"family": "gaussian", "formula": "I(-log(y)) ~ t", "random": "~ 1"}
        | {"limits": {"lower": 0.3}},
        "grade": {"family": "ordinal", "formula": "grade ~ site", "levels": LEVELS},
        "k": {"family": "binomial", "formula": "k ~ 1", "trials": "n"},
        "fits": {"family": "poisson", "formula": "fits ~ offset(log(n))"},
        "z": {"family": "gaussian", "formula": "z ~ age"}
        | {"data": {"file": "subjects.csv", "id": "id"}},
    }
    spec = own_study(
        folder,
        {"subjects": subjects, "visits": visits},
        endpoints=endpoints,
        survival={"time": "end", "status": "status", "censored": ["alive", "moved"]}
        | {"events": {"death": {"status": "dead", "formula": "~ arm"}}},
        estimands={"r": {"kind": "risk", "treatment": "arm", "times": 3, "levels": ["a", "b"]}},
        discrepancies={"d": {"statistic": "count(death)", "reference": "fixed", "replicates": 39}},
        report=report,
    )
    found = jmreport.run(spec, folder / "run", jobs=1, formats="html")
    return found, pd.DataFrame(visits).merge(pd.DataFrame(subjects))


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    return run(tmp_path_factory.mktemp("shown"))


def test_each_endpoint_is_summarized_on_its_own_scale(shown):
    found, table = shown
    own = table.query(ARM)
    held, by_time = own.y.clip(lower=0.3), lambda values: values.groupby(own.t)
    expected = {
        ("y", "percentile", "90"): np.exp(by_time(np.log(held)).quantile(0.9)),
        ("y", "percentile", "10"): np.exp(by_time(np.log(held)).quantile(0.1)),
        ("y", "below_limit", ""): by_time(own.y <= 0.3).mean(),
        ("grade", "at_least", "<mid>"): by_time(own.grade != "low").mean(),
        ("grade", "at_least", "high"): by_time(own.grade == "high").mean(),
        ("k", "percentile", "50"): by_time(own.k / own.n).median(),
        ("fits", "percentile", "90"): by_time(own.fits).quantile(0.9),
        ("fits", "zero", ""): by_time(own.fits == 0).mean(),
        ("z", "percentile", "50"): [own.z.median()],
    }
    series = {
        (record.endpoint, each.kind, each.of): each
        for record in found.results.visual.endpoints
        for each in record.courses[0].series
    }
    for key, values in expected.items():
        np.testing.assert_allclose(series[key].observed, values, rtol=1e-8)
    for each in series.values():
        assert np.all(np.diff([each.lower, each.median, each.upper], axis=0) >= 0)
    assert min(series["y", "percentile", "10"].lower) == 0.3


def test_the_table_of_subjects_has_each_arm_and_each_reason_for_censoring(shown):
    found, table = shown
    description, first = found.results.description, table.query("t == 0")
    assert [(arm.label, arm.subjects) for arm in description.arms] == [
        (label, 30) for label in ("a", "b", "")
    ]
    rows = {(row.name, row.level): row for row in description.characteristics}
    assert [cell.count for cell in rows["moved", ""].by_arm] == [1, 1, 0]
    assert rows["alive", ""].overall.count == sum(first.status == "alive")
    assert rows["site", "north"].by_arm[0].count == sum(first.query(ARM).site == "north")
    assert rows["grade", "high"].overall.share == np.mean(first.grade == "high")
    for key, values in ((("age", ""), first.age), (("y", "y"), first.y.clip(lower=0.3))):
        assert rows[key].overall.quartiles == pytest.approx(values.quantile([0.25, 0.5, 0.75]))


def test_the_report_has_each_figure_with_its_numbers(shown):
    found, _ = shown
    html = found.reports["html"].read_text("utf-8")
    names = [f"visual-{name}" for name in ("y", "grade", "k", "fits", "z", "death")]
    names += ["trajectories", "event-curves", "fitted", "shrinkage"]
    assert {f"figure-{name}" for name in names} <= set(re.findall(r'<figure id="([^"]*)', html))
    assert "Censored with the status moved 1 (3%) 1 (3%) 0 (0%) 2 (2%)" in text_of(html)
    assert "<mid>" not in html
    assert "777.1" in html
    stored = pd.read_csv(found.folder / "report/visual_checks.csv").query("part == 'death'")
    courses = found.results.visual.events[0].courses
    assert stored.upper.tolist() == pytest.approx([v for c in courses for v in c.series[0].upper])


def test_no_single_subject_is_given_away_where_none_may_be(tmp_path):
    found, table = run(tmp_path, subjects="none")
    description, visual = found.results.description, found.results.visual
    assert not re.search(r"777\.1|9\.876", description.model_dump_json() + visual.model_dump_json())
    assert not any(each.paths for each in description.trajectories)
    assert not any(each.fitted for each in visual.agreements)
    counts = [cell.count for row in description.characteristics for cell in row.by_arm]
    counts += [n for row in description.events[0].at_risk for n in row.subjects]
    assert not set(counts + list(visual.effects[0].subjects)) & {1, 2, 3, 4}
    # The other endings would give the two who moved away by subtraction.
    endings = [row for row in description.characteristics if row.kind in ("event", "censored")]
    assert [row.by_arm for row in endings] == [()] * 3
    for record in (*description.trajectories, *visual.endpoints, *visual.events):
        assert min(n for course in record.courses for n in course.subjects) >= 10
    deaths = table.query(f"{ARM} and t == 0 and status == 'dead'").end
    between = np.histogram(deaths, description.events[0].courses[0].times)[0]
    assert between.any()
    assert not set(between) & {1, 2, 3, 4}
    html = found.reports["html"].read_text("utf-8")
    assert all(f'id="figure-{name}"' in html for name in ("trajectories", "visual-y", "fitted"))
