"""Many θ at once, against the likelihood's own terms at each θ."""

from dataclasses import replace

import numpy as np
import pytest

from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.predictive.risk import Window, history_until
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.nodes import Nodes
from jmreport.model.simulation.random_effects import EffectSampler
from jmreport.predictions.guided_effects import GuidedSampler
from tests.brute_force import OnGrid


@pytest.fixture(scope="module")
def grid():
    return OnGrid(entry=True, n=30)


def near(grid, count):
    return grid.theta + np.random.default_rng(0).normal(0, 0.05, (count, len(grid.theta)))


def sampler_of(grid, thetas):
    structure = grid.model.structure
    plain = EffectSampler.of(structure, grid.data, quadrature_of(structure, grid.rule), 1)
    return GuidedSampler.of(plain, thetas, thetas[:3], np.random.default_rng(1))


def test_the_chains_aim_at_the_likelihoods_own_integrand(grid):
    structure, thetas, rng = grid.model.structure, near(grid, 4), np.random.default_rng(2)
    size, factors = structure.n_effects, structure.covariance.factor(thetas)
    z = np.insert(rng.normal(size=(4, size, 7)), 0, 1, axis=1)
    for guide in sampler_of(grid, thetas).guides:
        integrands = list(map(guide.block.at, thetas, factors, strict=True))
        maps, u_to_b = guide.at(thetas, factors, rng), np.array([i.u_to_b for i in integrands])
        found = guide.log_integrand(thetas, z, maps, u_to_b)
        for d, integrand in enumerate(integrands):
            nodes = Nodes(Grid(z[d, 1:], np.empty(7)), maps[d].transpose(2, 0, 1), u_to_b[d])
            assert np.ptp(found[d].T - integrand.expand(nodes, 0)[0], axis=1).max() < 1e-4


@pytest.mark.parametrize("finds_modes", [False, True])
def test_single_and_repeated_draws_have_the_posteriors_moments(grid, finds_modes):
    """Every other θ is the grid's, once or twice running."""
    sampler = sampler_of(grid, near(grid, 60))
    if finds_modes:
        guides = tuple(replace(guide, slopes=None) for guide in sampler.guides)
        sampler = replace(sampler, guides=guides, discarded=sampler.plain.discarded)
    ours = np.tile([True, False, True, True, False], 150)
    thetas = np.where(ours[:, None], grid.theta, grid.theta + 0.3)
    effects = sampler.draw(thetas, np.random.default_rng(3))[ours]
    rows = grid.data.measurements[0]
    predictors = grid.model.structure.endpoints[0].predictor(grid.theta, grid.data, rows, effects)
    for row in np.unique(rows.unit, return_index=True)[1][:10]:
        i, eta = rows.unit[row], grid.eta(0, rows.time[row])
        given = grid.event_record(i) * grid.measurements(i)
        mean = grid.mean(eta, given)
        sd = grid.mean((eta - mean) ** 2, given) ** 0.5
        assert predictors[:, row].mean() == pytest.approx(mean, abs=4 * sd / len(effects) ** 0.5)
        assert predictors[:, row].std() == pytest.approx(sd, rel=4 / (2 * len(effects)) ** 0.5)


def test_a_window_has_the_likelihoods_own_hazards(grid):
    structure, thetas = grid.model.structure, near(grid, 3)
    window = Window.of(structure, history_until(grid.data, 1), np.array([1, 2.5]), 5, grid.theta)
    effects = np.random.default_rng(4).normal(size=(len(grid.data), structure.n_effects, 3))
    found, values = window.increments(thetas, effects), np.insert(effects, 0, 1, axis=1)
    for k, hazard in enumerate(window.hazards):
        expected = [hazard.data.at(t).cumulative(values)[:, d] for d, t in enumerate(thetas)]
        np.testing.assert_allclose(found[k, 0].T, expected, rtol=1e-12)
