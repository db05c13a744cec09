"""Tiny studies, whose posteriors are skewed and can be integrated on a grid."""

import numpy as np
import pytest
from scipy import stats

from jmreport.inference.optimize import Objective
from jmreport.inference.posterior.chain import Chain, NormalApproximation
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.parallel import Workers
from tests.studies import analysed, own_study, variant
from validation import sampler


def assert_agrees(posterior, name, axis, mass):
    found = next(p for p in posterior.parameters if p.parameter == name)
    mass = mass / mass.sum()
    mean = mass @ axis
    sd = np.sqrt(mass @ (axis - mean) ** 2)
    assert found.mean == pytest.approx(mean, abs=4 * sd / np.sqrt(found.ess_bulk))
    assert found.sd == pytest.approx(sd, rel=0.08)
    below = np.interp([found.lower, found.upper], axis, np.cumsum(mass) - mass / 2)
    np.testing.assert_allclose(below, [0.025, 0.975], atol=4 * 0.156 / np.sqrt(found.ess_tail))


@pytest.mark.long
def test_a_mixed_model_of_six_subjects(tmp_path):
    counts = np.array([[0, 1], [2, 1], [0, 0], [4, 2], [1, 1], [1, 3]])
    visits = {"id": np.repeat(range(6), 2), "t": [0, 1] * 6, "y": counts.ravel()}
    priors = {"y.Intercept": "normal(0, 2)", "sd(y.Intercept)": "half_normal(1)"}
    endpoints = {"y": {"family": "poisson", "formula": "y ~ 1", "random": "~ 1"}}
    spec = own_study(
        tmp_path,
        {"visits": visits},
        endpoints=endpoints,
        posterior={"priors": priors, "draws": 2000},
    )
    posterior = analysed(spec).results.posterior

    level, sd, z = np.linspace(-4, 3, 141), np.arange(0.01, 4, 0.02), np.linspace(-6, 6, 121)
    eta = level[:, None, None] + sd[:, None] * z
    mass = np.outer(stats.norm.pdf(level, 0, 2), stats.norm.pdf(sd))
    for total in counts.sum(axis=1):
        mass *= np.exp(total * eta - 2 * np.exp(eta)) @ stats.norm.pdf(z)
    assert posterior.mixed
    assert_agrees(posterior, "y.Intercept", level, mass.sum(axis=1))
    assert_agrees(posterior, "sd(y.Intercept)", sd, mass.sum(axis=0))


@pytest.mark.long
def test_a_weibull_with_three_events(tmp_path):
    time, died = np.array([0.4, 1.1, 2.0, 2.5, 3.0, 3.0]), np.array([1, 1, 0, 1, 0, 0])
    survival = {"time": "time", "status": "died", "censored": 0, "events": {"e": {"status": 1}}}
    priors = {"e.Intercept": "normal(-1, 3)", "e.shape": "lognormal(0, 1)"}
    tables = {"subjects": {"id": range(6), "time": time, "died": died}}
    spec = own_study(tmp_path, tables, survival=survival, posterior={"priors": priors})
    posterior = analysed(spec).results.posterior

    level, shape = np.linspace(-10, 2, 601)[:, None], np.arange(0.005, 7, 0.01)
    mass = stats.norm.pdf(level, -1, 3) * stats.lognorm.pdf(shape, 1)
    for t, event in zip(time, died, strict=True):
        hazard = np.exp(level) * shape * t ** (shape - 1)
        mass = mass * hazard**event * np.exp(-np.exp(level) * t**shape)
    assert_agrees(posterior, "e.Intercept", level[:, 0], mass.sum(axis=1))
    assert_agrees(posterior, "e.shape", shape, mass.sum(axis=0))


@pytest.mark.long
def test_true_values_rank_evenly_among_the_draws():
    """A small version of the simulation-based calibration, over all parameters together."""
    shares = (sampler.ranks(6, Workers()).to_numpy().ravel() + 0.5) / (sampler.KEPT + 1)
    assert stats.kstest(shares, "uniform").pvalue > 0.001


@pytest.mark.long
def test_every_kind_of_check_takes_the_posterior_and_needs_mixed_chains(tmp_path):
    settings = {"reference": "posterior", "replicates": 40}
    checks = {
        "residuals": {"r": settings},
        "sequential": {"s": settings},
        "discrepancies": {
            "far": settings | {"statistic": "quantile(bilirubin, 0.01)"},
            "own": settings | {"statistic": "sd(bilirubin)", "target": "conditional"},
        },
        "automatic_checks": settings,
    }
    short, long = (
        analysed(variant("pbc-bilirubin", tmp_path / str(n), posterior={"draws": n}, **checks))
        for n in (20, 400)
    )
    assert not short.results.posterior.mixed
    assert set(short.tables["checks"].verdict) == {"inconclusive"}
    assert set(short.tables["checks"].reason) == {"chain_not_mixed"}
    assert long.results.posterior.mixed
    # No bilirubin is recorded below 0.1, whereas a normal tail goes on.
    assert long.results.check("discrepancies.far").statistics[0].verdict == "flagged"
    assert long.results.check("discrepancies.own").statistics[0].verdict == "not flagged"
    assert "inconclusive" not in set(long.tables["checks"].verdict)


class TwoModes:
    """Normals at 6 and −6, with 70% and 30% of the mass."""

    def evaluate(self, theta, order, weights, near):
        distances = theta - [6, -6]
        parts = np.exp(-0.5 * distances**2) * [0.7, 0.3]
        slope = -parts @ distances / parts.sum()
        return Evaluation(np.log([parts.sum()]), np.array([[slope]]), np.zeros(0), np.zeros(0))


def test_changes_of_sign_give_a_mirrored_mode_its_share():
    posterior, at_mode = Objective(TwoModes(), np.ones(1), np.eye(1)), np.array([6.0])
    chain = Chain(posterior, None, NormalApproximation(at_mode, np.eye(1)), (0,))
    draws = chain.walk(at_mode, 2000, 1.0, "sampling", np.random.default_rng(0)).thetas
    assert np.mean(draws < 0) == pytest.approx(0.3, abs=0.03)
    assert np.abs(draws).std() == pytest.approx(1, abs=0.1)


def test_chains_that_have_not_mixed_go_on_once_with_more_steps(tmp_path, monkeypatch):
    monkeypatch.setattr("jmreport.inference.posterior.draws.MOST_R_HAT", 0.5)
    monkeypatch.setattr("jmreport.inference.posterior.sampler.LEAST_ESS", 100)
    visits = {"id": range(4), "t": 0, "y": [3, 0, 5, 4]}
    settings = {"chains": 2, "draws": 200, "priors": {"y.Intercept": "normal(0, 100)"}}
    endpoints = {"y": {"family": "poisson", "formula": "y ~ 1"}}
    spec = own_study(tmp_path, {"visits": visits}, endpoints=endpoints, posterior=settings)
    posterior = analysed(spec).results.posterior
    assert (posterior.warm_up, posterior.draws, posterior.mixed) == (115 + 200, 200, False)
    # Under a flat prior the rate is gamma(12, 4).
    assert posterior.parameters[0].mean == pytest.approx(
        stats.loggamma.mean(12) - np.log(4), abs=0.05
    )
    assert posterior.parameters[0].sd == pytest.approx(stats.loggamma.std(12), rel=0.15)
