"""`fixed`, against other models that are the same by an identity."""

from dataclasses import replace
from math import log

import numpy as np
import pandas as pd
import pytest

import jmreport
from jmreport.engine import plan, records
from jmreport.errors import InputError
from jmreport.inference.fit import objective_of
from jmreport.inference.refit import refitted
from jmreport.influence import definitions
from jmreport.model.parameters.constraint import Constraint
from tests.studies import analysed, own_study

N = 150


def trial(late=False):
    rng = np.random.default_rng(3)
    x, z, b = rng.normal(5, 2, N), rng.integers(2, size=N), rng.normal(size=(2, N))
    entry = rng.uniform(0, 1, N) * late
    death = entry + rng.exponential(np.exp(2 - 0.2 * x - 0.7 * b[0]))
    end = np.minimum(death, 4)
    who, t = np.repeat(np.arange(N), 4), np.tile(np.arange(4.0), N)
    y = 1 + 0.3 * x[who] + (0.5 + 0.4 * b[1, who]) * t + b[0, who] + rng.normal(0, 0.5, 4 * N)
    scores = rng.multivariate_normal(np.zeros(3), 0.5 + 0.5 * np.eye(3), N).T
    subjects = {"id": range(N), "x": x, "z": z, "entry": entry, "end": end, "dead": 1 * (death < 4)}
    subjects |= {"u": 0.2 * x + scores[0], "v": z + scores[1], "w": scores[2]}
    subjects["grade"] = np.digitize(0.3 * x + 1.6 * scores[2], [0, 1.5, 3])
    visits = pd.DataFrame({"id": who, "t": t, "y": y})[t < end[who]]
    return {"subjects": subjects, "visits": visits}


def joint(folder, y="y ~ t + x", random="~ 1", late=False, death=None, **sections):
    event = {"status": [1], "formula": "~ x + z", "baseline": "weibull"}
    event |= {"association": {"y": ["value"]}} | (death or {})
    survival = {"time": "end", "status": "dead", "censored": [0], "events": {"death": event}}
    endpoints = {"y": {"family": "gaussian", "formula": y, "random": random}}
    survival |= {"entry": "entry"} if late else {}
    return own_study(folder, trial(late), endpoints=endpoints, survival=survival, **sections)


def once(folder, *formulas, **sections):
    ordinal = {"family": "ordinal", "levels": [0, 1, 2, 3]}
    endpoints = {
        f.split()[0]: {"formula": f} | (ordinal if "grade" in f else {"family": "gaussian"})
        for f in formulas
    }
    return own_study(folder, {"subjects": trial()["subjects"]}, endpoints=endpoints, **sections)


def fitted(spec):
    fit = plan(spec).fitted().fit
    assert fit.failure is None
    assert_held(fit.model, fit.theta)
    return fit


def assert_held(model, theta):
    """By θ itself, since the model reports a held value whatever θ is."""
    found = replace(model, held=Constraint()).reported(theta)
    for name, value in model.held.values.items():
        assert found[name] == pytest.approx(value, rel=1e-9, abs=1e-9)


def assert_same(held, other):
    mine = [held.names.index(name) for name in other.names]
    errors = other.standard_errors
    assert held.free.shape[1] == len(other.names)
    assert held.log_likelihood == pytest.approx(other.log_likelihood, abs=0.01)
    assert (held.estimates[mine] - other.estimates) / errors == pytest.approx(0, abs=0.02)
    assert held.standard_errors[mine] == pytest.approx(errors, rel=0.01)
    assert held.robust_errors[mine] == pytest.approx(other.robust_errors, rel=0.02)


@pytest.mark.parametrize("late", [False, True])
def test_a_held_coefficient_is_an_offset(tmp_path, late):
    held = fitted(joint(tmp_path / "a", late=late, fixed={"y.x": 0.5, "death.x": -0.1}))
    death = {"formula": "~ z + offset(-0.1 * x)"}
    other = fitted(joint(tmp_path / "b", "y ~ t + offset(0.5 * x)", late=late, death=death))
    assert_same(held, other)


