import numpy as np
import pytest
from scipy import stats

from jmreport import InputError
from jmreport.engine import plan
from jmreport.inference.posterior import Prior
from jmreport.model.parameters.jacobian import jacobian
from tests.arrays import small_study
from tests.model.measurements.trials import CASES, VISITS, error_covariance, somewhere, spec_of
from tests.studies import variant

SET = {
    "y0.Intercept": ("normal", (1.0, 2.0)),
    "y0.t": ("normal", (0.0, 0.5)),
    "y0.sigma": ("lognormal", (-0.5, 0.7)),
    "y1.threshold1": ("normal", (-1.0, 1.0)),
    "y1.threshold2": ("normal", (1.0, 1.0)),
    "y1.t": ("normal", (0.2, 1.0)),
    "sd(y0.Intercept)": ("half_normal", (1.0,)),
    "sd(y0.t)": ("half_normal", (0.3,)),
    "sd(y1.Intercept)": ("half_normal", (2.0,)),
    "correlations": ("lkj", (3.0,)),
    "event0.Intercept": ("normal", (-2.0, 1.0)),
    "event0.arm": ("normal", (0.0, 1.0)),
    "event0.value(y0)": ("normal", (0.5, 1.0)),
    "event0.value(y1)": ("normal", (0.0, 0.4)),
    "event0.shape": ("lognormal", (0.0, 0.3)),
}


def textbook(values):
    total = 0.0
    for name, (distribution, arguments) in SET.items():
        if distribution == "lkj":
            a, b, c = (value for key, value in values.items() if key.startswith("cor("))
            total += (arguments[0] - 1) * np.log(1 - a * a - b * b - c * c + 2 * a * b * c)
        elif distribution == "lognormal":
            total += stats.lognorm.logpdf(values[name], arguments[1], scale=np.exp(arguments[0]))
        else:
            total += stats.norm.logpdf(values[name], *(0.0, *arguments)[-2:])
    return total


def test_a_set_prior_is_the_textbook_density_of_the_reported_parameters():
    model, data = small_study(["gaussian", "ordinal"], random=[2, 1])
    prior = Prior.default(model, data)
    for name, term in SET.items():
        prior = prior.with_term(name, *term)
    start = model.start(data)[0]
    thetas = start + 0.2 * np.random.default_rng(0).normal(size=(5, len(start)))
    expected = [
        textbook(model.reported(theta)) + np.linalg.slogdet(jacobian(model.reported, theta))[1]
        for theta in thetas
    ]
    assert np.ptp([prior(theta)[0] for theta in thetas] - np.array(expected)) < 1e-8
    steps = 1e-6 * np.eye(len(start))
    slopes = [(prior(thetas[0] + h)[0] - prior(thetas[0] - h)[0]) / 2e-6 for h in steps]
    np.testing.assert_allclose(prior(thetas[0])[1], slopes, atol=1e-5)


@pytest.mark.parametrize(
    ("priors", "words"),
    [
        ({"death.agee": "normal(0, 1)"}, "Did you mean 'death.age'"),
        ({"bilirubin.sigma": "normal(0, 1)"}, "Use lognormal"),
    ],
)
def test_a_prior_that_does_not_suit_the_model_is_refused(tmp_path, priors, words):
    with pytest.raises(InputError, match=words):
        plan(variant("pbc-bilirubin", tmp_path, posterior={"priors": priors}))


def _serial_prior(p):
    rate = -np.log(p["y.rho"])
    return stats.norm.logpdf(np.log(rate), 0.3, 0.7) - np.log(rate * p["y.rho"])


def _unstructured_prior(p):
    covariance = error_covariance(p, VISITS, 0)
    return 2 * (np.linalg.slogdet(covariance)[1] - np.log(np.diag(covariance)).sum())


@pytest.mark.parametrize(
    ("case", "special", "density"),
    [
        ("noisy", ("y.rho", "loglog_normal", (0.3, 0.7)), _serial_prior),
        ("unstructured", ("correlations", "lkj", (3.0,)), _unstructured_prior),
    ],
)
def test_priors_of_correlated_errors_are_their_textbook_densities(tmp_path, case, special, density):
    model, data, start, _ = somewhere(spec_of(tmp_path, CASES[case]))
    prior = Prior.default(model, data).with_term(*special)
    laws = {"normal": stats.norm(), "lognormal": stats.lognorm(1), "half_normal": stats.norm()}
    others = {n: t.distribution for n, t in prior.terms.items() if t.distribution in laws}
    for name, law in others.items():
        prior = prior.with_term(name, law, (0.0, 1.0)[law == "half_normal" :])
    gaps = []
    for theta in start + 0.2 * np.random.default_rng(0).normal(size=(4, len(start))):
        p = model.reported(theta)
        expected = density(p) + sum(laws[law].logpdf(p[name]) for name, law in others.items())
        expected += np.linalg.slogdet(jacobian(model.reported, theta))[1]
        gaps.append(prior(theta)[0] - expected)
    assert np.ptp(gaps) < 1e-8
    slopes = [(prior(start + h)[0] - prior(start - h)[0]) / 2e-6 for h in 1e-6 * np.eye(len(start))]
    np.testing.assert_allclose(prior(start)[1], slopes, atol=1e-5)
