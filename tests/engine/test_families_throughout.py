"""Each family beside an event and in a copula, through simulation, checks and predictions."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jmreport.audit.departures import parse_departure
from jmreport.engine import plan
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.protocol import Scheme
from tests.engine.test_families import USUAL, endpoint
from tests.studies import analysed, own_study
from tests.textbook import TRUTH, law, trial

FAMILIES = sorted(set(TRUTH) - {"bernoulli", "ordinal"})
SURVIVAL = {
    "time": "end",
    "status": "died",
    "censored": [0],
    "events": {"death": {"status": [1], "association": {"y": ["value"]}}},
}


def with_deaths(family, n=40):
    """Subject 1 has no measurement."""
    end = np.random.default_rng(1).exponential(3, n).clip(0.05, 2.2)
    visits = trial(family, USUAL[family], n=n, sd=0.8)
    subjects = pd.DataFrame({"id": np.arange(n) + 1, "end": end, "died": (end < 2.2).astype(int)})
    visits = visits[(visits.t <= end[visits.id - 1]) & (visits.id > 1)].drop(columns=["arm", "o"])
    return {"subjects": subjects, "visits": visits}


def joint_study(folder, family, tables, **sections):
    endpoints = {"y": endpoint(family, link=USUAL[family], formula="y ~ t")}
    return own_study(folder, tables, endpoints=endpoints, survival=SURVIVAL, **sections)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_new_patient_gets_the_risk_of_a_subject_with_the_same_history(family, tmp_path):
    """The other checks run alongside, and must lose no replicate."""
    tables = with_deaths(family)
    chosen = int(tables["subjects"].query("end > 1.2").id.iloc[-1])
    tables["visits"].query("id == @chosen and t <= 1").to_csv(tmp_path / "new.csv", index=False)
    risk = {"landmarks": [1], "window": 1, "parameters": "estimates"}
    few = {"replicates": 3}
    spec = joint_study(
        tmp_path,
        family,
        tables,
        seeds={"master": 1, "randomizations": 2},
        residuals={target: {"target": target} | few for target in ("population", "conditional")},
        sequential={"past": {"orderings": [["y"]]} | few},
        discrepancies={"top": {"statistic": "mean(y)", "target": "conditional"} | few},
        deletions={"whole": {"kind": "full", "refit": 1}},
        predictions={
            "own": risk | {"subjects": [str(chosen)]},
            "new": risk | {"data": {"file": "new.csv", "id": "id", "time": "t"}},
        },
    )
    analysis = analysed(spec)
    own, new = (analysis.tables[f"predictions.{name}"].risk.item() for name in ("own", "new"))
    assert new == pytest.approx(own, abs=0.005)
    outcomes = [(check.failure, check.failed_replicates) for check in analysis.results.checks]
    assert outcomes == [(None, {})] * 4
    assert analysis.results.cases


@pytest.mark.parametrize("changing", [False, True])
def test_simulated_visits_past_follow_up_have_trials(changing, tmp_path):
    tables = with_deaths("binomial")
    visits = tables["visits"]
    visits["n"] = 20 + (10 * visits.t if changing else visits.id % 3)
    study = plan(joint_study(tmp_path, "binomial", tables)).fitted()
    fit, rng = study.fit, np.random.default_rng(0)
    courses = fit.model.courses(fit.theta, fit.data, fit.rule, Scheme.SIMULATED, 20, rng)
    bent = replace(courses, alter=partial(parse_departure("trend", study.cohort).plant, fit))
    data = study.observation.observe(bent, rng)
    rows = data.measurements[0]
    subjects = data.subjects[rows.unit]
    trials = study.cohort.endpoints[0].trials(subjects, rows.time)
    assert (rows.time > fit.data.follow_up.time[subjects]).sum() > 100
    assert (rows.y <= trials).all()
    expected = 20 + (10 * rows.time if changing else (subjects + 1) % 3)
    known = changing | (subjects > 0)
    np.testing.assert_array_equal(trials[known], expected[known])


@pytest.mark.parametrize("family", FAMILIES)
def test_the_copula_likelihood_and_its_derivatives(family, tmp_path):
    """Beside a normal z, the other endpoint's normal score is normal given z."""
    rows = trial(family, USUAL[family], n=20, sd=0).assign(id=range(100))
    rows["z"] = stats.zscore(rows.y.rank()) + np.random.default_rng(1).normal(size=100)
    endpoints = {
        "y": endpoint(family, link=USUAL[family], formula="y ~ 1", random=None),
        "z": {"family": "gaussian", "formula": "z ~ 1"},
    }
    spec = own_study(tmp_path, {"subjects": rows}, endpoints=endpoints, dependence="copula")
    fit = plan(spec).fitted().fit
    intercept, *own, mean, sigma, r = fit.estimates
    margin = law(family, USUAL[family], intercept, fit.theta[1 : 1 + len(own)], rows.n)
    score = stats.norm(r * (rows.z - mean) / sigma, np.sqrt(1 - r * r))
    low, high = (stats.norm.ppf(margin.cdf(y)) for y in (rows.y - 1, rows.y))
    if hasattr(margin, "logpmf"):
        given_z = np.log(score.cdf(high) - score.cdf(low))
    else:
        given_z = score.logpdf(high) - stats.norm.logpdf(high) + margin.logpdf(rows.y)
    likelihood, weights = fit.model.likelihood(fit.data, fit.rule), np.ones(100)
    here = likelihood.evaluate(fit.theta, 2, weights)
    expected = given_z + stats.norm.logpdf(rows.z, mean, sigma)
    np.testing.assert_allclose(here.log_likelihoods, expected, atol=1e-6)
    for k, step in enumerate(1e-5 * np.eye(len(fit.theta))):
        up, down = (likelihood.evaluate(fit.theta + s, 1, weights) for s in (step, -step))
        slopes = (up.log_likelihoods - down.log_likelihoods) / 2e-5
        np.testing.assert_allclose(here.scores[:, k], slopes, atol=1e-5)
        bends = weights @ (down.scores - up.scores) / 2e-5
        np.testing.assert_allclose(here.information[k], bends, atol=1e-3)
    z = np.full(100, np.median(rows.y))
    below = fit.model.predictives(fit.theta, fit.data, fit.rule, [ConditioningSet(0, (), (1,))])[
        0
    ].tails(z)[0]
    np.testing.assert_allclose(below, score.cdf(stats.norm.ppf(margin.cdf(z))), atol=1e-6)
