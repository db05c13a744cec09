"""Estimands that would be plausible and wrong are refused, withheld or kept apart."""

import numpy as np
import pytest

import jmreport
from jmreport import InputError
from jmreport.cli import terminal
from jmreport.engine import plan
from jmreport.report.views.answers import beside_alternatives
from tests.estimands.trials import BY_ARM, DEATH, SURVIVAL, trial
from tests.studies import analysed, own_study

MEAN, RISK = BY_ARM | {"kind": "mean", "times": 2}, BY_ARM | {"kind": "risk", "times": 2}
LEFT = {"left": {"estimand": "e", "level": "active"}}


def marker(formula="y ~ t * arm", **keys):
    return {"endpoints": {"y": {"family": "gaussian", "formula": formula} | keys}}


def deaths(**keys):
    death = {"status": "death", "formula": "~ arm"} | keys
    return {"survival": SURVIVAL | {"events": {"death": death}}}


def study(folder, tables, estimand=MEAN, **sections):
    return own_study(folder, tables, estimands={"e": estimand}, **sections)


def compared(results, place=0):
    found = beside_alternatives(results.estimands[place], results.alternatives)
    return {each.model: each for each in found}


@pytest.fixture
def tables():
    found = trial(60)
    subjects = found["subjects"]
    subjects["code"] = subjects.id % 2
    subjects["code_age"] = subjects.code * subjects.age
    subjects["rare"] = subjects.id.isin([1, 3, 5, 7]).astype(int)
    subjects["dose"] = subjects.id % 3 * 10
    found["visits"]["y"] -= found["visits"].y.min()
    return found


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("code", "code is determined by arm"),
        ("code_age", "code_age has one value in everyone with arm = placebo"),
    ],
)
def test_a_covariate_that_encodes_the_treatment_is_refused(tmp_path, tables, column, words):
    with pytest.raises(InputError, match=words):
        plan(study(tmp_path, tables, **marker(f"y ~ t + t:arm + {column}")))


def test_a_rare_covariate_may_be_absent_from_an_arm(tmp_path, tables):
    planned = plan(study(tmp_path, tables, **marker("y ~ t * arm + rare")))
    assert len(planned.cohort.estimands["e"].arms) == 2


def test_a_level_that_a_factor_lacks_is_the_fault_of_the_spec(tmp_path, tables):
    between = MEAN | {"treatment": "dose", "reference": 0, "levels": [0, 5]}
    with pytest.raises(InputError, match=r"e\.levels: Nobody had dose = 5"):
        plan(study(tmp_path, tables, between, **marker("y ~ C(dose)")))


def test_a_difference_that_is_zero_by_design_has_no_tipping_point(tmp_path, tables):
    with pytest.raises(InputError, match="zero by design"):
        plan(study(tmp_path, tables, **marker("y ~ t"), **deaths(), tipping_points=LEFT))


def test_a_mean_is_compared_as_far_as_its_scale_allows(tmp_path, tables):
    responses = {"change": "I(y - age)", "minus": "I(-y)", "root": "sqrt(y)", "bent": "abs(y - 3)"}
    others = {name: marker(f"{y} ~ age + t * arm") for name, y in responses.items()}
    others["days"] = {"data": {"visits": {"time": "t * 7"}}} | marker("y ~ age + time * arm")
    spec = study(tmp_path, tables, **marker("y ~ age + t * arm"), alternatives=others)
    results = analysed(spec).results
    found, lead = compared(results), results.estimands[0].leading
    assert lead.excludes_zero
    assert found["change"].move == pytest.approx(0, abs=1e-3)
    assert found["minus"].rescaled.estimate == pytest.approx(-lead.estimate, rel=1e-3)
    assert not found["minus"].overturns
    assert (found["root"].estimand.scale, found["root"].move) == ("increasing", None)
    assert "not known to rise or fall" in found["bent"].gap
    assert "another unit" in found["days"].gap
    assert "y is 0 in some rows" in results.alternatives[3].not_comparable


def test_an_association_has_the_scale_of_its_response(tmp_path, tables):
    weighted = {"link": "death.value(y)", "age": "death.age"}
    estimands = {name: {"kind": "contrast", "weights": {p: 1}} for name, p in weighted.items()}
    model = marker("y ~ t", random="~ 1") | deaths(**DEATH)
    others = {"tenth": marker("I(y / 10) ~ t")}
    results = analysed(
        own_study(tmp_path, tables, **model, estimands=estimands, alternatives=others)
    ).results
    link, age = (compared(results, place)["tenth"] for place in (0, 1))
    assert link.rescaled.estimate == pytest.approx(10 * link.primary.estimate, rel=0.01)
    assert (link.move, link.overturns) == (None, False)
    assert age.move == pytest.approx(0, abs=0.01)


