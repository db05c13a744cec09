import numpy as np
import pytest

from jmreport.model.rules import Rule
from jmreport.model.sobol import sobol_grid
from tests.arrays import small_study


@pytest.mark.parametrize("size", [5, 9, 16])
def test_the_rule_has_the_moments_of_a_chi_square(size):
    grid = sobol_grid(size, 2048)
    square = np.sum(grid.points**2, axis=0)
    weights = np.exp(grid.log_weights - 0.5 * (square + size * np.log(2 * np.pi)))
    found = [weights @ square**power for power in range(4)]
    np.testing.assert_allclose(found, np.cumprod([1, size, size + 2, size + 4]), rtol=1e-4)


def test_sobol_points_agree_with_a_fine_product_rule(monkeypatch):
    model, data = small_study(["gaussian", "bernoulli", "poisson"], random=[2, 1, 2], n=30)
    theta, rule = model.start(data)
    theta[model.structure.causes[0].alpha] = 0.3
    assert model.describe(rule)[0] == "sobol"
    found = model.likelihood(data, Rule((2, 1), theta)).evaluate(theta, 1)
    monkeypatch.setattr("jmreport.model.quadrature.FEW_EFFECTS", 5)
    expected = model.likelihood(data, Rule((3, 3, 3, 1, 1, 1), theta)).evaluate(theta, 1)
    np.testing.assert_allclose(found.log_likelihoods, expected.log_likelihoods, atol=2e-3)
    np.testing.assert_allclose(found.scores, expected.scores, atol=0.02)
