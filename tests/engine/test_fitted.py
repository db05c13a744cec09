"""`jmreport.fit`, against closed forms and against a run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr

import jmreport
from jmreport.results import Results
from tests.audit.folders import edit_json, forge_manifest
from tests.report.examples import text_of
from tests.studies import own_study

N, TIMES = 80, np.arange(4.0)
SMALL = Path(__file__).parents[1] / "audit/study"


def trial():
    rng = np.random.default_rng(3)
    x, b, slope = rng.normal(size=(3, N))
    who, t = np.repeat(np.arange(N), 4), np.tile(TIMES, N)
    grades = np.array(["low", "mid", "top"])
    visits = pd.DataFrame({"id": who + 1, "t": t}).assign(
        y=5 + x[who] + 2 * b[who] + (0.3 + 0.7 * slope[who]) * t + rng.normal(size=4 * N),
        seen=rng.poisson(np.exp(0.5 + 0.1 * t + 0.6 * b[who])),
        grade=grades[np.digitize(b[who] + 0.2 * t + rng.normal(size=4 * N), [-0.5, 1])],
    )
    subjects = pd.DataFrame({"id": np.arange(N) + 1, "x": x}).assign(
        years=3 + 4 * rng.weibull(1.5, N) * np.exp(-0.3 * x - 0.3 * b),
        dead=rng.binomial(1, 0.8, N),
        sex=rng.choice(["f", "m"], N),
        shape=rng.choice(["flat", "round"], N),
        u=b + rng.normal(size=N),
        ill=1 * (b + x + rng.normal(size=N) > 0),
    )
    return {"subjects": subjects, "visits": visits}


TRIAL = trial()
X = TRIAL["subjects"]["x"].to_numpy()
LINEAR = {"y": {"family": "gaussian", "formula": "y ~ t + x", "random": "~ t"}}


def survival(formula="~ x", **event):
    death = {"status": [1], "formula": formula} | event
    return {"time": "years", "status": "dead", "censored": [0], "events": {"death": death}}


def subjects_study(folder, **sections):
    return own_study(folder, {"subjects": TRIAL["subjects"]}, **sections)


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    return jmreport.fit(own_study(tmp_path_factory.mktemp("linear"), TRIAL, endpoints=LINEAR))


@pytest.fixture(scope="module")
def weibull(tmp_path_factory):
    return jmreport.fit(subjects_study(tmp_path_factory.mktemp("weibull"), survival=survival()))


def linear_parts(values):
    """At the reported parameters: X, Z, D, V and the residuals."""
    beta, (sigma, *sds, r) = values[:3], values[3:]
    d, z = np.outer(sds, sds) * [[1, r], [r, 1]], np.column_stack([np.ones(4), TIMES])
    x = np.array([np.column_stack([z, np.full(4, own)]) for own in X])
    residuals = TRIAL["visits"]["y"].to_numpy().reshape(N, 4) - x @ beta
    return x, z, d, z @ d @ z.T + sigma**2 * np.eye(4), residuals


def linear_log_likelihood(values):
    *_, v, residuals = linear_parts(values)
    squares = np.sum(residuals @ np.linalg.inv(v) * residuals)
    return -(N * np.linalg.slogdet(2 * np.pi * v)[1] + squares) / 2


def test_a_linear_mixed_model_has_its_closed_form_effects_means_and_criteria(linear):
    values = linear.estimates["estimate"].to_numpy()
    x, z, d, v, residuals = linear_parts(values)
    blups = residuals @ np.linalg.solve(v, z @ d)
    assert list(linear.random_effects) == ["y.Intercept", "y.t"]
    assert_allclose(linear.random_effects, blups, atol=1e-8)
    assert_allclose(linear.predict()["mean"], (x @ values[:3] + blups @ z.T).ravel(), atol=1e-8)
    assert_allclose(linear.predict()["observed"], TRIAL["visits"]["y"])
    assert_allclose(linear.predict(level="population")["mean"], (x @ values[:3]).ravel())
    later = linear.predict(9.5, subjects=12)["mean"].item()
    assert later == pytest.approx(values[:3] @ [1, 9.5, X[11]] + blups[11] @ [1, 9.5])
    deviance = -2 * linear_log_likelihood(values)
    assert (linear.aic, linear.bic) == pytest.approx((deviance + 14, deviance + 7 * np.log(N)))


def test_the_covariance_is_the_inverse_curvature_and_holds_that_of_gls(linear):
    values, f = linear.estimates["estimate"].to_numpy(), linear_log_likelihood
    steps = 1e-4 * np.eye(7)
    curvature = [
        [
            f(values + a - b) + f(values - a + b) - f(values + a + b) - f(values - a - b)
            for a in steps
        ]
        for b in steps
    ]
    expected, se = np.linalg.inv(np.array(curvature) / 4e-8), linear.estimates["se"].to_numpy()
    assert_allclose(linear.covariance / np.outer(se, se), expected / np.outer(se, se), atol=1e-3)
    x, *_, v, _ = linear_parts(values)
    gls = np.einsum("nti,tu,nuj->ij", x, np.linalg.inv(v), x)
    # The information is that of the point before the last Newton step, hence the same 1e-3.
    assert_allclose(np.linalg.inv(linear.covariance)[:3, :3], gls, rtol=1e-3)


def test_population_means_have_their_closed_forms_and_are_those_of_simulations(tmp_path):
    ordinal = {"family": "ordinal", "link": "probit", "levels": ["low", "mid", "top"]}
    endpoints = {
        "seen": {"family": "poisson", "formula": "seen ~ t", "random": "~ 1"},
        "grade": ordinal | {"formula": "grade ~ t", "random": "~ 1"},
    }
    model = jmreport.fit(own_study(tmp_path, TRIAL, endpoints=endpoints, dependence="independent"))
    e = model.estimates["estimate"]
    means = model.predict(2, level="population", subjects="1")
    count = np.exp(e["seen.Intercept"] + 2 * e["seen.t"] + e["sd(seen.Intercept)"] ** 2 / 2)
    cuts = e[["grade.threshold1", "grade.threshold2"]] - 2 * e["grade.t"]
    chances = np.diff([0, *ndtr(cuts / np.hypot(1, e["sd(grade.Intercept)"])), 1])
    assert list(means["level"]) == ["", "low", "mid", "top"]
    assert_allclose(means["mean"], [count, *chances], rtol=1e-9)

    drawn = model.simulate(100, seed=1).measurements.query("time == 2")
    counts, grades = (drawn[drawn["endpoint"] == name] for name in endpoints)
    assert abs(counts["value"].mean() - count) < 4 * counts["value"].sem()
    shares = grades["level"].value_counts(normalize=True)[["low", "mid", "top"]]
    assert_allclose(shares, chances, atol=4 * 0.5 / np.sqrt(100 * N))

    # At the maximum the intercept's score is zero, and it is the sum of y − E[μ | y].
    own = model.predict().groupby("endpoint")[["mean", "observed"]].sum()
    assert_allclose(own["mean"], own["observed"], rtol=1e-3)


def test_a_binomial_mean_counts_each_rows_own_trials(tmp_path):
    visits = TRIAL["visits"].assign(n=lambda v: 20 + v["t"] + v["id"] % 3)
    binomial = {"family": "binomial", "link": "probit", "trials": "n", "random": "~ 1"}
    endpoints = {"seen": binomial | {"formula": "seen ~ 1"}}
    model = jmreport.fit(own_study(tmp_path, {"visits": visits}, endpoints=endpoints))
    level, sd = model.estimates["estimate"]
    expected = visits["n"] * ndtr(level / np.hypot(1, sd))
    assert_allclose(model.predict(level="population")["mean"], expected)


def test_a_simulation_repeats_by_its_seed_and_replicate(linear):
    first, longer = linear.simulate(seed=5), linear.simulate(2, seed=5).measurements
    pd.testing.assert_frame_equal(first.measurements, longer.query("replicate == 1"))
    assert first.follow_up is None
    assert not first.measurements.equals(linear.simulate(seed=6).measurements)
    assert longer["value"].is_unique


def test_visits_that_rest_on_values_are_held_or_simulated_as_asked_whatever_the_checks(tmp_path):
    visits = TRIAL["visits"]
    high = (visits["y"] > 6).groupby(visits["id"]).shift(fill_value=False)
    visits = visits[~high.groupby(visits["id"]).cummax()]
    drawn = []
    for reference in ("fixed", "none"):
        (tmp_path / reference).mkdir()
        settings = {"endpoints": LINEAR, "automatic_checks": {"reference": reference}}
        model = jmreport.fit(
            own_study(tmp_path / reference, TRIAL | {"visits": visits}, **settings)
        )
        held = model.simulate(follow_up="held").measurements
        assert list(held["subject"].astype(int)) == list(visits["id"])
        assert list(held["time"]) == list(visits["t"])
        drawn.append(model.simulate().measurements)
    pd.testing.assert_frame_equal(*drawn)
    went_on = drawn[0].duplicated("subject", keep="last")
    assert went_on[drawn[0]["value"] > 7].mean() < 0.1


def test_an_id_may_come_from_a_row_of_numbers(linear):
    assert list(linear.predict(1, subjects=np.array([2.0, 7.0]))["subject"]) == ["2", "7"]


def test_a_frame_must_say_which_file_it_stands_in_for(tmp_path):
    with pytest.raises(jmreport.InputError, match="dict of DataFrames by file"):
        jmreport.fit(own_study(tmp_path, TRIAL, endpoints=LINEAR), TRIAL["visits"])


def test_survival_alone_follows_the_weibull_formula(weibull):
    level, effect, shape = weibull.estimates["estimate"]
    risks = weibull.risks(4, 2)
    x = X[TRIAL["subjects"]["years"] > 4]
    expected = -np.expm1(-np.exp(level + effect * x) * (6**shape - 4**shape))
    assert_allclose(risks["risk"], expected, rtol=1e-6)
    drawn = weibull.simulate(50, seed=1)
    assert (drawn.measurements, weibull.random_effects.shape) == (None, (N, 0))
    # Nobody is censored before time 3.
    early = np.mean(-np.expm1(-np.exp(level + effect * X) * 3**shape))
    assert abs(np.mean(drawn.follow_up["time"] < 3) - early) < 4 * np.sqrt(early / (50 * N))


def test_a_copula_predicts_and_simulates_its_margins(tmp_path):
    endpoints = {
        "u": {"family": "gaussian", "formula": "u ~ x"},
        "ill": {"family": "bernoulli", "link": "probit", "formula": "ill ~ x"},
    }
    model = jmreport.fit(subjects_study(tmp_path, endpoints=endpoints, dependence="copula"))
    e = model.estimates["estimate"]
    margins = [e["u.Intercept"] + e["u.x"] * X, ndtr(e["ill.Intercept"] + e["ill.x"] * X)]
    assert_allclose(model.predict()["mean"], np.ravel(margins))
    assert model.estimates.loc["cor(u,ill)", "role"] == "correlation"
    drawn = model.simulate(50).measurements.query("endpoint == 'ill'")["value"]
    assert abs(drawn.mean() - margins[1].mean()) < 4 * drawn.sem()


def test_imported_estimates_have_only_the_variances_that_were_given(linear, tmp_path):
    spec = own_study(tmp_path, TRIAL, endpoints=LINEAR, estimates={"file": "given.csv"})
    linear.estimates[["estimate", "se"]].to_csv(tmp_path / "given.csv")
    model = jmreport.fit(spec)
    assert_allclose(model.covariance, np.where(np.eye(7), linear.covariance, np.nan))
    assert_allclose(model.predict()["mean"], linear.predict()["mean"])
    assert "imported estimates" in repr(model)


def test_a_joint_model_agrees_with_its_run_and_writes_nothing(tmp_path):
    study = shutil.copytree(SMALL, tmp_path / "study")
    model = jmreport.fit(study / "study.yaml")
    assert len(list(tmp_path.rglob("*"))) == 4
    run = jmreport.run(study / "study.yaml", tmp_path / "run", jobs=1, formats="none")
    stored = pd.read_csv(run.folder / "tables/covariance.csv", index_col="parameter")
    pd.testing.assert_frame_equal(stored, model.covariance)
    assert_allclose(np.diag(stored), run.tables["estimates"]["se"] ** 2)
    risks = model.risks(1, 2, patients="clinic")
    assert_allclose(risks["risk"], run.tables["predictions.clinic"]["risk"])
    means = model.predict([0, 3], patients="clinic")
    assert list(means["subject"].unique()) == list(risks["subject"])
    assert set(means["response"]) == set(model.simulate().measurements["response"]) == {"log(bili)"}
    held = model.simulate(follow_up="held").follow_up
    assert_allclose(held["time"], run.results.follow_up.time)


def test_a_new_patient_with_no_outcome_is_event_free_up_to_the_last_visit(tmp_path):
    sources = {
        "subjects": {"file": "new.csv", "id": "id"},
        "visits": {"file": "seen.csv", "id": "id", "time": "t"},
    }
    section = {"landmarks": [1], "window": 1, "parameters": "estimates", "data": sources}
    tables = TRIAL | {"subjects": TRIAL["subjects"].copy()}
    tables["subjects"].loc[0, ["years", "dead"]] = 3, 0
    linked = survival(association={"y": ["value"]})
    spec = own_study(
        tmp_path, tables, endpoints=LINEAR, survival=linked, predictions={"a": section}
    )
    twin = {"new.csv": TRIAL["subjects"][["id", "x"]][:1], "seen.csv": TRIAL["visits"][:4]}
    model = jmreport.fit(spec, data=twin)
    assert_allclose(model.predict(5, patients="a")["mean"], model.predict(5, subjects=1)["mean"])


def test_past_follow_up_a_covariate_is_the_subjects_own_and_no_donors(tmp_path):
    visits = pd.DataFrame({"id": np.repeat(np.arange(N) + 1, 8), "t": np.tile(np.arange(8), N)})
    rng = np.random.default_rng(1)
    visits = visits.assign(dose=rng.normal(size=8 * N), y=rng.normal(size=8 * N))
    visits = visits[visits["t"] <= np.repeat(TRIAL["subjects"]["years"].to_numpy(), 8)]
    endpoints = {"y": {"family": "gaussian", "formula": "y ~ dose"}}
    spec = own_study(tmp_path, TRIAL | {"visits": visits}, endpoints=endpoints, survival=survival())
    model = jmreport.fit(spec)
    e, last = model.estimates["estimate"], visits.groupby("id")["dose"].last()
    assert_allclose(model.predict(7.5)["mean"], e["y.Intercept"] + e["y.dose"] * last)


def test_a_time_that_a_factor_lacks_is_refused(tmp_path):
    endpoints = {"y": {"family": "gaussian", "formula": "y ~ C(t)"}}
    model = jmreport.fit(own_study(tmp_path, TRIAL, endpoints=endpoints))
    at_two = TRIAL["visits"].query("t == 2")["y"].mean()
    assert_allclose(model.predict(2)["mean"], at_two, rtol=1e-6)
    with pytest.raises(jmreport.InputError, match=r"no value at the time 2\.5"):
        model.predict([2, 2.5])


@pytest.mark.parametrize(
    ("model", "call", "cause"),
    [
        ("linear", lambda m: m.risks(1, 1), "no survival part"),
        ("linear", lambda m: m.predict(subjects=["1", "nobody"]), "no 'nobody'"),
        ("linear", lambda m: m.predict(subjects=[]), "empty"),
        ("linear", lambda m: m.predict([1, np.nan]), "finite numbers"),
        ("linear", lambda m: m.predict(pd.DataFrame({"t": [1], "x": [50]})), "A table"),
        ("linear", lambda m: m.predict(subjects=2.5), "no '2.5'"),
        ("linear", lambda m: m.predict("subject"), "finite numbers"),
        ("linear", lambda m: m.predict(level="marginal"), "'population'"),
        ("linear", lambda m: m.predict(patients="clinic"), "no 'clinic'"),
        ("linear", lambda m: m.simulate(0), "at least 1"),
        ("linear", lambda m: m.simulate(seed=1.5), "whole number"),
        ("weibull", lambda m: m.predict(), "no endpoint"),
        ("weibull", lambda m: m.risks(1, 0), "above 0"),
        ("weibull", lambda m: m.risks(99, 1), "Not at risk at 99"),
        ("weibull", lambda m: m.risks(6, 1, subjects=range(1, N)), "Not at risk at 6"),
    ],
)
def test_what_has_no_meaning_is_refused(request, model, call, cause):
    with pytest.raises(jmreport.InputError, match=cause):
        call(request.getfixturevalue(model))


def test_a_fit_that_fails_raises_and_its_run_has_no_covariances(tmp_path):
    spec = own_study(tmp_path, TRIAL, endpoints=LINEAR, estimates={"file": "given.csv"})
    names = ["y.Intercept", "y.t", "y.x", "y.sigma", "sd(y.Intercept)", "sd(y.t)"]
    given = {"parameter": [*names, "cor(y.Intercept,y.t)"], "estimate": [1e200, 0, 0, 1, 1, 1, 0]}
    pd.DataFrame(given).to_csv(tmp_path / "given.csv", index=False)
    with np.errstate(all="ignore"):
        with pytest.raises(jmreport.RunFailed, match="cannot be integrated"):
            jmreport.fit(spec)
        run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="none")
    assert run.tables["covariance"].set_index("parameter").isna().all(axis=None)


def test_a_parameter_on_a_boundary_has_no_covariances(tmp_path):
    visits = TRIAL["visits"].assign(y=lambda v: v["y"] - v.groupby("id")["y"].transform("mean"))
    endpoints = {"y": {"family": "gaussian", "formula": "y ~ t", "random": "~ 1"}}
    model = jmreport.fit(own_study(tmp_path, {"visits": visits}, endpoints=endpoints))
    assert [b.parameter for b in model.boundaries] == ["sd(y.Intercept)"]
    lost = np.array([False, False, False, True])
    assert (model.covariance.isna() == (lost | lost[:, None])).all(axis=None)
    assert "On a boundary: sd(y.Intercept)" in model._repr_html_()


def test_a_factor_called_shape_is_a_coefficient_in_a_new_run_and_a_stored_one(tmp_path):
    linked = survival("~ shape", strata=["sex"], association={"y": ["value", "value:x"]})
    spec = own_study(tmp_path, TRIAL, endpoints=LINEAR, survival=linked)
    run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html")
    text = text_of(run.reports["html"].read_text("utf-8"))
    assert "η(t) = γ0s + γ1 shape[round] + α1 my(t) + α2 my(t) × x" in text
    assert "death.shape[round] γ1" in text
    assert "death.shape[sex=f] κs" in text
    stored = json.loads((run.folder / "results.json").read_text())
    for estimate in stored["fit"]["estimates"]:
        for field in ("part", "role", "term", "stratum", "association"):
            del estimate[field]
    assert Results.model_validate_json(json.dumps(stored)) == run.results


def test_the_knots_are_stored_and_reported(tmp_path):
    endpoints = {"y": {"family": "gaussian", "formula": "y ~ ns(t, 2)"}}
    hazard = survival("~ ns(x, 2)", baseline={"kind": "piecewise", "knots": [5]})
    spec = own_study(tmp_path, TRIAL, endpoints=endpoints, survival=hazard)
    knots = jmreport.fit(spec).knots
    assert list(knots["part"] + " " + knots["term"]) == [
        *("y ns(t, 2)", "death ns(x, 2)", "death baseline")
    ]
    assert_allclose(list(knots["inner"]), [[1.5], [np.median(X)], [5]])
    ends = [[0, 3], [X.min(), X.max()], [0, TRIAL["subjects"]["years"].max()]]
    assert_allclose(list(knots["boundary"]), ends)
    run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html")
    assert [dict(each) for each in run.results.data.knots] == knots.to_dict("records")
    text = text_of(run.reports["html"].read_text("utf-8"))
    assert "ns(t, 2) has an inner knot at 1.5, and boundary knots at 0 and 3." in text
    assert "cut at 5. The ends are at 0 and " in text


def test_a_run_of_the_release_is_not_faulted_for_what_it_did_not_store(tmp_path):
    spec = subjects_study(tmp_path, survival=survival("~ ns(x, 2)"))
    old = jmreport.run(spec, tmp_path / "run", jobs=1, formats="none").folder
    (old / "tables/covariance.csv").unlink()
    edit_json(old / "manifest.json", lambda m: m["files"].pop("tables/covariance.csv"))
    edit_json(old / "provenance.json", lambda p: p.update(source_sha256="0" * 64))
    forge_manifest(old)
    assert list(jmreport.verify(old, rerun=True, jobs=1).rerun.differing) == [
        "tables/covariance.csv"
    ]
    edit_json(old / "results.json", lambda r: r["data"].pop("knots"))
    forge_manifest(old)
    assert jmreport.verify(old, rerun=True, jobs=1, tolerance=0)