def test_reversed_levels_are_another_quantity(tmp_path, tables):
    tables["visits"]["y"] = np.digitize(tables["visits"].y, [2.5, 3.5])
    others = {"reversed": {"endpoints": {"y": {"levels": [2, 1, 0]}}}}
    spec = study(
        tmp_path, tables, **marker(family="ordinal", levels=[0, 1, 2]), alternatives=others
    )
    assert "in another order" in compared(analysed(spec).results)["reversed"].gap


def test_a_risk_keeps_its_event_where_another_competes(tmp_path, tables):
    subjects = tables["subjects"]
    subjects.loc[subjects.id % 5 == 0, "status"] = "other"
    model = deaths()
    model["survival"]["censored"] = ["none", "other"]
    others = {"both": {"survival": {"censored": "none", "events": {"other": {"status": "other"}}}}}
    spec = study(tmp_path, {"subjects": subjects}, RISK, **model, alternatives=others)
    found = compared(analysed(spec).results)["both"]
    assert (found.gap, found.estimand.of) == (None, "death")


@pytest.mark.parametrize(
    ("estimand", "model", "fixed"),
    [
        (MEAN, marker(), {"y.arm[placebo]": 0, "y.t:arm[placebo]": 0.3}),
        (MEAN | {"times": 0}, marker(), {"y.arm[placebo]": 0.6}),
        (RISK, marker("y ~ t") | deaths(), {"death.arm[placebo]": 0.5}),
    ],
)
def test_a_held_effect_is_not_tested(tmp_path, tables, estimand, model, fixed):
    spec = study(tmp_path, tables, estimand, **model, fixed=fixed, tipping_points=LEFT)
    results = analysed(spec).results
    (found,) = results.estimands
    assert (found.held, found.leading.p_value, results.overturning) == (True, None, ())
    assert results.tipping_points[0].failure == "the estimand is held by design"
    if estimand is not RISK:
        assert (found.leading.estimate, found.leading.se) == (pytest.approx(-0.6), 0)


@pytest.mark.parametrize("empty", ["active", "placebo"])
def test_an_arm_without_events_has_no_interval(tmp_path, tables, empty):
    subjects = tables["subjects"]
    subjects.loc[subjects.arm == empty, "status"] = "none"
    results = analysed(study(tmp_path, {"subjects": subjects}, RISK, **deaths())).results
    for row in results.estimands[0].rows[:4]:
        stands = row.quantity == "value" and row.level != empty
        assert (row.lower is not None, not row.rests_on, row.p_value) == (stands, stands, None)
    assert not results.overturning


def test_extrapolation_goes_by_arm(tmp_path, tables):
    tables["visits"] = tables["visits"].query("id % 2 == 0 or t < 2")
    rows = analysed(study(tmp_path, tables, **marker())).results.estimands[0].rows
    marked = [(row.level, row.extrapolated) for row in rows]
    assert marked == [("placebo", False), ("active", True), ("active", True)]


def test_an_interval_that_holds_zero_tips_on_both_sides(tmp_path):
    spec = study(tmp_path, trial(60, effect=0), **marker(random="~ t"), tipping_points=LEFT)
    results = analysed(spec).results
    assert not results.estimands[0].leading.excludes_zero
    down, up = results.tipping_points[0].points
    assert down.shift < 0 < up.shift
    assert (down.upper, up.lower) == pytest.approx((0, 0), abs=1e-3)


def test_the_console_and_diff_follow_arms_references_and_tipping_points(tmp_path, tables):
    def run(name, reference, window):
        estimand = MEAN | {"treatment": "dose", "reference": reference}
        left = {"left": {"estimand": "e", "level": 20, "window": window}}
        model = marker("y ~ t * C(dose)")
        spec = study(tmp_path / name, tables, estimand, **model, tipping_points=left)
        return jmreport.run(spec, tmp_path / name / "run", 1, "none")

    first, wide, other = run("first", 0, 0.1), run("wide", 0, 9), run("other", 10, 0.1)
    printed = "\n".join(terminal.findings(wide))
    assert "e[difference, 10, at 2]:" in printed
    assert "e[difference, 20, at 2]:" in printed
    assert "tipping point left: nobody left" in printed
    changed = [each.what for each in jmreport.diff(first.folder, wide.folder).estimands]
    assert "tipping point left" in changed
    changed = [each.what for each in jmreport.diff(first.folder, other.folder).estimands]
    assert "the reference changed" in changed[0]
    assert not [what for what in changed if "[difference" in what or "tipping" in what]
