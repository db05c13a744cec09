from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from jmreport.model.parameters.jacobian import jacobian
from jmreport.model.quadrature.rules import Rule
from jmreport.model.quadrature.sobol import sobol_grid
from jmreport.model.quadrature.spherical import axes_grid, spherical_grid
from tests.arrays import small_study


@pytest.mark.parametrize("size", [5, 9, 16])
def test_the_rule_has_the_moments_of_a_chi_square(size):
    grid = sobol_grid(size, 2048)
    square = np.sum(grid.points**2, axis=0)
    weights = np.exp(grid.log_weights - 0.5 * (square + size * np.log(2 * np.pi)))
    found = [weights @ square**power for power in range(4)]
    np.testing.assert_allclose(found, np.cumprod([1, size, size + 2, size + 4]), rtol=1e-4)


@pytest.mark.parametrize("count", [289, 1152, 3456])
@pytest.mark.parametrize("size", [7, 16])
def test_spheres_have_all_normal_moments_to_degree_five(size, count):
    grid = spherical_grid(size, count)
    weights = np.exp(grid.log_weights) * stats.norm.pdf(grid.points).prod(axis=0)
    for way in np.random.default_rng(0).normal(size=(5, size)):
        x = way @ grid.points / np.linalg.norm(way)
        np.testing.assert_allclose(
            [weights @ x**k for k in range(6)], [1, 0, 1, 0, 3, 0], atol=1e-9
        )


@pytest.mark.parametrize("size", [7, 16])
def test_two_nodes_an_axis_have_the_covariance_and_the_fourth_moment_of_the_radius(size):
    z = (grid := axes_grid(size)).points
    weights = np.exp(grid.log_weights) * stats.norm.pdf(z).prod(axis=0)
    found = [weights @ np.sum(z**2, axis=0) ** k for k in range(3)]
    np.testing.assert_allclose(found, np.cumprod([1, size, size + 2]))
    np.testing.assert_allclose(z * weights @ z.T, np.eye(size), atol=1e-12)


@pytest.mark.parametrize(
    ("method", "families", "random"),
    [
        ("sobol", ["gaussian", "bernoulli", "poisson"], [2, 1, 2]),
        ("spherical", ["gaussian", "poisson", "gaussian"], [2, 2, 1]),
    ],
)
def test_scattered_points_agree_with_a_fine_product_rule(monkeypatch, method, families, random):
    def evaluated(rungs, values=None):
        model, data = small_study(families, random=random, n=20)
        theta = model.start(data)[0] + np.random.default_rng(0).uniform(-0.1, 0.1)
        theta = theta if values is None else model.internal(values)
        rule = Rule(rungs, theta)
        found = model.likelihood(data, rule).evaluate(theta, 2, np.ones(20))
        scores = found.scores @ np.linalg.inv(jacobian(model.reported, theta))
        return model.describe(rule)[0], model.reported(theta), found.log_likelihoods, scores

    name, values, log_likelihoods, scores = evaluated((4, 1))
    monkeypatch.setattr("jmreport.model.parameters.covariance.FEW_EFFECTS", 5)
    other, _, expected, expected_scores = evaluated((3, 3, 3, 1, 1, 1), values)
    assert (name, other) == (method, "gauss_hermite")
    np.testing.assert_allclose(log_likelihoods, expected, atol=2e-3)
    np.testing.assert_allclose(scores, expected_scores, atol=0.02)


def test_twelve_normal_effects_are_exact_even_where_their_covariance_is_singular():
    model, data = small_study(["gaussian"] * 6, random=[2] * 6, causes=0, n=10)
    theta, rule = model.start(data)
    theta += np.random.default_rng(0).uniform(-0.2, 0.2, len(theta))
    theta[model.structure.covariance.diagonal_places[[-3, -1]]] = np.log(1e-3)
    np.testing.assert_allclose(model.internal(model.reported(theta)), theta, atol=1e-6)
    likelihood = model.likelihood(data, rule)
    here, way = likelihood.evaluate(theta, 2), np.random.default_rng(1).normal(size=len(theta))
    up, down = (likelihood.evaluate(theta + h * way, 1) for h in (1e-4, -1e-4))
    slope = (up.log_likelihoods - down.log_likelihoods) / 2e-4
    np.testing.assert_allclose(here.scores @ way, slope, atol=1e-3)
    np.testing.assert_allclose(here.information @ way, (down.scores - up.scores) / 2e-4, atol=1e-3)


@pytest.mark.parametrize("weights", [None, np.arange(12.0)])
def test_following_the_posterior_changes_no_derivative(weights):
    model, data = small_study(["gaussian", "poisson"], random=[2, 1], n=12)
    theta = model.start(data)[0]
    theta += np.random.default_rng(0).uniform(-0.2, 0.2, len(theta))
    plain = model.likelihood(data, Rule((4, 3, 3, 0), theta))
    grid = replace(plain.quadrature.grid, cycles=(), scattered=True)
    following = replace(plain, quadrature=replace(plain.quadrature, grid=grid))
    found, expected = (each.evaluate(theta, 2, weights) for each in (following, plain))
    np.testing.assert_allclose(found.scores, expected.scores, atol=2e-3)
    np.testing.assert_allclose(found.information, expected.information, rtol=2e-3, atol=0.02)


def test_a_lifted_subject_gets_the_finer_rule_in_any_data_set():
    model, data = small_study(["bernoulli"] * 3, random=[2, 2, 1], n=12)
    theta, some = model.start(data)[0], np.array([1, 3, 4, 9])

    def scores(rule, data):
        return model.likelihood(data, rule).evaluate(theta, 1).scores

    coarse, fine = (scores(Rule((rung, 0), theta), data)[some] for rung in (0, 1))
    found = scores(Rule((0, 0), theta, lifts=np.array([[1], [0], [0], [1]])), data.take(some))
    np.testing.assert_allclose(found, [coarse[0], fine[1], *coarse[2:]], atol=5e-4)
    assert np.abs(fine[1] - coarse[1]).max() > 1e-3
