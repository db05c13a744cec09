"""Censored endpoints, from a spec to a fit, its residuals and a whole run."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jmreport
from jmreport.alternatives.candidate import Candidate
from jmreport.checks.quantile_residuals import residuals, simulated_residuals
from jmreport.checks.sample import Sample
from jmreport.engine import plan
from jmreport.engine.inputs import stored_plan
from jmreport.model.protocol import Scheme
from jmreport.results.folder import RunFolder
from tests.reference.limits import CASES, NORMAL, tables
from tests.studies import own_study, reference
from tests.textbook import trial

DEATH = {"status": [1], "baseline": "exponential", "association": {"y": ["value"]}}
SURVIVAL = {"time": "end", "status": "died", "censored": [0], "events": {"death": DEATH}}
SECTIONS = {"student_t": {"fixed": {"y.df": 4}}, "hazard": {"survival": SURVIVAL}}


def spec_of(folder, case, data=None, **sections):
    endpoints = {"y": {"formula": "y ~ t + arm"} | CASES[case]}
    sections = {"endpoints": endpoints} | SECTIONS.get(case, {}) | sections
    if data is None and "subjects" in (data := tables(case)):
        data["subjects"]["arm"] = (data["subjects"].id - 1) % 2
    return own_study(folder, data, **sections)


@pytest.mark.parametrize("case", CASES)
def test_the_fit_agrees_with_r(case, tmp_path):
    planned = plan(spec_of(tmp_path, case))
    fit = planned.fitted().fit
    expected = reference("limits.estimates").query("case == @case").set_index("parameter")
    jacobian = Candidate(planned.spec_file.spec, planned.cohort).log_jacobian
    gap = fit.log_likelihood + jacobian - expected.estimate["log_likelihood"]
    expected, free = expected.loc[np.array(fit.names)[~fit.is_held]], ~fit.is_held
    assert abs(gap) < 0.05
    np.testing.assert_allclose(
        (fit.estimates[free] - expected.estimate) / expected.se, 0, atol=0.03
    )
    np.testing.assert_allclose(fit.standard_errors[free], expected.se, rtol=0.02)


@pytest.mark.parametrize("case", ["intercept", "precise"])
def test_population_and_sequential_jumps_agree_with_a_dense_grid(case, tmp_path):
    visits, (lower, upper) = tables(case)["visits"], CASES[case]["limits"].values()
    study = plan(spec_of(tmp_path, case)).fitted()
    fit, z = study.fit, np.linspace(-7, 7, 1401)[:, None]
    intercept, t, arm, sigma, sd = fit.estimates
    given_b = stats.norm((intercept + t * visits.t + arm * visits.arm).to_numpy() + sd * z, sigma)
    y = visits.y.clip(lower, upper).to_numpy()
    low, high, cdf = y == lower, y == upper, given_b.cdf(y)
    logs = np.where(low, given_b.logcdf(y), np.where(high, given_b.logsf(y), given_b.logpdf(y)))
    logs = logs.reshape(len(z), -1, 5)
    past = (np.cumsum(logs, axis=2) - logs).reshape(cdf.shape)
    for target, log_weights in (("population", 0 * past), ("sequential", past)):
        sample = Sample(study, fit.data, fit.theta, 0)
        jump = residuals(sample, target, (0,), np.random.default_rng(0))[0].jump
        expected = np.average(cdf, axis=0, weights=stats.norm.pdf(z) * np.exp(log_weights))
        np.testing.assert_allclose(jump.lower, np.where(low, 0, expected), atol=2e-3)
        np.testing.assert_allclose(jump.upper, np.where(high, 1, expected), atol=2e-3)


@pytest.mark.parametrize("case", ["spread", "precise", "gamma"])
def test_residuals_are_uniform_under_the_right_model(case, tmp_path):
    """One row of each simulated subject, so that they are independent."""
    study = plan(spec_of(tmp_path, case, seeds={"master": 1, "randomizations": 2})).fitted()
    fit, rng = study.fit, np.random.default_rng(0)
    courses = fit.model.courses(fit.theta, fit.data, fit.rule, Scheme.HELD, 25, rng)
    data = courses.measured(fit.data, rng)
    y, limits = data.measurements[0].y, CASES[case]["limits"]
    assert (y.min(), y.max()) == (limits["lower"], limits["upper"])
    sample, own = (Sample(study, each, fit.theta, 0) for each in (data, fit.data))
    for target in ("population", "conditional", "sequential"):
        found = residuals(sample, target, (0,), rng)[0].values
        assert stats.kstest(found[0, 3::5], "norm").pvalue > 0.01
        assert np.array_equal(found[0] != found[1], np.isin(y, [*limits.values()])) or (
            target == "conditional"
        )
    (inner,) = simulated_residuals(own, residuals(own, "population", (0,), rng), rng)
    assert stats.kstest(inner[0].values[:, 3::5].ravel(), "norm").pvalue > 0.01


def test_an_arm_that_is_wholly_censored_gets_no_interval(tmp_path):
    visits = trial("gaussian", "identity", n=20, truth=NORMAL)
    visits.loc[visits.arm == 1, "y"] = 0
    fit = plan(spec_of(tmp_path, "gaussian", {"visits": visits})).fitted().fit
    assert np.isnan(fit.standard_errors[fit.names.index("y.arm")])


@pytest.mark.long
def test_a_whole_run(tmp_path):
    data = tables("hazard")
    subjects, visits = data["subjects"].head(40), data["visits"].query("1 < id <= 40")
    subjects = subjects.assign(arm=(subjects.id - 1) % 2)
    visits = visits.drop(columns="arm").assign(y=visits.y.where(visits.y > 1.5, "< 1,5"))
    chosen = visits.query("t == 1.5 and y == '< 1,5'").id.iloc[0]
    visits.query("id == @chosen and t <= 1").assign(arm=(chosen - 1) % 2).to_csv(
        tmp_path / "new.csv", index=False
    )
    risk, few = {"landmarks": [1], "window": 1, "parameters": "estimates"}, {"replicates": 2}
    mean = {"kind": "mean", "endpoint": "y", "treatment": "arm", "reference": 0, "times": [2]}
    spec = spec_of(
        tmp_path,
        "hazard",
        {"subjects": subjects, "visits": visits},
        endpoints={"y": CASES["hazard"] | {"formula": "y ~ t + arm", "limits": {"upper": 2.6}}},
        seeds={"master": 1, "randomizations": 2},
        automatic_checks=few,
        residuals={target: {"target": target} | few for target in ("population", "conditional")},
        sequential={"past": {"orderings": [["y"]]} | few},
        discrepancies={"floor": {"statistic": "mean(y <= 1.5)"} | few},
        deletions={"whole": {"kind": "full", "refit": 1}},
        posterior={"chains": 2, "draws": 10},
        estimands={"late": mean},
        tipping_points={"leavers": {"estimand": "late", "level": 1}},
        alternatives={
            "flat": {"endpoints": {"y": {"formula": "I(5 - y) ~ t"}}},
            "lower": {"endpoints": {"y": {"limits": {"upper": 2.4}}}},
        },
        predictions={
            "own": risk | {"subjects": [str(chosen)]},
            "new": risk | {"data": {"file": "new.csv", "id": "id", "time": "t"}},
        },
    )
    run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html")
    results = run.results
    assert results.complete
    assert not any(check.failed_replicates for check in results.checks)
    record = results.data.endpoints[0].limits
    above = (data["visits"].query("1 < id <= 40").y >= 2.6).sum()
    assert (record.censored_below, record.censored_above) == ((visits.y == "< 1,5").sum(), above)
    own, new = (
        pd.read_csv(run.folder / f"tables/predictions.{n}.csv").risk for n in ("own", "new")
    )
    assert new.item() == pytest.approx(own.item(), abs=0.005)
    # The mean is that of the uncensored value.
    b = {each.parameter: each.estimate for each in results.fit.estimates}
    assert results.estimands[0].rows[0].estimate == pytest.approx(b["y.Intercept"] + 2 * b["y.t"])
    assert [model.aic is None for model in results.alternatives] == [False, False, True]
    report = (run.folder / "report.html").read_text()
    assert "Values censored at a limit" in report
    assert "The mean is that of the uncensored value" in report
    stored = stored_plan(RunFolder(run.folder)).cohort
    np.testing.assert_array_equal(
        stored.dataset.measurements[0].y, plan(spec).cohort.dataset.measurements[0].y
    )


@pytest.mark.parametrize("subjects", [60, 600])
def test_an_arm_wholly_below_the_limit_has_no_finite_effect(tmp_path, subjects):
    rng, who = np.random.default_rng(0), np.repeat(np.arange(subjects), 3)
    visits = pd.DataFrame({"id": who, "t": np.tile([0, 4, 24], subjects), "arm": who % 2})
    visits["y"] = rng.normal(8, 1, len(who)) - 9 * visits.arm * (visits.t == 24)
    model = {"family": "gaussian", "formula": "y ~ C(t) * arm", "limits": {"lower": 4}}
    late = {"kind": "mean", "treatment": "arm", "reference": 0, "times": [4, 24]}
    spec = own_study(tmp_path, {"visits": visits}, endpoints={"y": model}, estimands={"e": late})
    fit = jmreport.fit(spec)
    assert [(b.kind, b.parameter) for b in fit.boundaries] == [("infinite", "y.C(t)[24]:arm")]
    assert fit.estimands.query("quantity == 'difference'").p_value.isna().tolist() == [False, True]


def test_a_value_that_was_rounded_to_a_limit_keeps_it_in_simulations(tmp_path):
    values = np.random.default_rng(0).lognormal(size=300)
    cells = np.where(values < 0.5, "<0.5", values.round(1).astype(str))
    model = {"family": "gaussian", "formula": "log(y) ~ 1", "limits": {}}
    tables = {"visits": {"id": np.arange(300) // 3, "t": np.arange(300) % 3, "y": cells}}
    study = plan(own_study(tmp_path, tables, endpoints={"y": model})).fitted()
    (rows,) = study.fit.data.measurements
    family = study.fit.model.structure.endpoints[0].family_of(study.fit.data, rows)
    assert np.count_nonzero(family.sides(rows.y)) == np.sum(cells == "<0.5") < np.sum(values < 0.55)
    drawn = family.sample(np.full(300, -9.0), np.zeros(1), np.random.default_rng(0))
    assert np.exp(drawn) == pytest.approx(0.5, rel=1e-6)
