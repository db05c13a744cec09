import numpy as np
import pytest
from scipy import stats

from jmreport.model.copula.ladder import points
from jmreport.model.copula.predictive import CopulaPredictive
from tests.model.copula.studies import TRUTH, Study, law, with_values

G, B, O, P, N = TRUTH  # noqa: E741


def tails(study, history, endpoint, cut, theta=None):
    theta, times = study.theta if theta is None else theta, np.zeros(len(history))
    model, nodes = study.model, points(study.rule(0))
    found = CopulaPredictive(
        model.structure, model.correlation, theta, history, nodes, endpoint, times
    )
    return found.tails(cut)


@pytest.mark.parametrize("families", [(O, B), (O, G, P), (O, N, G, B)])
def test_a_discrete_endpoint_agrees_with_ratios_of_scipys_likelihood(families):
    study = Study(families, 8, missing=0.2)
    logs = [
        [
            study.log_likelihood(x, np.r_[level, y[1:]])
            for x, y in zip(study.x, study.y, strict=True)
        ]
        for level in range(4)
    ]
    cumulative = np.cumsum(np.exp(logs), axis=0)
    expected = np.vstack([np.zeros(8), cumulative / cumulative[-1]])
    below, above = tails(study, study.data, 0, np.arange(-1.0, 4)[:, None])
    assert below == pytest.approx(expected, abs=2e-5)
    assert above == pytest.approx(1 - expected, abs=2e-5)


def test_a_continuous_endpoint_agrees_with_an_integral_of_scipys_likelihood():
    study = Study((G, B, P), 8)
    nodes, weights = np.polynomial.legendre.leggauss(24)
    x, y = study.x[0], study.y[0]
    cut = 3.5 - x
    masses = [
        weights
        @ np.exp([study.log_likelihood(x, np.r_[v, y[1:]]) for v in cut + side * (nodes + 1)])
        for side in (-5, 5)
    ]
    found = tails(study, study.data.take(np.array([0])), 0, np.array([cut]))
    assert np.ravel(found) == pytest.approx(masses / np.sum(masses), abs=1e-5)


@pytest.mark.parametrize("family", [G, P, N])
def test_without_a_history_it_is_the_margin(family):
    study = Study((B, family), 10)
    cut = np.array([-1.0, 0, 1, 2, 3, 5, 9, 20, 40, 60])
    below, above = tails(study, study.data.without_measurements(), 1, cut)
    assert below == pytest.approx(law(family, study.x).cdf(cut), rel=1e-9, abs=0)
    assert above == pytest.approx(law(family, study.x).sf(cut), rel=1e-9, abs=0)


def test_both_tails_of_a_conditional_normal_keep_their_digits():
    study = Study((G, G), 10)
    mean, rho, z = 3 - study.x, study.correlation[0, 1], np.linspace(-30, 30, 10)
    cut = mean + rho * (study.y[:, 1] - mean) + 2 * np.sqrt(1 - rho**2) * z
    below, above = tails(study, study.data, 0, cut)
    assert below == pytest.approx(stats.norm.cdf(z), rel=1e-8, abs=0)
    assert above == pytest.approx(stats.norm.sf(z), rel=1e-8, abs=0)


@pytest.mark.parametrize("others", [(B,), (B, P), (B, P, O)])
def test_cuts_beyond_all_reason_give_zero_and_one(others):
    study = Study((G, *others), 10)
    below, above = tails(study, study.data, 0, np.array([[-np.inf], [-1e9], [1e9], [np.inf]]))
    assert (below.T == [0, 0, 1, 1]).all()
    assert (above.T == [1, 1, 0, 0]).all()


@pytest.mark.parametrize("others", [(B,), (B, P)])
def test_levels_that_a_refit_merged_away_have_no_mass(others):
    study = Study((O, *others), 20)
    study.y[:, 0] = np.clip(study.y[:, 0], 1, 2)
    data = with_values(study.data, range(20), study.y)
    theta = study.model.structure.restrict([m.y for m in data.measurements], study.theta)[0]
    below, _ = tails(study, data, 0, np.array([[0.0], [2.0]]), theta)
    assert (below.T == [0, 1]).all()
