from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from jmreport.model.quadrature.rules import Rule
from tests.model.copula.studies import (
    LOADINGS,
    TRUTH,
    Study,
    family_of,
    model_of,
    theta_at,
    with_values,
)

G, B, O, P, N = TRUTH  # noqa: E741


@pytest.mark.parametrize(
    ("families", "tolerance"),
    [
        ((G, G), 1e-9),
        ((B, O), 1e-9),
        ((N, G), 1e-9),
        ((P, G, O), 1e-9),
        ((G, N, G, B), 1e-9),
        ((B, O, P), 5e-5),
        ((O, G, N, B), 5e-5),
        ((B, N, O, P), 5e-5),
    ],
)
def test_agrees_with_scipys_multivariate_normal(families, tolerance):
    study = Study(families, 16, missing=0.15)
    found = study.model.likelihood(study.data, study.rule(3)).evaluate(study.theta, 0)
    expected = [study.log_likelihood(x, y) for x, y in zip(study.x, study.y, strict=True)]
    assert found.log_likelihoods == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("families", "tolerance"),
    [((N, O), 1e-6), ((G, P, G, B), 1e-6), ((B, B, B), 1e-5), ((O, G, N, B, P), 3e-4)],
)
def test_derivatives_agree_with_finite_differences(families, tolerance):
    study = Study(families, 14, missing=0.2)
    likelihood = study.model.likelihood(study.data, study.rule(4 if len(families) < 5 else 2))
    at = likelihood.evaluate(study.theta, 2)
    for k, step in enumerate(1e-5 * np.eye(len(study.theta))):
        up, down = (likelihood.evaluate(study.theta + move, 1) for move in (step, -step))
        slopes = (up.log_likelihoods - down.log_likelihoods) / 2e-5
        assert at.scores[:, k] == pytest.approx(slopes, abs=tolerance)
        assert at.information[:, k] == pytest.approx(
            (down.scores - up.scores) / 2e-5, abs=tolerance
        )


@pytest.mark.parametrize("families", [(B, O), (B, O, B), (B, B, O, B), (B,) * 6])
def test_cells_sum_to_one_and_meet_bartletts_identities(families):
    study = Study(families, 30)
    levels = [range(4 if family == O else 2) for family in families]
    cells = np.array(list(product(*levels)), float)
    data = with_values(study.data, np.zeros(len(cells), int), cells)
    rung, tolerance = {2: (0, 1e-12), 3: (4, 1e-6), 4: (2, 1e-4), 6: (0, 5e-3)}[len(families)]
    at = study.model.likelihood(data, study.rule(rung)).evaluate(study.theta, 2)
    p = np.exp(at.log_likelihoods)
    assert p.sum() == pytest.approx(1, abs=tolerance)
    assert p @ at.scores == pytest.approx(0, abs=tolerance)
    expected = at.scores.T * p @ at.scores
    assert np.tensordot(p, at.information, 1) == pytest.approx(expected, abs=tolerance)


def test_repeated_units_share_their_values_and_add_their_weights():
    study = Study((G, O, P), 12, missing=0.3)
    rule, rng = study.rule(0), np.random.default_rng(0)
    units, weights = rng.integers(0, 12, 50), rng.random(50)
    single = study.model.likelihood(study.data, rule).evaluate(study.theta, 2)
    repeated = study.model.likelihood(study.data.take(units), rule)
    found = repeated.evaluate(study.theta, 2, weights)
    assert len(repeated) == 50
    assert found.log_likelihoods == pytest.approx(single.log_likelihoods[units])
    assert found.scores == pytest.approx(single.scores[units])
    assert found.information == pytest.approx(np.tensordot(weights, single.information[units], 1))


@pytest.mark.parametrize(("size", "tolerance"), [(2, 1e-7), (3, 1e-4), (4, 1e-4)])
def test_far_tails_agree_with_an_integral_over_the_common_factor(size, tolerance):
    study = Study((B,) * size, 24)
    model, data = model_of([family_of(B, "probit")] * size, study.y, study.x)
    slopes = np.array([14.0, -9.0, 20.0, 6.0])[:size]
    theta = theta_at(model, data, study.truth | {f"y{j}.x": b for j, b in enumerate(slopes)})
    found = model.likelihood(data, study.rule(2)).evaluate(theta, 0).log_likelihoods
    factor, loadings = np.arange(-90, 90, 0.1)[:, None], LOADINGS[:size]
    eta = TRUTH[B]["Intercept"] + study.x[:, None] * slopes + factor[..., None] * loadings
    given = special.log_ndtr((2 * study.y - 1) * eta / np.sqrt(1 - loadings**2)).sum(axis=2)
    expected = special.logsumexp(given + stats.norm.logpdf(factor), axis=0, b=0.1)
    assert expected.min() < -200
    assert found == pytest.approx(expected, abs=tolerance)


def test_an_outlying_count_keeps_its_own_probability_when_the_other_endpoint_is_summed_out():
    study = Study((P, B), 20)
    data = with_values(study.data, [0, 0], np.array([[600.0, 0], [600, 1]]))
    logs = study.model.likelihood(data, study.rule(0)).evaluate(study.theta, 0).log_likelihoods
    expected = stats.poisson.logpmf(600, np.exp(1 + 0.4 * study.x[0]))
    assert expected < -2000
    assert special.logsumexp(logs) == pytest.approx(expected, abs=1e-7)


def test_crossed_thresholds_are_outside_the_model():
    study = Study((O, B), 60)
    theta, own = study.theta.copy(), study.model.structure.endpoints[0].ancillary
    theta[own] = theta[own][::-1]
    with pytest.raises(FloatingPointError):
        study.model.likelihood(study.data, Rule((), theta)).evaluate(theta, 1)


def test_a_second_value_in_one_unit_is_refused():
    study = Study((G, B), 20)
    study.data.measurements[1].unit[1] = 0
    with pytest.raises(ValueError, match="one value of y1"):
        study.model.likelihood(study.data, Rule((), study.theta))
