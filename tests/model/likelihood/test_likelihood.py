import numpy as np
import pytest
from scipy import integrate, stats

from jmreport.model.quadrature.rules import Rule
from tests.arrays import small_study

STUDIES = {
    "gaussian slope": {"families": ["gaussian"], "random": [2]},
    "bernoulli alone": {"families": ["bernoulli"], "causes": 0},
    "ordinal and gaussian": {"families": ["gaussian", "ordinal"]},
    "independent counts": {"families": ["poisson", "negative_binomial"], "correlated": False},
    "late entry, two causes": {"families": ["gaussian", "bernoulli"], "entry": True, "causes": 2},
    "no random effects": {"families": ["gaussian", "poisson"], "random": [0, 0], "entry": True},
    "one endpoint without": {"families": ["ordinal", "gaussian"], "random": [0, 1]},
    "survival alone": {"families": [], "entry": True},
}


def fine_likelihood(model, data, rung=5):
    theta, rule = model.start(data)
    theta = theta + np.random.default_rng(1).uniform(-0.2, 0.2, len(theta))
    return model.likelihood(data, Rule((rung,) * len(rule.rungs), theta)), theta


@pytest.mark.parametrize("study", STUDIES)
def test_each_subjects_derivatives_agree_with_finite_differences(study):
    likelihood, theta = fine_likelihood(*small_study(**STUDIES[study], n=20))
    here = likelihood.evaluate(theta, 2)
    for k, step in enumerate(1e-5 * np.eye(len(theta))):
        up, down = likelihood.evaluate(theta + step, 1), likelihood.evaluate(theta - step, 1)
        slope = (up.log_likelihoods - down.log_likelihoods) / 2e-5
        np.testing.assert_allclose(here.scores[:, k], slope, atol=2e-4, rtol=1e-4)
        bend = (down.scores - up.scores) / 2e-5
        np.testing.assert_allclose(here.information[:, k], bend, atol=2e-3, rtol=1e-3)


def test_late_entry_and_two_causes_agree_with_direct_integration():
    model, data = small_study(["poisson"], causes=2, entry=True, n=12)
    likelihood, theta = fine_likelihood(model, data)
    p = model.reported(theta)
    arm, values = model.structure.causes[0].source.steady.covariates[:, 0], data.measurements[0]
    b = np.linspace(-8, 8, 801) * p["sd(y0.Intercept)"]
    prior = stats.norm.pdf(b, scale=p["sd(y0.Intercept)"])

    def hazard(t, k, i):
        marker = p["y0.Intercept"] + p["y0.t"] * t + b
        level = p[f"event{k}.Intercept"] + p[f"event{k}.arm"] * arm[i]
        shape = p[f"event{k}.shape"]
        return shape * t ** (shape - 1) * np.exp(level + p[f"event{k}.value(y0)"] * marker)

    def survival(until, i):
        if until == 0:
            return 1
        return np.exp(-integrate.quad_vec(lambda t: hazard(t, 0, i) + hazard(t, 1, i), 0, until)[0])

    expected = []
    for i in range(len(data)):
        end, cause, mine = data.follow_up.time[i], data.follow_up.cause[i], values.unit == i
        means = np.exp(p["y0.Intercept"] + p["y0.t"] * values.time[mine, None] + b)
        joint = prior * stats.poisson.pmf(values.y[mine, None], means).prod(axis=0)
        joint = joint * survival(end, i) * (hazard(end, cause, i) if cause >= 0 else 1)
        expected.append(np.log(joint.sum() / (prior * survival(data.follow_up.entry[i], i)).sum()))
    np.testing.assert_allclose(likelihood.evaluate(theta, 0).log_likelihoods, expected, atol=1e-5)


def test_a_gaussian_endpoint_alone_is_multivariate_normal():
    model, data = small_study(["gaussian"], random=[2], causes=0, n=15)
    likelihood, theta = fine_likelihood(model, data, rung=0)
    p, values = model.reported(theta), data.measurements[0]
    sd, cor = np.array([p["sd(y0.Intercept)"], p["sd(y0.t)"]]), p["cor(y0.Intercept,y0.t)"]
    covariance = np.outer(sd, sd) * [[1, cor], [cor, 1]]
    found = likelihood.evaluate(theta, 0).log_likelihoods
    for i in np.unique(values.unit):
        times, y = values.time[values.unit == i], values.y[values.unit == i]
        z = np.column_stack([np.ones(len(y)), times])
        total = z @ covariance @ z.T + p["y0.sigma"] ** 2 * np.eye(len(y))
        expected = stats.multivariate_normal.logpdf(y, z @ [p["y0.Intercept"], p["y0.t"]], total)
        assert found[i] == pytest.approx(expected, abs=1e-9)
    assert found[0] == pytest.approx(0, abs=1e-9), "a subject with no data has likelihood one"


def test_small_blocks_change_nothing(monkeypatch):
    model, data = small_study(["gaussian", "ordinal"], entry=True)
    likelihood, theta = fine_likelihood(model, data)
    blocks = len(likelihood._blocks(2, False))
    monkeypatch.setattr("jmreport.model.likelihood.blocks.BLOCK_ELEMENTS", 40_000)
    split, _ = fine_likelihood(model, data)
    assert len(split._blocks(2, False)) > 5 * blocks
    whole, parts = likelihood.evaluate(theta, 2), split.evaluate(theta, 2)
    np.testing.assert_allclose(parts.scores, whole.scores, atol=1e-4)
    np.testing.assert_allclose(parts.information, whole.information, atol=1e-3)
