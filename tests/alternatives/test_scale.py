"""Log-likelihoods on one scale, and the pairs that have none."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from jmreport.alternatives.precision import refined_log_likelihood
from jmreport.engine import plan
from jmreport.engine.answer.alternatives import described
from jmreport.model.quadrature.rules import Rule
from tests.alternatives.trial import MARKER, SURVIVAL, compared, spec_in, tables

RESPONSES = {
    "log": "log(y)",
    "root": "sqrt(y)",
    "tenth": "I(y / 10)",
    "turned": "I(5 - y)",
    "shifted": "log(y + 1)",
    "change": "I(y - base)",
    "fall": "I(own_base - y)",
    "ratio": "I(y / base)",
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    changes = (f"  {n}: {{endpoints: {{y: {{formula: {r} ~ t}}}}}}\n" for n, r in RESPONSES.items())
    text = "endpoints: {y: {family: gaussian, formula: y ~ t}}\nalternatives:\n" + "".join(changes)
    return compared(tmp_path_factory.mktemp("scale"), text)


def least_squares(response):
    t = tables()["visits"].t
    mean = np.polyval(np.polyfit(t, response, 1), t)
    return mean, np.std(response - mean)


def test_log_y_has_the_lognormal_likelihood_of_y(models):
    y = tables()["visits"].y
    mean, sd = least_squares(np.log(y))
    expected = stats.lognorm.logpdf(y, sd, scale=np.exp(mean)).sum()
    found = models["log"]
    assert found.log_likelihood == pytest.approx(expected, abs=1e-4)
    assert found.aic == pytest.approx(6 - 2 * expected, abs=1e-3)
    assert found.bic == pytest.approx(3 * np.log(80) - 2 * expected, abs=1e-3)
    assert found.test.p_value is None


@pytest.mark.parametrize("name", ["tenth", "turned"])
def test_another_unit_has_the_same_aic(models, name):
    assert models[name].aic == pytest.approx(models["primary"].aic, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "g"),
    [
        ("root", lambda y, base: np.sqrt(y)),
        ("shifted", lambda y, base: np.log(y + 1)),
        ("change", lambda y, base: y - base),
        ("fall", lambda y, base: base - y),
        ("ratio", lambda y, base: y / base),
    ],
)
def test_a_density_is_the_slope_of_its_distribution_function(models, name, g):
    y, base = tables()["visits"].y, tables()["visits"].own_base
    law = stats.norm(*least_squares(g(y, base)))
    densities = np.abs(law.cdf(g(y + 1e-5, base)) - law.cdf(g(y - 1e-5, base))) / 2e-5
    assert models[name].log_likelihood == pytest.approx(np.log(densities).sum(), abs=1e-3)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("endpoints: {y: {family: bernoulli, formula: I(y > 8) ~ t}}", "no smooth, monotone"),
        ("endpoints: {y: {formula: abs(y - 8) ~ t}}", "no smooth, monotone"),
        ("endpoints: {y: {formula: 'I(if(y > 8, y - 3, y)) ~ t'}}", "no smooth, monotone"),
        ("endpoints: {y: {formula: I(y + z) ~ t}}", "no smooth, monotone"),
        ("endpoints: {y: {formula: twice ~ t}}", "other values of y"),
        ("endpoints: {n: {family: gaussian}}", "a density, and poisson a probability"),
        ("endpoints: {n: null}", "lacks the endpoint n"),
        ("endpoints: {z: {family: gaussian, formula: z ~ 1}}", "adds the endpoint z"),
        ("survival: null", "lacks the event death"),
        ("survival: {time: years * 12}", "another unit of time"),
        (
            "survival: {censored: [1], events: {death: {status: [0], after: exact}}}",
            "other subjects have",
        ),
        ("data: {subjects: {where: age > 50}}", "other subjects"),
        ("data: {visits: {where: t < 3}}", "other rows of y"),
        ("endpoints: {y: {family: gamma}, n: {family: negative_binomial}}", None),
    ],
)
def test_only_models_of_the_same_data_are_comparable(tmp_path, change, reason):
    both = MARKER.replace("}}", "}, n: {family: poisson, formula: count ~ t}}")
    planned = plan(spec_in(tmp_path, f"{both}{SURVIVAL}alternatives: {{other: {{{change}}}}}"))
    found = described("other", planned.alternatives["other"], planned).not_comparable
    assert found is None if reason is None else reason in found


def test_the_rule_is_refined_until_the_error_is_small_or_is_said_to_stay_large(tmp_path):
    text = "endpoints: {n: {family: bernoulli, formula: I(count > 4) ~ 1, random: ~ 1}}"
    fit = plan(spec_in(tmp_path, text)).fitted().fit
    intercept, sd = fit.estimates
    visits, b = tables()["visits"], np.linspace(-9, 9, 2001)
    chance = stats.logistic.cdf(intercept + sd * b)
    by_subject = (visits["count"] > 4).groupby(visits.id).agg(["sum", "size"]).to_numpy()
    exact = sum(
        np.log(np.trapezoid(chance**k * (1 - chance) ** (n - k) * stats.norm.pdf(b), b))
        for k, n in by_subject
    )
    coarse = replace(fit, rule=Rule((0,), fit.rule.anchor))
    at_first = fit.model.likelihood(fit.data, coarse.rule).evaluate(fit.theta, 0)
    assert abs(at_first.log_likelihoods.sum() - exact) > 0.05
    value, error = refined_log_likelihood(coarse)
    assert abs(value - exact) < error < 0.025
    value, error = refined_log_likelihood(coarse, tolerance=0)
    assert (value, error) == pytest.approx((exact, 0), abs=1e-6)
