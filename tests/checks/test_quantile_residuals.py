from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from jmreport.checks.quantile_residuals import CdfJump, residuals, sequential_residuals
from jmreport.checks.sample import Sample
from jmreport.inference.fit import Fit
from jmreport.inference.study import Study
from jmreport.model.dataset import Measurements
from jmreport.model.families import FAMILIES
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.predictive.distributions import KnownPredictor
from jmreport.model.protocol import Scheme
from tests.brute_force import OnGrid


@pytest.fixture(scope="module", params=["bernoulli", "poisson"])
def grid(request):
    return OnGrid(request.param, entry=True)


def sample_of(grid, data=None, randomizations=5):
    data = data or grid.data
    fit = Fit(grid.model, data, grid.rule, grid.theta, 0.0)
    cohort = SimpleNamespace(
        endpoints=[e.source for e in grid.model.structure.endpoints], dataset=data
    )
    return Sample(Study(cohort, fit, 0, randomizations), data, grid.theta, 0)


def assert_jump(grid, found, j, given):
    rows = grid.data.measurements[j]
    for row in range(0, len(rows), 9):
        i, t, y = rows.unit[row], rows.time[row], rows.y[row]
        expected = [grid.mean(grid.law(j, t).cdf(cut), given(i, t)) for cut in (y - j, y)]
        jump = [found.jump.lower[row], found.jump.upper[row]]
        np.testing.assert_allclose(jump, expected, atol=1e-3)


def test_population_residuals_condition_on_being_event_free_at_the_visit(grid):
    found = residuals(sample_of(grid), "population", (0, 1), np.random.default_rng(0))
    for j in (0, 1):
        assert_jump(grid, found[j], j, grid.survival)


@pytest.mark.parametrize("ordering", [(0, 1), (1, 0)])
def test_sequential_residuals_condition_on_the_past_and_on_earlier_endpoints(grid, ordering):
    (found,) = sequential_residuals(sample_of(grid), [ordering], np.random.default_rng(0))
    for place, j in enumerate(ordering):

        def given(i, now, before=ordering[:place]):
            seen = grid.measurements(i, lambda k, t: t < now or (t == now and k in before))
            return seen * grid.survival(i, now)

        assert_jump(grid, found[j], j, given)


def test_the_sequential_target_is_given_every_endpoint_and_the_commoner_one_first(grid):
    first, second = grid.data.measurements
    data = replace(grid.data, measurements=(first.where(first.unit % 3 > 0), second))
    (found,) = sequential_residuals(sample_of(grid, data), [(1, 0)], np.random.default_rng(0))
    alone = residuals(sample_of(grid, data), "sequential", (0,), np.random.default_rng(0))
    np.testing.assert_allclose(alone[0].values, found[0].values, atol=2e-3)


def test_a_residual_at_an_event_is_given_that_event():
    grid = OnGrid("bernoulli", entry=True)
    follow_up, dead = grid.data.follow_up, np.flatnonzero(~grid.data.follow_up.censored)
    rows = Measurements(dead, follow_up.time[dead], np.full(len(dead), 0.5))
    data = replace(grid.data, measurements=(rows, Measurements.none()))
    found = residuals(sample_of(grid, data), "population", (0,), np.random.default_rng(0))[0]
    expected = [
        grid.mean(grid.law(0, follow_up.time[i]).cdf(0.5), grid.event_record(i)) for i in dead
    ]
    np.testing.assert_allclose(found.jump.upper, expected, atol=1e-3)


def test_long_histories_in_parts_give_the_same_residuals(grid, monkeypatch):
    (whole,) = sequential_residuals(sample_of(grid), [(0, 1)], np.random.default_rng(0))
    monkeypatch.setattr("jmreport.model.predictive.marginals.ROWS_AT_ONCE", 20)
    (parts,) = sequential_residuals(sample_of(grid), [(0, 1)], np.random.default_rng(0))
    np.testing.assert_allclose(parts[1].values, whole[1].values, atol=1e-3)


def test_conditional_residuals_redraw_b_and_so_keep_their_variance(grid):
    """The posterior mode in place of a draw would shrink it well below one."""
    rng = np.random.default_rng(0)
    courses = grid.model.courses(grid.theta, grid.data, grid.rule, Scheme.HELD, 100, rng)
    data = courses.measured(grid.data, rng)
    found = residuals(sample_of(grid, data), "conditional", (0, 1), rng)
    for j in (0, 1):
        assert found[j].values.var() == pytest.approx(1, abs=0.03)
        assert stats.kstest(found[j].values[0], "norm").pvalue > 0.001
    assert np.corrcoef(found[0].values[:2])[0, 1] < 0.9


def test_a_residual_stays_finite_and_exact_far_in_a_tail():
    gaussian, poisson = FAMILIES["gaussian"]("identity"), FAMILIES["poisson"]("log")
    rng, y = np.random.default_rng(0), np.array([-30.0, 12.0, 30.0, 1e6])
    jump = CdfJump.of(KnownPredictor(gaussian, np.zeros(1), np.zeros(4)), gaussian, y)
    np.testing.assert_allclose(jump.randomized(1, rng)[0], [-30, 12, 30, 37.047], rtol=1e-4)
    jump = CdfJump.of(KnownPredictor(poisson, np.empty(0), np.zeros(1)), poisson, np.array([60.0]))
    low, high = stats.norm.isf(stats.poisson.sf([59, 60], 1))
    drawn = jump.randomized(50, rng)
    assert low <= drawn.min() < drawn.max() <= high


def test_interpolated_tails_of_a_normal_endpoint_agree_with_exact_ones():
    grid = OnGrid()
    rows = grid.data.measurements[0]
    (predictive,) = grid.model.predictives(grid.theta, grid.data, grid.rule, [ConditioningSet(0)])
    cuts = rows.y + np.random.default_rng(0).normal(size=(20, len(rows)))
    exact = [predictive.tails(cut)[0] for cut in cuts]
    np.testing.assert_allclose(predictive.interpolated.tails(cuts)[0], exact, atol=0.003)


def test_inner_simulations_in_parts_are_the_same_for_every_check(grid, monkeypatch):
    rows = grid.data.measurements[0]
    monkeypatch.setattr("jmreport.checks.sample.ROWS_AT_ONCE", 8 * len(rows))
    sample = sample_of(grid)
    first, again = (list(sample.simulations(Scheme.HELD)) for _ in range(2))
    assert len(first) > 2
    assert sum(copies for _, copies in first) == 20
    for (part, copies), (same, _) in zip(first, again, strict=True):
        np.testing.assert_array_equal(part.measurements[0].time, np.tile(rows.time, copies))
        np.testing.assert_array_equal(part.measurements[0].y, same.measurements[0].y)
        assert not np.isin(part.measurements[0].y, rows.y).any()