@pytest.mark.parametrize(
    ("fixed", "death"),
    [
        ({"death.value(y)": 0}, {"association": {}}),
        ({"death.shape": 1}, {"baseline": "exponential"}),
    ],
)
@pytest.mark.parametrize("late", [False, True])
def test_a_held_value_gives_the_simpler_hazard(tmp_path, fixed, death, late):
    held = fitted(joint(tmp_path / "a", late=late, fixed=fixed))
    assert_same(held, fitted(joint(tmp_path / "b", late=late, death=death)))


def test_a_held_coefficient_is_an_offset_in_a_copula_with_an_ordinal_endpoint(tmp_path):
    copula = {"dependence": "copula"}
    held = once(tmp_path / "a", "u ~ x", "grade ~ x + z", fixed={"grade.x": 0.1}, **copula)
    other = once(tmp_path / "b", "u ~ x", "grade ~ z + offset(0.1 * x)", **copula)
    assert_same(fitted(held), fitted(other))


def test_a_copula_with_no_correlation_is_independence(tmp_path):
    both = "u ~ x", "grade ~ x"
    held = once(tmp_path / "a", *both, dependence="copula", fixed={"cor(u,grade)": 0})
    assert_same(fitted(held), fitted(once(tmp_path / "b", *both, dependence="independent")))


def three(folder, **sections):
    return once(folder, "u ~ x", "v ~ z", "grade ~ x", dependence="copula", **sections)


def sloped(folder, **sections):
    return joint(folder, random="~ t", **sections)


@pytest.mark.parametrize(
    ("study", "names"),
    [
        (joint, ["death.value(y)", "y.sigma"]),
        (joint, ["sd(y.Intercept)", "death.Intercept", "death.shape"]),
        (sloped, ["sd(y.Intercept)", "sd(y.t)", "cor(y.Intercept,y.t)"]),
        (three, ["grade.threshold2", "cor(u,v)", "u.Intercept"]),
    ],
)
def test_holding_at_the_estimates_gives_the_conditional_covariance(tmp_path, study, names):
    whole = fitted(study(tmp_path / "a"))
    values = dict(zip(whole.names, whole.estimates.tolist(), strict=True))
    held = fitted(study(tmp_path / "b", fixed={name: values[name] for name in names}))
    assert (held.estimates - whole.estimates) / whole.standard_errors == pytest.approx(0, abs=0.02)
    v, h = records.covariance_table(whole).set_index("parameter"), names
    f = [name for name in whole.names if name not in names]
    given = v.loc[f, f] - v.loc[f, h].values @ np.linalg.solve(v.loc[h, h], v.loc[h, f])
    found = records.covariance_table(held).set_index("parameter")
    scale = np.sqrt(np.outer(np.diag(given), np.diag(given)))
    assert ((found.loc[f, f] - given) / scale).values == pytest.approx(0, abs=0.02)
    assert found.loc[h].isna().all(axis=None)


@pytest.mark.parametrize(("value", "late"), [(-1, False), (10, False), (-1, True), (2, True)])
def test_a_strong_association_far_from_the_estimate_converges(tmp_path, value, late):
    fit = fitted(joint(tmp_path, late=late, fixed={"death.value(y)": value}))
    assert not fit.boundaries
    scores = fit.model.likelihood(fit.data, fit.rule.finer).evaluate(fit.theta, 1).scores
    assert scores.sum(axis=0) @ fit.covariance_root == pytest.approx(0, abs=0.05)


def test_a_tiny_held_sd_is_no_boundary(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(40, 3))
    visits = {"id": np.repeat(range(40), 3), "t": np.tile(range(3), 40)}
    visits["y"] = (y - y.mean(axis=1, keepdims=True)).ravel()
    endpoints = {"y": {"family": "gaussian", "formula": "y ~ 1", "random": "~ 1"}}
    fixed = {"sd(y.Intercept)": 1e-4}
    fit = fitted(own_study(tmp_path, {"visits": visits}, endpoints=endpoints, fixed=fixed))
    assert not fit.boundaries
    assert fit.estimates[1] == pytest.approx(visits["y"].std(), rel=1e-3)


