"""The families from a spec to a fit, its residuals and its refusals."""

import numpy as np
import pytest
from scipy import stats

from jmreport.checks.quantile_residuals import residuals, sequential_residuals
from jmreport.checks.sample import Sample
from jmreport.engine import plan
from jmreport.errors import InputError
from jmreport.inference.refit import refitted
from jmreport.model.protocol import Boundary, Scheme
from tests.reference.families import CASES
from tests.studies import own_study, reference
from tests.textbook import TRUTH, law, trial

USUAL = dict(reversed(CASES))


def endpoint(family, **keys):
    trials = {"trials": "n"} if family == "binomial" else {}
    levels = {"levels": [0, 1, 2]} if family == "ordinal" else {}
    model = {"family": family, "formula": "y ~ t + arm + offset(o)", "random": "~ 1"}
    return {key: value for key, value in (model | trials | levels | keys).items() if value}


def planned(folder, visits, family, **keys):
    return plan(own_study(folder, {"visits": visits}, endpoints={"y": endpoint(family, **keys)}))


@pytest.mark.parametrize("mixed", [0, 1])
@pytest.mark.parametrize(("family", "link"), CASES)
def test_the_fit_agrees_with_r(family, link, mixed, tmp_path):
    fit = (
        planned(tmp_path, trial(family, link), family, link=link, random="~ 1" * mixed).fitted().fit
    )
    expected = reference("families.estimates").set_index("parameter")
    expected = expected.query("family == @family and link == @link and mixed == @mixed")
    assert {*fit.names, "log_likelihood"} == set(expected.index)
    assert fit.log_likelihood == pytest.approx(expected.estimate["log_likelihood"], abs=0.02)
    expected = expected.loc[fit.names]
    np.testing.assert_allclose((fit.estimates - expected.estimate) / expected.se, 0, atol=0.02)
    np.testing.assert_allclose(fit.standard_errors, expected.se, rtol=0.01)
    values = dict(zip(fit.names, fit.estimates, strict=True))
    np.testing.assert_allclose(fit.model.internal(values), fit.theta, atol=1e-9)


@pytest.mark.parametrize("sd", [0.5, 1.5])
@pytest.mark.parametrize("family", sorted(set(TRUTH) - {"bernoulli", "ordinal"}))
def test_population_and_sequential_residuals_agree_with_a_dense_grid(family, sd, tmp_path):
    link = USUAL[family]
    visits = trial(family, link, n=20, sd=min(sd, 1) if family == "beta" else sd)
    study = planned(tmp_path, visits, family, link=link).fitted()
    fit, rng = study.fit, np.random.default_rng(0)
    intercept, t, arm, *_, spread = fit.estimates
    z = np.linspace(-7, 7, 1401)[:, None]
    eta = (intercept + t * visits.t + arm * visits.arm + visits.o).to_numpy() + spread * z
    given_b, y = law(family, link, eta, fit.theta[3:-1], visits.n.to_numpy()), visits.y.to_numpy()
    discrete = hasattr(given_b, "logpmf")
    logs = (given_b.logpmf(y) if discrete else given_b.logpdf(y)).reshape(len(z), -1, 5)
    past = (np.cumsum(logs, axis=2) - logs).reshape(eta.shape)
    sample, cdf = Sample(study, fit.data, fit.theta, 0), given_b.cdf(y)
    for found, log_weights in (
        (residuals(sample, "population", (0,), rng), 0 * past),
        (next(sequential_residuals(sample, [(0,)], rng)), past),
    ):
        expected = np.average(cdf, axis=0, weights=stats.norm.pdf(z) * np.exp(log_weights))
        np.testing.assert_allclose(found[0].jump.upper, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("family", "source", "truth", "seed", "parameters"),
    [
        ("student_t", ("gaussian", "identity"), (2, [-0.7]), 1, ["df"]),
        ("zero_inflated_poisson", ("poisson", "log"), (3, []), 0, ["zero_logit"]),
        ("zero_inflated_negative_binomial", ("poisson", "log"), (1, []), 0, ["size", "zero_logit"]),
    ],
)
def test_a_needless_parameter_ends_on_a_named_boundary_at_the_simpler_fit(
    family, source, truth, seed, parameters, tmp_path
):
    visits, rng = trial(*source, seed=seed, truth=truth), np.random.default_rng(0)
    fit, simpler = (planned(tmp_path / f, visits, f).fitted().fit for f in (family, source[0]))
    assert fit.failure is None
    assert fit.boundaries == tuple(Boundary("infinite", f"y.{name}") for name in parameters)
    assert fit.log_likelihood == pytest.approx(simpler.log_likelihood, abs=0.01)
    np.testing.assert_allclose(fit.standard_errors[:3], simpler.standard_errors[:3], rtol=0.01)
    for _ in range(8):
        courses = fit.model.courses(fit.theta, fit.data, fit.rule, Scheme.HELD, 1, rng)
        again = refitted(fit, courses.measured(fit.data, rng))
        assert set(again.boundaries) <= set(fit.boundaries)


