"""A censored row's log chance and its derivatives, against SciPy's laws and against differences."""

import numpy as np
import pytest
from scipy import integrate

from jmreport.model.families import FAMILIES
from jmreport.model.families.base import RowFacts
from jmreport.model.families.extended.censored import Censored
from jmreport.model.families.extended.spread import Spread
from tests.textbook import law

CASES = [
    ("gaussian", "identity", [-0.5]),
    ("gaussian", "log", [-0.5]),
    ("student_t", "identity", [-0.5, 1.2]),
    ("gamma", "log", [1.3]),
    *(("beta", link, [2.5]) for link in ("logit", "probit", "cloglog")),
]
Y = np.array([0.2, 0.5, 0.8, 0.3, 0.6])
LIMITS = np.array([[0.2, 0.2, 0.2, 0.3, -np.inf], [0.8, 0.8, 0.8, np.inf, 0.6]])
SIDES = np.array([-1, 0, 1, -1, 1])[:, None]
W = np.array([[0.0], [1], [2], [-1], [0.5]])


def censored(name, link, spread=False):
    family = Censored(link, inner=FAMILIES[name](link))
    family = Spread.of(family, ("w",), W) if spread else family
    return family.at(RowFacts(Y, spread=W, limits=LIMITS)).take(np.s_[:, None])


@pytest.mark.parametrize("spread", [False, True])
@pytest.mark.parametrize(("name", "link", "own"), CASES)
def test_the_density_and_its_derivatives(name, link, own, spread):
    family, y = censored(name, link, spread), Y[:, None]
    eta, own = np.linspace(-2, 1.2, 7) + 0 * y, np.array(own + [0.2] * spread)
    here, expected = family.density(y, eta, own, 2), law(name, link, eta, family.in_rows(own))
    logs = np.choose(1 + SIDES, [expected.logcdf(y), expected.logpdf(y), expected.logsf(y)])
    np.testing.assert_allclose(here.log, logs, atol=1e-10)
    for j, step in enumerate(1e-4 * np.eye(1 + len(own))):
        up, down = (family.density(y, eta + s[0], own + s[1:], 1) for s in (step, -step))
        np.testing.assert_allclose(here.first[j], (up.log - down.log) / 2e-4, 1e-5, 1e-6)
        for i in range(j + 1):
            bend = (up.first[i] - down.first[i]) / 2e-4
            np.testing.assert_allclose(here.second[i, j], bend, 1e-4, 1e-5)
    _, slope, precision = family.in_predictor(y, eta, own)
    np.testing.assert_allclose(slope, here.first[0], atol=1e-12)
    assert (precision >= 0).all()


@pytest.mark.parametrize(
    ("name", "link", "own", "row", "etas"),
    [
        ("gaussian", "identity", [-0.5], 0, [20, 30, 400]),
        ("student_t", "identity", [-0.5, 9], 2, [-20, -30, -400]),
        ("gaussian", "log", [-0.5], 0, [3, 4, 6]),
        ("gamma", "log", [3], 0, [25, 35, 200]),
        ("gamma", "log", [3], 2, [-3, -4, -8, -10]),
        ("beta", "logit", [7], 0, [0, 1, 4]),
        ("beta", "probit", [7], 2, [0, -1, -3]),
    ],
)
def test_a_tail_that_underflows_keeps_its_log_and_its_slope(name, link, own, row, etas):
    family = censored(name, link).take([row])
    y, side, eta, own = Y[[row], None], SIDES[row, 0], np.array([etas], float), np.array(own, float)
    found = family.density(y, eta, own, 2)
    assert found.log.min() < -800
    for value, log in zip(etas, found.log[0], strict=True):
        density = law(name, link, value, own).logpdf
        length = 1e-9 / (density(Y[row]) - density(Y[row] + side * 1e-9))
        beyond = Y[row] + side * length * np.linspace(0, 40, 2001)
        area = integrate.simpson(np.exp(density(beyond) - density(Y[row])), dx=length / 50)
        assert log == pytest.approx(density(Y[row]) + np.log(area), abs=1e-5)
    up, down = (family.density(y, eta + step, own, 1) for step in (1e-4, -1e-4))
    np.testing.assert_allclose(found.first[0], (up.log - down.log) / 2e-4, rtol=1e-4)
    np.testing.assert_allclose(found.second[0, 0], (up.first[0] - down.first[0]) / 2e-4, 1e-3, 1e-4)


@pytest.mark.parametrize(("name", "link", "own"), CASES)
def test_the_farthest_nodes_give_finite_numbers(name, link, own):
    eta = np.array([-60.0, -30, -8, 8, 30, 60]) + 0 * Y[:, None]
    found = censored(name, link).density(Y[:, None], eta, np.array(own), 2)
    assert np.isfinite([found.log, *found.first, *found.second.values()])[:, SIDES[:, 0] != 0].all()


@pytest.mark.parametrize(("name", "link", "own"), CASES)
def test_draws_are_held_at_each_rows_own_limits(name, link, own):
    family, eta = censored(name, link, True), np.full((5, 4000), -0.3)
    own, rng = np.array([*own, 0.2]), np.random.default_rng(0)
    expected = law(name, link, eta[:, :1], family.in_rows(own))
    lower, upper = LIMITS[:, :, None]
    for y in (family.sample(eta, own, rng), family.quantile(rng.random(eta.shape), eta, own)):
        assert ((lower <= y) & (y <= upper)).all()
        shares = [np.mean(family.sides(y) == side, axis=1, keepdims=True) for side in (-1, 1)]
        np.testing.assert_allclose(shares, [expected.cdf(lower), expected.sf(upper)], atol=0.03)
    np.testing.assert_allclose(family.mean(eta[:, :1], own), expected.mean())