@pytest.mark.parametrize("fixed", [{1: 4}, {3: -5}, {1: -0.1, 3: 0.1}])
def test_free_thresholds_make_room_for_held_ones(tmp_path, fixed):
    fixed = {f"grade.threshold{k}": value for k, value in fixed.items()}
    fit = fitted(once(tmp_path, "grade ~ z", fixed=fixed))
    assert (np.diff(fit.estimates[:3]) > 0).all()


@pytest.mark.parametrize(
    ("absent", "shares"),
    [
        (0, lambda n: [0.25, 0.25 + 0.75 * n[1] / n.sum(), 1 - 0.75 * n[3] / n.sum()]),
        (1, lambda n: [0.25, 0.25, 1 - 0.75 * n[3] / n[2:].sum()]),
        (3, lambda n: [0.25, 0.25 + 0.75 * n[1] / n[1:].sum(), 1]),
    ],
)
def test_a_refit_without_a_level_keeps_a_held_threshold(tmp_path, absent, shares):
    fit = fitted(once(tmp_path, "grade ~ 1", fixed={"grade.threshold1": log(1 / 3)}))
    y = fit.data.measurements[0].y
    again = refitted(fit, fit.data.take(np.flatnonzero(y != absent)))
    counts = np.bincount(y[y != absent].astype(int), minlength=4)
    assert 1 / (1 + np.exp(-again.theta)) == pytest.approx(shares(counts), abs=1e-4)


def test_a_deletion_along_the_free_directions_is_least_squares_without_the_subject(tmp_path):
    fit, table = fitted(once(tmp_path, "u ~ x + z", fixed={"u.x": 1})), trial()["subjects"]
    with pytest.raises(ValueError, match="move a held parameter"):
        objective_of(fit.model, fit.data, fit.rule, np.eye(4))
    deletion = definitions.full(fit, np.arange(N), ())
    change = deletion.exact(np.array([0]), lambda work, tasks: work(tasks))[0][0]
    slope, intercept = np.polyfit(table["z"][1:], (table["u"] - table["x"])[1:], 1)
    assert deletion.names == ["u.Intercept", "u.z", "u.sigma"]
    assert (deletion.estimates + change)[:2] == pytest.approx([intercept, slope], abs=1e-4)


def test_the_posterior_with_a_held_slope_and_sigma_is_the_conjugate_one(tmp_path):
    posterior = {"chains": 2, "draws": 600, "priors": {"u.Intercept": "normal(0, 0.1)"}}
    spec = once(tmp_path, "u ~ x", fixed={"u.x": 0.1, "u.sigma": 2}, posterior=posterior)
    found, table = analysed(spec).results.posterior, trial()["subjects"]
    precision = N / 2**2 + 1 / 0.1**2
    mean = np.sum(table["u"] - 0.1 * table["x"]) / 2**2 / precision
    (only,) = found.parameters
    assert found.mixed
    assert [prior.parameter for prior in found.priors] == [only.parameter] == ["u.Intercept"]
    assert only.mean == pytest.approx(mean, abs=0.12 * precision**-0.5)
    assert only.sd == pytest.approx(precision**-0.5, rel=0.08)


@pytest.mark.long
def test_a_whole_run_keeps_and_marks_the_held_values(tmp_path, monkeypatch):
    from jmreport.model.likelihood.marginal import JointLikelihood

    fixed = {"death.value(y)": 0.5, "y.x": 0.25}
    spec = joint(
        tmp_path,
        fixed=fixed,
        repairs="none",
        residuals={"own": {"reference": "refit", "replicates": 20}},
        posterior={"chains": 1, "draws": 100},
        predictions={
            "risk": {"landmarks": [1], "window": 1, "parameters": "estimates", "folds": 2}
        },
    )
    seen, evaluate = [], JointLikelihood.evaluate

    def watched(self, theta, *rest):
        seen.append(theta)
        return evaluate(self, theta, *rest)

    monkeypatch.setattr(JointLikelihood, "evaluate", watched)
    run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html")
    assert run.results.complete
    assert len(seen) > 200
    assert_held(plan(spec).model(), np.array(seen))
    held = {e.parameter: e for e in run.results.fit.estimates if e.held}
    assert {name: e.estimate for name, e in held.items()} == fixed
    assert {(e.se, e.se_robust, e.lower, e.p_value) for e in held.values()} == {(None,) * 4}
    page = run.reports["html"].read_text("utf-8")
    assert page.count("<b>held</b>") == 2
    assert "Unavailable" not in page
    assert jmreport.verify(run.folder, rerun=True, jobs=1)


