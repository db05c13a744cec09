import numpy as np
import pytest
from scipy import special, stats

from jmreport.model.families import FAMILIES

OWN = {"gaussian": [-0.3], "ordinal": [-1.0, 0.2, 1.5], "negative_binomial": [0.7]}
CASES = [(name, link) for name, family in FAMILIES.items() for link in family.links]
pytestmark = pytest.mark.parametrize(("name", "link"), CASES)


def family_of(name, link):
    return FAMILIES[name](link, 4 * FAMILIES[name].takes_levels), np.array(OWN.get(name, []))


def draws(family, own, size=200):
    rng = np.random.default_rng(0)
    eta = rng.normal(0.3, 1.2, size)
    return family.sample(rng.permutation(eta), own, rng), eta


def textbook_cdf(name, link, y, eta, own):
    inverse_link = {"logit": special.expit, "probit": stats.norm.cdf}.get(link)
    if name == "gaussian":
        return stats.norm.cdf(y, eta, np.exp(own[0]))
    if name == "bernoulli":
        return stats.bernoulli.cdf(y, inverse_link(eta))
    if name == "ordinal":
        return inverse_link(np.append(own, np.inf)[y.astype(int)] - eta)
    if name == "poisson":
        return stats.poisson.cdf(y, np.exp(eta))
    size = np.exp(own[0])
    return stats.nbinom.cdf(y, size, size / (size + np.exp(eta)))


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


def test_the_cdf_is_the_textbook_one_and_the_density_is_its_step(name, link):
    family, own = family_of(name, link)
    y, eta = draws(family, own)
    cdf = family.cdf(y, eta, own)
    np.testing.assert_allclose(cdf, textbook_cdf(name, link, y, eta, own), atol=1e-12)
    np.testing.assert_allclose(cdf + family.upper_tail(y, eta, own), 1, atol=1e-12)
    step = 1 if family.discrete else 1e-7
    density = np.exp(family.density(y, eta, own, 0).log)
    np.testing.assert_allclose(density, (cdf - family.cdf(y - step, eta, own)) / step, atol=1e-6)


@pytest.mark.parametrize("route", ["sample", "quantile"])
def test_the_sampler_agrees_with_the_cdf(name, link, route):
    family, own = family_of(name, link)
    rng = np.random.default_rng(1)
    eta = rng.normal(0.5, 1.5, 40_000)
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


def test_the_upper_tail_keeps_its_digits(name, link):
    family, own = family_of(name, link)
    eta = np.array([-12.0 if link == "probit" or name == "gaussian" else -60.0])
    y = np.zeros(1)
    assert 0 < family.upper_tail(y, eta, own)[0] < 1e-20
    assert np.isfinite(family.density(y + 1, eta, own, 2).log[0])
