"""The working estimator, and how runs use it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from jmreport import replay, run
from jmreport.checks.sample import Sample
from jmreport.engine import plan
from jmreport.inference import refit, working
from jmreport.inference.fitting import fit
from jmreport.inference.optimize import NotConverged
from jmreport.model.protocol import Scheme
from tests.arrays import small_study
from tests.studies import STUDIES, analysed, own_study

SUBJECTS, VISITS = 60, 3


def flat_study(folder, likeness=-0.3, **sections):
    """A random intercept. With a negative `likeness`, its estimated variance is zero."""
    y = np.random.default_rng(3).normal(size=(SUBJECTS, VISITS))
    y += likeness * y.mean(axis=1, keepdims=True)
    who, t = np.indices(y.shape).reshape(2, -1)
    visits = {"id": who, "t": t, "y": y.ravel(), "arm": who % 2}
    endpoints = {"y": {"family": "gaussian", "formula": "y ~ arm", "random": "~ 1"}}
    return y, own_study(folder, {"visits": visits}, endpoints=endpoints, **sections)


def test_the_maximum_is_that_of_the_penalized_one_way_likelihood(tmp_path, monkeypatch):
    monkeypatch.setattr(working, "LOOSE", 1e-10)
    y, spec = flat_study(tmp_path, refits="working")
    study, means = plan(spec).fitted(), y.mean(axis=1)
    within = np.sum((y - means[:, None]) ** 2)
    between = VISITS * sum(np.var(means[k::2]) * SUBJECTS / 2 for k in (0, 1))

    def loss(logs):
        error, total = np.exp(2 * logs[0]), np.exp(2 * logs) @ [1, VISITS]
        deviance = SUBJECTS * ((VISITS - 1) * np.log(error) + np.log(total))
        return (deviance + within / error + between / total) / 2 - logs[1]

    found = study.fit.model.reported(study.working_estimates(0))
    assert [each.kind for each in study.fit.boundaries] == ["zero_variance"]
    expected = np.exp(minimize(loss, [0, -1]).x)
    np.testing.assert_allclose([found["y.sigma"], found["sd(y.Intercept)"]], expected, rtol=1e-3)


def test_the_observed_data_stop_as_far_from_their_maximum_as_replicates_do(tmp_path, monkeypatch):
    study = plan(flat_study(tmp_path, 1.0, refits="working")[1]).fitted()
    rng, estimator = np.random.default_rng(0), study.working
    replicates = [study.simulated(study.fit.theta, Scheme.SIMULATED, rng) for _ in range(20)]
    rough = [estimator.estimates(data) for data in replicates]
    observed = [study.working_estimates(2 * k) for k in range(20)]
    monkeypatch.setattr(working, "LOOSE", 1e-8)

    def left(thetas, data_sets):
        gaps = np.array(thetas) - [estimator.estimates(data) for data in data_sets]
        return np.median(np.vecdot(gaps @ estimator.information, gaps)) ** 0.5

    theirs, own = left(rough, replicates), left(observed, [study.fit.data])
    assert 0 < theirs < 0.2
    assert theirs / 3 < own < 3 * theirs


def test_a_shortcut_is_taken_only_where_it_barely_moves_the_estimates(monkeypatch):
    model, data = small_study(["gaussian"] * 4, random=[2, 2, 2, 1], n=100)
    found = fit(model, data)
    quick = working.WorkingEstimator.of(found, [])
    monkeypatch.setattr(working, "RULE_ERROR", 0)
    plain = working.WorkingEstimator.of(found, [])
    assert (quick.rule.shortcut, plain.rule.shortcut) == ("axes", None)
    other = data.take(np.random.default_rng(0).integers(len(data), size=len(data)))
    gap = quick.estimates(other) - plain.estimates(other)
    assert 0 < gap @ plain.information @ gap < 0.1 * len(gap)


def test_a_run_says_which_estimates_each_part_is_at(tmp_path):
    contrast = {"kind": "mean", "endpoint": "y", "treatment": "arm", "reference": 0, "times": [1]}
    sections = {
        "residuals": {
            "again": {"target": "sequential", "replicates": 20},
            "held": {"target": "sequential", "reference": "fixed", "replicates": 2},
        },
        "estimands": {"level": contrast},
    }
    exact = analysed(flat_study(tmp_path / "exact", **sections)[1])
    spec = flat_study(tmp_path / "working", refits="working", **sections)[1]
    rough = run(spec, tmp_path / "run", jobs=1, formats=["html"])
    assert [check.working_estimator for check in rough.results.checks] == [True, False]
    assert not any(check.working_estimator for check in exact.results.checks)
    assert rough.results.fit == exact.results.fit
    assert rough.results.checks[1] == exact.results.checks[1]
    pd.testing.assert_frame_equal(*(r.tables["residuals.again"] for r in (rough, exact)))
    spreads = [
        next(s.observed for s in r.results.checks[0].statistics if s.label.kind == "dispersion")
        for r in (rough, exact)
    ]
    assert spreads[0] != pytest.approx(spreads[1], abs=1e-6)
    assert exact.results.replicated_estimates
    assert not rough.results.replicated_estimates
    page = (tmp_path / "run" / "report.html").read_text()
    assert "by the working estimator, as the observed data are" in page
    assert "whose bias and coverage are not those of the reported estimates" in page
    assert replay(tmp_path / "run", "residuals.again", 7)


def test_only_hard_models_leave_exact_refits():
    study = plan(STUDIES / "pbc/bilirubin.yaml").fitted()
    assert Sample.observed(study, ["refit"])["refit"].theta is study.fit.theta
    assert not plan(STUDIES / "cgd/study.yaml").fitted().refits_roughly
    fine = replace(study.fit.rule, rungs=(6, 6, 0))  # 28 × 28 nodes
    dear = replace(study, fit=replace(study.fit, rule=fine))
    assert dear.refits_roughly
    assert not replace(dear, refits="exact").refits_roughly


def test_an_exact_refit_whose_association_runs_off_tries_no_finer_rule(monkeypatch):
    found = plan(STUDIES / "pbc/bilirubin.yaml").fitted().fit
    far = found.theta.copy()
    far[found.model.structure.association_places] += 10

    def stops(*arguments):
        raise NotConverged("no step raises the likelihood", far)

    monkeypatch.setattr(refit, "quasi_newton", stops)
    with pytest.raises(NotConverged, match=r"death\.value\(bilirubin\).* off without end"):
        refit.refitted(found, found.data)
