"""Correlated and unequal normal errors, against dense matrices and a dense grid of b."""

import numpy as np
import pytest
from scipy import stats

from jmreport.model.dataset import Dataset, Measurements
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.protocol import Scheme
from tests.model.measurements.trials import CASES, VISITS, error_covariance, somewhere, spec_of

SIGN = {"sign": {"family": "bernoulli", "formula": "sign ~ t", "random": "~ 1"}}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    return somewhere(spec_of(tmp_path_factory.mktemp("case"), CASES[request.param]))


class Dense:
    """One subject, on a grid of its random intercept."""

    def __init__(self, p, data, i):
        rows, z = data.measurements[0], np.linspace(-8, 8, 801)
        self.p, self.mine = p, np.flatnonzero(rows.unit == i)
        self.times, self.y = rows.time[self.mine], rows.y[self.mine]
        self.b, self.prior = z * p.get("sd(y.Intercept)", 0), stats.norm.pdf(z) * (z[1] - z[0])
        self.means = p["y.Intercept"] + p["y.t"] * self.times + self.b[:, None]
        self.covariance = error_covariance(p, self.times, i % 2)

    def hazard(self, t):
        marker = self.p["y.Intercept"] + self.p["y.t"] * t + self.b
        return np.exp(self.p["death.Intercept"] + self.p.get("death.value(y)", 0) * marker)

    def survival(self, t):
        rate = self.p.get("death.value(y)", 0) * self.p["y.t"]
        return np.exp(-self.hazard(0) * (np.expm1(rate * t) / rate if rate else t))

    def density(self, count):
        errors, covariance = (self.y - self.means)[:, :count], self.covariance[:count, :count]
        return stats.multivariate_normal.pdf(errors, cov=covariance) if count else 1.0

    def cdf(self, k, known):
        """Of row k, given survival to it and the first `known` rows."""
        across = self.covariance[:known, k]
        weights = np.linalg.solve(self.covariance[:known, :known], across)
        mean = self.means[:, k] + (self.y - self.means)[:, :known] @ weights
        below = stats.norm.cdf(self.y[k], mean, np.sqrt(self.covariance[k, k] - across @ weights))
        return np.average(
            below, weights=self.prior * self.survival(self.times[k]) * self.density(known)
        )


def test_the_likelihood_with_a_hazard_is_the_brute_force_integral(case):
    model, data, theta, rule = case
    found = model.likelihood(data, rule).evaluate(theta, 0).log_likelihoods
    for i, (end, cause) in enumerate(zip(data.follow_up.time, data.follow_up.cause, strict=True)):
        own = Dense(model.reported(theta), data, i)
        joint = own.density(len(own.y)) * own.survival(end) * own.hazard(end) ** (cause == 0)
        assert found[i] == pytest.approx(np.log(own.prior @ joint), abs=1e-6)


def test_sequential_and_population_distributions_are_the_brute_force_ones(case):
    model, data, theta, rule = case
    wanted = ConditioningSet(0, (0,)), ConditioningSet(0)
    y = data.measurements[0].y
    given_past, marginal = (
        each.tails(y)[0] for each in model.predictives(theta, data, rule, wanted)
    )
    for i in range(12):
        own = Dense(model.reported(theta), data, i)
        for k, row in enumerate(own.mine):
            assert given_past[row] == pytest.approx(own.cdf(k, k), abs=2e-4)
            assert marginal[row] == pytest.approx(own.cdf(k, 0), abs=2e-4)


@pytest.mark.parametrize("visit_by_visit", [False, True])
def test_simulated_errors_have_the_models_covariance(case, visit_by_visit):
    model, _, theta, rule = case
    p, rng, copies = model.reported(theta), np.random.default_rng(2), 20_000
    one = Dataset(np.array([3]), (Measurements.none(),), None)
    courses = model.courses(theta, one, rule, Scheme.SIMULATED, copies, rng)
    states, times, parts = courses.first_states(rng), VISITS[[0, 1, 3, 4]], []
    for some in np.split(times, [1, 3] if visit_by_visit else []):
        rows = Measurements(np.zeros(len(some), int), some, some)
        drawn = courses.measured(Dataset(one.subjects, (rows,), None), rng, states)
        parts.append(drawn.measurements[0].y.reshape(copies, -1))
    expected = error_covariance(p, times, 1) + p.get("sd(y.Intercept)", 0) ** 2
    errors = np.hstack(parts) - p["y.Intercept"] - p["y.t"] * times
    white = errors @ np.linalg.inv(np.linalg.cholesky(expected)).T
    np.testing.assert_allclose(white.T @ white / copies, np.eye(4), atol=0.035)


def test_reported_parameters_give_back_the_optimizers(case):
    model, _, theta, _ = case
    np.testing.assert_allclose(model.internal(model.reported(theta)), theta, atol=1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        *CASES.values(),
        CASES["noisy"] | {"random": "~ t"},
        {"family": "student_t", "spread": "~ t + arm", "random": "~ 1"},
        {"family": "gamma", "formula": "exp(y / 2) ~ t", "spread": "~ t + arm", "random": "~ 1"},
        {"family": "beta", "formula": "I(1 / (1 + exp(y))) ~ t", "spread": "~ t + arm"},
        *(
            {"family": family, "formula": "I((y > 0) + 3 * (y > 1)) ~ t", "spread": "~ t + arm"}
            for family in ("negative_binomial", "zero_inflated_negative_binomial")
        ),
    ],
)
def test_each_subjects_derivatives_agree_with_finite_differences(tmp_path, settings):
    model, data, theta, rule = somewhere(spec_of(tmp_path, settings, 20, SIGN), 5)
    likelihood = model.likelihood(data, rule)
    here = likelihood.evaluate(theta, 2)
    for k, step in enumerate(1e-4 * np.eye(len(theta))):
        up, down = likelihood.evaluate(theta + step, 1), likelihood.evaluate(theta - step, 1)
        slope = (up.log_likelihoods - down.log_likelihoods) / 2e-4
        np.testing.assert_allclose(here.scores[:, k], slope, atol=2e-4, rtol=1e-4)
        bend = (down.scores - up.scores) / 2e-4
        np.testing.assert_allclose(here.information[:, k], bend, atol=2e-3, rtol=1e-3)