def test_a_student_t_fit_follows_the_units_of_its_response_despite_a_wild_value(tmp_path):
    visits = trial("student_t", "identity")
    visits.loc[7, "y"] = 1e6
    scaled = visits.assign(y=1e4 * visits.y + 1e7, o=1e4 * visits.o)
    fit = planned(tmp_path / "plain", visits, "student_t").fitted().fit
    other = planned(tmp_path / "scaled", scaled, "student_t").fitted().fit
    units = np.where(np.array(fit.names) == "y.df", 1, 1e4)
    assert not fit.boundaries
    assert fit.estimates[0] == pytest.approx(TRUTH["student_t"][0], abs=0.2)
    np.testing.assert_allclose(other.estimates[1:], (units * fit.estimates)[1:], rtol=1e-6)
    np.testing.assert_allclose(other.standard_errors, units * fit.standard_errors, rtol=1e-6)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_one_trial_is_a_bernoulli_value(link, tmp_path):
    visits = trial("bernoulli", link)
    one = planned(tmp_path / "one", visits, "binomial", link=link, trials=1).fitted().fit
    binary = planned(tmp_path / "binary", visits, "bernoulli", link=link).fitted().fit
    np.testing.assert_allclose(one.estimates, binary.estimates, rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "cells", "message"),
    [
        ("binomial", {"y": 9, "n": 4}, "more successes than trials: 9 of 4"),
        ("binomial", {"n": np.nan}, "trials, n, is missing"),
        ("binomial", {"y": 0, "n": 0}, "n is 0, but trials are whole numbers"),
        ("binomial", {"n": 20.5}, "n is 20.5, but trials are whole numbers"),
        ("binomial", {"n": "many"}, "where a number belongs"),
        ("binomial", {"y": 0.25}, "not their share"),
        ("beta", {"y": 0}, "strictly between 0 and 1"),
        ("beta", {"y": 1}, "strictly between 0 and 1"),
        ("gamma", {"y": 0}, "takes numbers above 0"),
        ("zero_inflated_poisson", {"y": -1}, "whole numbers from 0"),
    ],
)
def test_an_impossible_value_is_refused_with_its_row(family, cells, message, tmp_path):
    visits = trial(family, USUAL[family], n=6).astype(object)
    visits.loc[7, list(cells)] = list(cells.values())
    with pytest.raises(InputError, match=message) as caught:
        planned(tmp_path, visits, family)
    assert [problem.rows for problem in caught.value.problems] == [(9,)]


@pytest.mark.parametrize(
    ("trials", "message"),
    [(None, "needs `trials`"), (2.5, "cannot be 2.5 trials"), ("tries", "no column")],
)
def test_bad_trials_in_the_spec_are_refused(trials, message, tmp_path):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, trial("binomial", "logit", n=6), "binomial", trials=trials)
