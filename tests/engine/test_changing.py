"""Hazards whose covariates, effects and associations change, against R and through whole runs."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

import jmreport
from jmreport import InputError
from jmreport.checks.hazards import HazardCheck
from jmreport.checks.reference.battery import run_checks
from jmreport.engine import plan
from jmreport.parallel import Workers
from tests.studies import analysed, own_study, reference, variant

PIECES = {"kind": "piecewise", "knots": [30, 200]}
FORMULAS = {
    "piecewise": "~ age + surgery + transplant",
    "step": "~ age + surgery + transplant + surgery:I(time > 100) + age:transplant",
    "spline": "~ age + transplant + age:ns(time, 2)",
}
LAGGED = ["value(lag=0.3)", "value(lag=0.3):I(time > 1.5)"]
WANING = "~ arm + arm:I(time > 1.5)"


def heart(folder, formula, baseline=PIECES, edit=None, **sections):
    death = {"status": 1, "formula": formula, "baseline": baseline}
    survival = {"time": "days", "status": "death", "censored": 0, "events": {"death": death}}
    return variant("heart", folder, edit, survival=survival, **sections)


def tables():
    rows = reference("changing.trial")
    subjects = rows[["id", "arm", "died", "end"]].drop_duplicates()
    return {"subjects": subjects, "visits": rows[["id", "t", "on", "y"]]}


def death_of(formula, forms=(), **others):
    death = {"status": 1, "formula": formula} | ({"association": {"y": forms}} if forms else {})
    return {"events": {"death": death | others}}


def trial(folder, formula, forms=(), marker="y ~ t", random="~ 1", given=None, **sections):
    survival = {"time": "end", "status": "died", "censored": 0} | death_of(formula, forms)
    survival |= sections.pop("survival", {})
    endpoints = {"y": {"family": "gaussian", "formula": marker, "random": random}}
    return own_study(folder, given or tables(), endpoints=endpoints, survival=survival, **sections)


def expected_of(model):
    return reference("changing.estimates").query("model == @model").set_index("parameter")


def assert_agrees(found, model):
    expected = expected_of(model)
    assert sorted(found.index) == sorted(expected.index)
    assert ((found.estimate - expected.estimate) / expected.se).abs().max() < 0.03
    assert (found.se / expected.se - 1).abs().max() < 0.02


@pytest.mark.parametrize("model", FORMULAS)
def test_the_heart_transplants_agree_with_glm(tmp_path, model):
    assert_agrees(jmreport.fit(heart(tmp_path, FORMULAS[model])).estimates, model)


def test_risk_set_deletions_agree_with_coxph_on_counting_process_rows(tmp_path):
    formula = "~ age + transplant + surgery + surgery:I(time > 100) + age:ns(time, 2)"
    formula += " + offset(transplant * year / 10) + I(time > 500)"
    deletions = {"d": {"kind": "risk_set", "refit": "all"}}
    run = analysed(heart(tmp_path, formula, deletions=deletions))
    fitted = [each.model_dump() for each in run.results.deletions[0].shifts]
    assert_agrees(pd.DataFrame(fitted).set_index("parameter"), "cox")
    both = reference("changing.deletions").merge(
        run.tables["deletions.d"], on=["subject", "parameter"]
    )
    assert len(both) == 103 * 6
    np.testing.assert_allclose(both.shift_x, both.shift_y, atol=1e-3)


def test_a_switch_a_changing_association_and_a_lag_agree_with_a_brute_force_integral(tmp_path):
    spec = trial(tmp_path, f"{WANING} + on", LAGGED, "y ~ t + on", "~ t")
    model, expected = jmreport.fit(spec), reference("changing.subjects").set_index("subject")
    assert_agrees(model.estimates, "joint")
    exact = expected_of("joint_log_likelihood").estimate.item()
    assert model.log_likelihood == pytest.approx(exact, abs=0.02)
    # R holds the switch from the landmark on, while the effects change at 1.5.
    risks = model.risks(1, 1.5).set_index("subject").risk
    assert len(risks) == expected.risk.count()
    np.testing.assert_allclose(risks, expected.risk[risks.index], atol=1e-3)
    records = analysed(spec).results.follow_up
    residuals = expected.martingale[list(records.subjects)]
    np.testing.assert_allclose(records.martingale["death"], residuals, atol=3e-3)


def test_a_new_patients_risk_takes_no_value_from_after_the_landmark(tmp_path):
    new = {"subjects": {"file": "who.csv", "id": "id"}}
    new["visits"] = {"file": "seen.csv", "id": "id", "time": "day"}
    risk = {"landmarks": 50, "window": 100, "parameters": "estimates", "data": new}
    spec = heart(tmp_path, FORMULAS["step"], predictions={"new": risk})
    (tmp_path / "who.csv").write_text("id,age,surgery\nbefore,0,1\nlater,0,1\nnever,0,1\n")
    seen = "id,day,transplant\nbefore,0,0\nbefore,50,1\nlater,0,0\nlater,51,1\nnever,0,0\n"
    (tmp_path / "seen.csv").write_text(seen)
    model = jmreport.fit(spec)
    p = model.estimates.estimate.rename(lambda name: name.removeprefix("death."))
    total = 50 * np.exp(p.baseline2 + p.surgery) * (1 + np.exp(p["surgery:I(time > 100)"]))
    by_hand = -np.expm1(-total * np.exp([p.transplant, 0, 0]))
    np.testing.assert_allclose(model.risks(50, 100, patients="new").risk, by_hand, rtol=1e-6)
    (tmp_path / "seen.csv").write_text(seen.replace("later,0,0\n", ""))
    with pytest.raises(InputError, match="no value at entry for subject later"):
        plan(spec)


def test_competing_risks_share_a_window_rightly_across_a_step(tmp_path):
    given = tables()
    given["subjects"] = given["subjects"].assign(died=lambda s: s.died * (1 + s.id % 2))
    events = {
        name: {"status": status, "formula": "~ I(time > 1.37)", "baseline": "exponential"}
        for name, status in (("death", 1), ("other", 2))
    }
    model = jmreport.fit(trial(tmp_path, "~ 1", given=given, survival={"events": events}))
    # As (causes, periods).
    rates = np.exp(model.estimates.estimate.to_numpy()[-4:].reshape(2, 2).cumsum(axis=1))
    ending = -np.expm1(-rates.sum(axis=0) * [1.37, 1.63])
    by_hand = rates / rates.sum(axis=0) @ (ending * [1, 1 - ending[0]])
    np.testing.assert_allclose(model.risks(0, 3, subjects=["1"]).risk, by_hand, rtol=1e-6)


def test_two_endpoints_sources_must_agree_on_a_hazards_column(tmp_path):
    visits = tables()["visits"]
    visits.assign(on=1 - visits.on).to_csv(tmp_path / "other.csv")
    visits.to_csv(tmp_path / "own.csv")
    endpoints = {
        name: {"family": "gaussian", "formula": "y ~ t"}
        | {"data": {"file": f"{name}.csv", "id": "id", "time": "t"}}
        for name in ("own", "other")
    }
    survival = {"time": "end", "status": "died", "censored": 0} | death_of("~ on")
    subjects = {"subjects": tables()["subjects"]}
    with pytest.raises(InputError, match="different values in the sources"):
        plan(own_study(tmp_path, subjects, endpoints=endpoints, survival=survival))


def test_a_standardized_risk_follows_an_effect_that_changes(tmp_path):
    risk = {"kind": "risk", "treatment": "arm", "reference": 0, "times": [1, 3]}
    model = jmreport.fit(trial(tmp_path, WANING, estimands={"risk": risk}))
    p = model.estimates.estimate.rename(lambda name: name.removeprefix("death."))
    early, late = (
        np.array([1, 1.5]) ** p["shape"],
        np.array([0, 3 ** p["shape"] - 1.5 ** p["shape"]]),
    )
    total = np.exp(p.Intercept + p.arm) * (early + np.exp(p["arm:I(time > 1.5)"]) * late)
    found = model.estimands.query("level == '1' and quantity == 'value'").estimate
    np.testing.assert_allclose(found, -np.expm1(-total), rtol=1e-4)


def test_a_simulated_subject_goes_on_switching_after_its_follow_up(tmp_path):
    cohort = plan(trial(tmp_path, "~ on")).cohort
    ends, everyone = cohort.dataset.follow_up.time, cohort.dataset.subjects

    def on(cause, times):
        return cause.columns_at(everyone, times + 0 * ends).covariates[:, 0]

    simulated, seen = cohort.causes[0], cohort.everyone.causes[0]
    np.testing.assert_array_equal(on(simulated, ends), on(seen, ends))
    # Three in five switch by 2.5, and nobody switches back.
    assert on(simulated, 3)[ends < 0.5].mean() > 0.3
    assert on(seen, 3)[ends < 0.5].mean() == 0
    assert (on(simulated, 3) >= on(seen, 3)).all()


def test_time_is_the_current_time_unless_it_has_backticks(tmp_path):
    def estimates(name, formula, subjects, **survival):
        given = tables() | {"subjects": subjects}
        spec = trial(tmp_path / name, formula, given=given, survival=survival)
        return jmreport.fit(spec).estimates.estimate.to_numpy()

    subjects = tables()["subjects"]
    expected, named = estimates("plain", WANING, subjects), subjects.rename(columns={"arm": "time"})
    as_survival = estimates("end", WANING, subjects.rename(columns={"end": "time"}), time="time")
    as_covariate = estimates("arm", WANING.replace("arm", "`time`"), named)
    as_visits = estimates("t", WANING.replace("time", "t"), subjects)
    # A factor, too, leaves the reference arm's hazard to the baseline.
    as_factor = estimates("text", WANING, subjects.assign(arm=subjects.arm.map("ab".__getitem__)))
    np.testing.assert_allclose([as_survival, as_covariate, as_visits, as_factor], [expected] * 4)
    with pytest.raises(InputError, match="also has a column of that name"):
        estimates("unclear", "~ time", named)


@pytest.mark.parametrize(("lost", "file"), [("day == 0", "changes"), ("day >= 0", "subjects")])
def test_a_covariate_with_no_value_at_entry_is_refused_with_its_rows(tmp_path, lost, file):
    def edit(name, table):
        return table.query(f"not (id == 3 and {lost})") if name == "changes" else table

    with pytest.raises(InputError, match="no value at entry for subject 3") as caught:
        plan(heart(tmp_path, "~ transplant", edit=edit))
    (problem,) = caught.value.problems
    assert (problem.file, problem.rows) == (
        f"data/{file}.csv",
        (4,),
    )


def test_a_table_of_the_switches_alone_cannot_pass_for_baseline_values(tmp_path):
    def edit(name, table):
        return table.drop_duplicates("id", keep="last") if name == "changes" else table

    with pytest.raises(InputError, match="no value at entry"):
        plan(heart(tmp_path, "~ transplant", edit=edit))


def test_follow_up_and_a_changing_covariate_can_share_one_long_table(tmp_path):
    rows = reference("changing.trial")
    late = rows.drop_duplicates("id").assign(t=9, on=5, y=np.nan)
    long = trial(tmp_path / "long", "~ on", given={"visits": pd.concat([rows, late])})
    found, expected = (jmreport.fit(spec).estimates for spec in (long, trial(tmp_path, "~ on")))
    np.testing.assert_allclose(found.estimate, expected.estimate)


RISK = {"estimands": {"r": {"kind": "risk", "treatment": "arm", "times": 1}}}
STEPS = {"baseline": {"kind": "piecewise", "knots": [1.5]}}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"formula": "~ log(time)"}, "collinear with the weibull baseline"),
        ({"survival": death_of("~ time", baseline="spline")}, "collinear with the spline"),
        ({"survival": death_of("~ arm * I(time > 1.5)", **STEPS)}, "with the piecewise"),
        (
            {"survival": death_of("~ arm:I(time > 1.5)", strata="arm", **STEPS)},
            "with the piecewise",
        ),
        ({"survival": death_of("~ 1", strata="on")}, "on changes within subject"),
        ({"formula": "~ arm:I(time > 9)"}, "has one value"),
        ({"formula": "~ arm:I(2 * time > 1)"}, "when a comparison with time changes"),
        ({"formula": "~ arm:C(time)"}, "no value between visits"),
        ({"formula": "~ arm:log(time - 1)"}, "not finite"),
        ({"formula": "~ arm:I(end > 1)"}, "a plain `time` is the current time"),
        ({"formula": "~ y"}, "observed outcome"),
        ({"forms": ["value(lag=-1)"]}, "a number of 0 or more"),
        ({"forms": ["value(lag=30)"]}, "longer than the lag of 30"),
        ({"forms": ["random_effects(lag=1)"]}, "has no lag"),
        ({"forms": ["value:ns(time"]}, "put quotes around"),
        ({"forms": ["slope(lag=1)"], "marker": "y ~ sqrt(t)", "random": "~ t"}, "at time 0"),
        ({"formula": "~ arm + on"} | RISK, "on changes after baseline"),
        ({"formula": "~ time", "deletions": {"d": {"kind": "risk_set"}}}, "no covariate"),
    ],
)
def test_what_has_no_meaning_is_refused(tmp_path, settings, words):
    with pytest.raises(InputError, match=words):
        plan(trial(tmp_path, **{"formula": "~ arm"} | settings))


def test_a_changing_effect_nests_a_constant_one_but_another_lag_does_not(tmp_path):
    changes = {
        "waning": death_of(f"{WANING} + on", ["value", "value:ns(time, 2)"]),
        "lagged": death_of(WANING, ["value(lag=0.3)"]),
    }
    alternatives = {name: {"survival": change} for name, change in changes.items()}
    run = analysed(trial(tmp_path, "~ arm", ["value"], random="~ t", alternatives=alternatives))
    table = run.tables["alternatives"].set_index("model")
    assert (table.parameters - table.parameters["primary"]).tolist() == [0, 4, 1]
    assert table.p_value.notna().tolist() == [False, True, False]


def test_a_score_that_the_fit_has_matched_never_reads_as_a_pass(tmp_path):
    # With a random intercept alone, a lag moves everyone's marker alike.
    formula, few = "~ arm + arm:ns(time, 11) + time", {"replicates": 9, "level": 0.8}
    checks = {"reference": "fixed"} | few
    planned = plan(trial(tmp_path, formula, ["value(lag=0.3)"], automatic_checks=checks))
    scores = [c for c in planned.checks if isinstance(c, HazardCheck)]
    results = run_checks(planned.fitted(), scores, Workers(1)).results
    found = {s.label.name: s for check in results for s in check.statistics}
    for name in ("proportional_hazards(death, arm)", "missing_association(death, value(y))"):
        assert found[name].reason == "matched_by_fit"
    assert found["proportional_hazards(death, value(y,lag=0.3))"].reason is None
    assert "proportional_hazards(death, time)" not in found


def test_log_time_beside_a_constant_baseline_is_a_weibull_hazard(tmp_path):
    weibull = jmreport.fit(heart(tmp_path / "weibull", "~ age", "weibull"))
    found = jmreport.fit(heart(tmp_path, "~ age + log(time)", "exponential"))
    assert found.log_likelihood == pytest.approx(weibull.log_likelihood, abs=0.02)
    shape = weibull.estimates.loc["death.shape"]
    power = found.estimates.estimate["death.log(time)"]
    assert power == pytest.approx(shape.estimate - 1, abs=0.03 * shape.se)


def test_a_tipping_point_follows_an_effect_that_changes(tmp_path):
    estimands = {"r": {"kind": "risk", "treatment": "arm", "times": 3}}
    tipping = {"left": {"estimand": "r", "level": 1, "shifts": [2]}}
    run = analysed(trial(tmp_path, WANING, estimands=estimands, tipping_points=tipping))
    p = run.tables["estimates"].set_index("parameter").estimate
    ends = tables()["subjects"].query("arm == 1 and not died and end < 3").end
    rate = np.exp(p[["death.Intercept", "death.arm", "death.arm:I(time > 1.5)"]].sum())
    unseen = rate * (3 ** p["death.shape"] - ends ** p["death.shape"])
    added = np.sum(np.exp(-unseen) - np.exp(-2 * unseen)) / 60
    found = run.tables["tipping_points"].set_index("shift").estimate
    assert found[2] - found[1] == pytest.approx(added, rel=1e-3)


def test_every_part_gives_numbers(tmp_path):
    risk = {"landmarks": 1, "window": 1.5, "parameters": "estimates", "folds": 2}
    spec = trial(
        tmp_path,
        "~ arm + arm:ns(time, 2) + on",
        LAGGED,
        seeds={"master": 1, "randomizations": 2},
        automatic_checks={"replicates": 2},
        deletions={k: {"kind": k, "refit": 1} for k in ("conditional", "full", "risk_set")},
        posterior={"chains": 1, "draws": 10},
        predictions={"own": risk},
        alternatives={"plain": {"survival": death_of("~ arm", ["value"])}},
    )
    results = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html").results
    assert results.complete
    assert not any(check.failed_replicates for check in results.checks)
    assert {s.label.group for s in results.check("events.incidence").statistics} == {
        "",
        "arm=0",
        "arm=1",
    }
    compared = {row.model for row in results.predictions[0].differences if not row.failure}
    assert compared == {"primary", "plain", "baseline only"}
    text = " ".join(
        unescape(re.sub(r"<[^>]*>", "", (tmp_path / "run/report.html").read_text())).split()
    )
    for words in ("my(t − 0.3)", "has no one hazard ratio", "replicates cannot simulate on"):
        assert words in text