def test_the_information_criteria_count_the_free_parameters(tmp_path):
    held = jmreport.fit(once(tmp_path / "a", "u ~ x + z", fixed={"u.z": 0}))
    other = jmreport.fit(once(tmp_path / "b", "u ~ x"))
    assert (held.aic, held.bic) == pytest.approx((other.aic, other.bic))
    assert "Held at 0: u.z" in repr(held)


@pytest.mark.parametrize(
    ("study", "fixed", "words"),
    [
        (joint, {"death.value(Y)": 1}, r"line \d+: .*\n  Did you mean 'death.value\(y\)'"),
        (joint, {"y.sigma": 0}, "y.sigma must be above 0"),
        (joint, {"y.sigma": 1e-300}, "No model has"),
        (joint, {"y.x": float("inf")}, "Expected a number"),
        (joint, {"death.shape": -1}, "death.shape must be above 0"),
        (joint, {"sd(y.Intercept)": 0}, "drop it from `random`"),
        (joint, {"death.Intercept": -2}, "Hold the shape too"),
        (sloped, {"sd(y.t)": 1}, "Hold them all"),
        (sloped, {"cor(y.Intercept,y.t)": 0}, "Hold them all"),
        (three, {"cor(u,v)": 1}, "strictly between"),
        (three, {"cor(v,grade)": 0}, "List one of its two endpoints first"),
        (three, {"cor(u,v)": 0.9, "cor(u,grade)": 0.9, "cor(v,grade)": -0.9}, "positive definite"),
        (three, {"grade.threshold3": 1, "grade.threshold1": 1}, "must be above grade.threshold1"),
    ],
)
def test_what_cannot_be_held_is_refused_before_any_fit(tmp_path, study, fixed, words):
    with pytest.raises(InputError, match=words):
        plan(study(tmp_path, fixed=fixed))


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"fixed": {"u.Intercept": 0, "u.sigma": 1}}, "nothing to fit"),
        ({"estimates": {"file": "given.csv"}}, "nothing is fitted or held"),
        ({"posterior": {"priors": {"u.sigma": "lognormal(0, 1)"}}}, "takes no prior"),
        ({"posterior": {"file": "draws.csv"}}, "holds u.sigma at 1, but"),
    ],
)
def test_what_conflicts_with_held_values_is_refused(tmp_path, sections, words):
    (tmp_path / "given.csv").write_text("parameter,estimate\nu.Intercept,0\nu.sigma,1\n")
    (tmp_path / "draws.csv").write_text("u.Intercept,u.sigma\n0,1\n0.1,1.1\n")
    with pytest.raises(InputError, match=words):
        plan(once(tmp_path, "u ~ 1", **{"fixed": {"u.sigma": 1}} | sections))


def test_imported_draws_may_leave_out_a_held_parameter(tmp_path):
    (tmp_path / "draws.csv").write_text("u.Intercept\n0\n0.1\n")
    spec = once(tmp_path, "u ~ 1", fixed={"u.sigma": 2}, posterior={"file": "draws.csv"})
    draws = plan(spec).posterior
    assert_held(draws.model, draws.thetas)
    assert draws.reported.ravel() == pytest.approx([0, 0.1])


def test_a_conditional_deletion_needs_a_free_hazard_parameter(tmp_path):
    terms = "Intercept", "x", "z", "value(y)", "shape"
    fixed, deletions = {f"death.{t}": 0.5 for t in terms}, {"own": {"kind": "conditional"}}
    with pytest.raises(InputError, match="remove the deletion own"):
        plan(joint(tmp_path, fixed=fixed, deletions=deletions))
