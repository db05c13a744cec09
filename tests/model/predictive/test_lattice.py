import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from jmreport.model.families import FAMILIES
from jmreport.model.predictive.distributions import UncertainPredictor
from jmreport.model.predictive.lattice import MOST_LEVELS, lattice_tails
from jmreport.model.predictive.predictor_density import REACH, PredictorDensity, knots

Z = np.linspace(-9, 9, 6001)[:, None, None]
ENDS = np.array([-np.inf, -0.5, 1.0, np.inf])


def ordinal(link, law):
    def tails(cut, eta):
        ends = ENDS[np.minimum(cut, 2).astype(int) + 1] - eta
        return law.cdf(ends), law.sf(ends)

    return FAMILIES["ordinal"](link, 3), ENDS[1:-1], tails


def counted(name, own, law):
    return FAMILIES[name]("log"), np.array(own), lambda k, eta: (law(eta).cdf(k), law(eta).sf(k))


CASES = {
    "logit": ordinal("logit", stats.logistic),
    "probit": ordinal("probit", stats.norm),
    "cloglog": ordinal("cloglog", stats.gumbel_l),
    "poisson": counted("poisson", [], lambda eta: stats.poisson(np.exp(eta))),
    "dispersed": counted(
        "negative_binomial", [-1.0], lambda e: stats.nbinom(np.exp(-1), expit(-1 - e))
    ),
}


@pytest.mark.parametrize("spread", [0.3, 1.5])
@pytest.mark.parametrize("case", CASES)
def test_tails_agree_with_a_dense_grid(case, spread):
    (family, own, exact), rng = CASES[case], np.random.default_rng(1)
    centre, spreads = rng.normal(0.5, 0.4, 4), spread * rng.uniform(0.9, 1.1, 4)
    # A straight correction is its own spline.
    density = PredictorDensity(centre, spreads, np.tile(0.02 * knots(REACH), (4, 1)))
    cut = np.tile([[-1.0], [0], [1], [2], [14]], 4)
    assert lattice_tails(family, own, density, cut) is not None
    mass = np.exp(2 * np.sinh(0.02 * Z.clip(-REACH, REACH)) - Z**2 / 2)
    expected = np.sum(np.array(exact(cut, centre + spreads * Z)) * mass, axis=1) / mass.sum()
    found = UncertainPredictor(family, own, density).tails(cut)
    np.testing.assert_allclose(found, expected, atol=2e-6)
    np.testing.assert_allclose(found, expected, rtol=0.01, atol=1e-300)


def test_a_count_beyond_the_table_keeps_its_tail():
    family, own, exact = CASES["dispersed"]
    density = PredictorDensity(np.array([5.0]), np.array([0.8]), np.zeros((1, 2 * REACH + 1)))
    cut = np.array([[3.0], [MOST_LEVELS], [MOST_LEVELS + 1], [5 * MOST_LEVELS]])
    expected = np.average(exact(cut, 5 + 0.8 * Z), axis=1, weights=stats.norm.pdf(Z.ravel()))
    np.testing.assert_allclose(UncertainPredictor(family, own, density).tails(cut), expected, 1e-3)
