import numpy as np
import pytest
from scipy import stats

from jmreport.model.families import FAMILIES
from tests.textbook import law

OWN = {
    "gaussian": [-0.3],
    "student_t": [-0.3, 1.2],
    "gamma": [1.1],
    "beta": [3.5],
    "ordinal": [-1.0, 0.2, 1.5],
    "negative_binomial": [0.7],
    "zero_inflated_poisson": [-1.0],
    "zero_inflated_negative_binomial": [0.7, -1.0],
}
CASES = [(name, link) for name, family in FAMILIES.items() for link in family.links]
every_case = pytest.mark.parametrize(("name", "link"), CASES)


def family_of(name, link, size=200):
    kind = FAMILIES[name]
    trials = 1.0 + np.arange(size) % 12 if kind.takes_trials else None
    return kind(link, 4 * kind.takes_levels, trials), np.array(OWN.get(name, []))


def predictors(family, rng, size):
    """Further out, most beta values under cloglog would round to 1."""
    return rng.normal(0.3, 1.4, size).clip(max=1 if family.name == "beta" else None)


def draws(family, own):
    rng = np.random.default_rng(0)
    eta = predictors(family, rng, 200)
    return family.sample(rng.permutation(eta), own, rng), eta


@every_case
def test_derivatives_agree_with_finite_differences(name, link):
    family, own = family_of(name, link)
    y, eta = draws(family, own)
    here = family.density(y, eta, own, 2)
    for k, step in enumerate(1e-6 * np.eye(1 + len(own))):
        up, down = (family.density(y, eta + s[0], own + s[1:], 1) for s in (step, -step))
        np.testing.assert_allclose(here.first[k], (up.log - down.log) / 2e-6, atol=1e-6, rtol=1e-6)
        for i in range(k + 1):
            bend = (up.first[i] - down.first[i]) / 2e-6
            np.testing.assert_allclose(here.second.get((i, k), 0), bend, atol=1e-6, rtol=1e-6)


@every_case
def test_the_cdf_is_the_textbook_one_and_so_is_the_density(name, link):
    family, own = family_of(name, link)
    y, eta = draws(family, own)
    cdf, textbook = family.cdf(y, eta, own), law(name, link, eta, own, family.trials)
    np.testing.assert_allclose(cdf, textbook.cdf(y), atol=1e-12)
    np.testing.assert_allclose(cdf + family.upper_tail(y, eta, own), 1, atol=1e-12)
    log = textbook.logpmf(y) if family.discrete else textbook.logpdf(y)
    # The textbook forms lose their digits where a probability nears 1.
    usual = log > -15
    np.testing.assert_allclose(family.density(y, eta, own, 0).log[usual], log[usual], atol=1e-7)
    np.testing.assert_allclose(family.mean(eta, own), textbook.mean(), atol=1e-12)


@every_case
@pytest.mark.parametrize("route", ["sample", "quantile"])
def test_the_sampler_agrees_with_the_cdf(name, link, route):
    family, own = family_of(name, link, 20_000)
    rng = np.random.default_rng(1)
    eta = predictors(family, rng, 20_000)
    if route == "sample":
        y = family.sample(eta, own, rng)
    else:
        y = family.quantile(rng.random(len(eta)), eta, own)
    upper = family.cdf(y, eta, own)
    lower = family.cdf(y - 1, eta, own) if family.discrete else upper
    uniforms = rng.uniform(lower, upper)
    assert not family.outside_support(y).any()
    for half in (eta < 0.5, eta >= 0.5):
        assert stats.kstest(uniforms[half], "uniform").pvalue > 0.001


@every_case
def test_the_upper_tail_keeps_its_digits(name, link):
    family, own = family_of(name, link, 1)
    far = {"gaussian": -12.0, "student_t": -1e8, "gamma": -4.0}
    far["ordinal"] = {"logit": -60.0, "probit": -12.0, "cloglog": -6.0}.get(link)
    eta = np.array([far.get(name, -12.0 if link == "probit" else -60.0)])
    y = np.full(1, 0.0 if family.discrete else 0.5)
    if (name, link) == ("gaussian", "log"):
        # Its mean stays above 0, so only a large value is far from it.
        y += 12
    assert 0 < family.upper_tail(y, eta, own)[0] < 1e-20
    assert np.isfinite(family.density(y + family.discrete, eta, own, 2).log[0])


@every_case
def test_the_mode_search_gets_finite_slopes_and_no_negative_precision(name, link):
    family, own = family_of(name, link)
    y, eta = draws(family, own)[0], np.linspace(-25, 25, 200)
    density = family.density(y, eta, own, 2)
    assert np.isfinite([density.log, *density.first, *density.second.values()]).all()
    assert (family.in_predictor(y, eta, own)[2] >= 0).all()


@pytest.mark.parametrize("log_size", [8.0, 16.0, 24.0])
def test_slopes_keep_their_digits_on_the_way_to_an_infinite_size_or_df(log_size):
    """Each log density is its limit plus c / size, with c from the series expansion."""
    y, eta = np.arange(6.0), np.full(6, 0.4)
    z = y - eta
    expansions = (
        ("negative_binomial", "log", [log_size], ((y - np.exp(eta)) ** 2 - y) / 2),
        ("student_t", "identity", [0.0, log_size], (z**4 - 2 * z**2 - 1) / 4),
    )
    for name, link, own, c in expansions:
        density, last = FAMILIES[name](link).density(y, eta, np.array(own), 2), len(own)
        np.testing.assert_allclose(density.first[last] * np.exp(log_size), -c, rtol=0.02)
        np.testing.assert_allclose(density.second[last, last] * np.exp(log_size), c, rtol=0.03)
