import numpy as np
import pytest
from scipy import integrate, special, stats

from jmreport.model.copula.interval import FAR
from jmreport.model.copula.rectangle import rectangle


def log_probability(x, y, rho):
    return rectangle(np.array([x, y], float)[..., None], rho, 0).value[0]


@pytest.mark.parametrize("rho", [-0.999999, -0.6, 0.0, 0.3, 0.999999])
def test_a_quadrant_follows_sheppards_formula(rho):
    expected = np.log(0.25 + np.arcsin(rho) / (2 * np.pi))
    assert log_probability((-FAR, 0), (-FAR, 0), rho) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("rho", [-0.999, -0.5, 0.0, 0.9, 0.999])
@pytest.mark.parametrize(
    ("x", "y"),
    [((1, 1.5), (2, FAR)), ((-9, -8), (7, 7.01)), ((12, 13), (11, FAR)), ((-1, 0), (30, 31))],
)
def test_agrees_with_simpsons_rule(x, y, rho):
    grid = x[0] + (x[1] - x[0]) * (1 - np.cos(np.linspace(0, np.pi, 20_001))) / 2
    lower, upper = ((end - rho * grid) / np.sqrt(1 - rho**2) for end in y)
    beyond = special.log_ndtr(-lower), special.log_ndtr(-upper)
    before = special.log_ndtr(upper), special.log_ndtr(lower)
    outer, inner = np.where(lower > 0, beyond, before)
    log = stats.norm.logpdf(grid) + outer + np.log(-np.expm1(inner - outer))
    expected = log.max() + np.log(integrate.simpson(np.exp(log - log.max()), x=grid))
    assert log_probability(x, y, rho) == pytest.approx(expected, abs=1e-6)
