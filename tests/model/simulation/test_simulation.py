from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from jmreport.model.dataset import CENSORED, FollowUp
from jmreport.model.hazards.kaplan_meier import cumulative_incidence, draw_censoring
from jmreport.model.likelihood.posterior_means import (
    effects_given_measurements,
    martingale_residuals,
)
from jmreport.model.observation.own_visits import OwnVisits
from jmreport.model.protocol import Scheme
from jmreport.model.simulation.event_times import Hazards
from tests.arrays import small_study
from tests.brute_force import OnGrid

COPIES = 3000


@pytest.fixture(scope="module")
def grid():
    return OnGrid(entry=True, n=30)


def courses(grid, scheme):
    rng = np.random.default_rng(0)
    return grid.model.courses(grid.theta, grid.data, grid.rule, scheme, COPIES, rng)


def observed_anew(grid):
    return OwnVisits().observe(courses(grid, Scheme.SIMULATED), np.random.default_rng(1))


@pytest.mark.parametrize("scheme", [Scheme.HELD, Scheme.CONDITIONAL])
def test_effects_are_drawn_given_what_the_scheme_keeps(grid, scheme):
    """Drawing b from N(0, D) at the observed visits would ignore who survived to them."""
    drawn = courses(grid, scheme)
    for j, rows in enumerate(grid.data.measurements):
        predictors = grid.model.structure.endpoints[j].predictor(
            grid.theta, grid.data, rows, drawn.effects
        )
        for row in np.unique(rows.unit, return_index=True)[1][:10]:
            i, eta = rows.unit[row], grid.eta(j, rows.time[row])
            given = grid.event_record(i) * (grid.measurements(i) if scheme == "conditional" else 1)
            mean = grid.mean(eta, given)
            sd = grid.mean((eta - mean) ** 2, given) ** 0.5
            assert predictors[:, row].mean() == pytest.approx(mean, abs=4 * sd / COPIES**0.5)
            assert predictors[:, row].std() == pytest.approx(sd, rel=0.06)
    held = drawn.measured(grid.data, np.random.default_rng(1)).follow_up
    np.testing.assert_array_equal(held.time[:30], grid.data.follow_up.time)


def test_event_times_follow_the_marginal_survival_given_entry(grid):
    observed = grid.data.follow_up
    drawn = observed_anew(grid).follow_up
    times, causes = drawn.time.reshape(COPIES, -1), drawn.cause.reshape(COPIES, -1)
    for i in np.flatnonzero(observed.cause == CENSORED)[:8]:
        assert (times[causes[:, i] == CENSORED, i] == observed.time[i]).all()
        entered = grid.survival(i, observed.entry[i])
        for t in np.linspace(observed.entry[i], observed.time[i], 5)[1:] - 1e-9:
            expected = grid.prior @ grid.survival(i, t) / (grid.prior @ entered)
            assert np.mean(times[:, i] > t) == pytest.approx(expected, abs=2 / COPIES**0.5)
    assert (drawn.time > drawn.entry).all()


@pytest.mark.parametrize("copies", [1, 20])
def test_each_event_time_solves_its_equation(grid, copies):
    rng, structure = np.random.default_rng(0), grid.model.structure
    subjects, entry = (np.tile(x, copies) for x in (np.arange(30), grid.data.follow_up.entry))
    nodes = rng.choice(len(grid.prior), len(entry), p=grid.prior / grid.prior.sum())
    effects = np.linalg.solve(structure.covariance.to_reported, grid.b[:, nodes]).T
    targets, until = rng.exponential(size=len(entry)), entry + rng.uniform(0, 4, len(entry))
    hazards = Hazards(structure, grid.theta, 5, subjects, effects, entry, copies)
    units, times = hazards.invert(targets, until)

    # The hazard is a Weibull's times exp(slope · t), whose integral is Kummer's function.
    shape, arm = grid.p["event0.shape"], grid.p["event0.arm"] * (grid.arm[subjects] - grid.arm[0])
    slope = sum(grid.p[f"event0.value(y{j})"] * grid.p[f"y{j}.t"] for j in (0, 1))
    ends = until.copy()
    ends[units] = times
    in_time = [t**shape * special.hyp1f1(shape, shape + 1, slope * t) for t in (entry, ends)]
    cumulative = (in_time[1] - in_time[0]) * grid.relative_hazard(0, 0)[nodes] * np.exp(arm)
    assert 0.1 < len(units) / len(entry) < 0.9
    np.testing.assert_allclose(cumulative[units], targets[units], rtol=1e-5)
    assert np.delete(cumulative < targets, units).all()


def test_visits_stop_at_the_new_time_and_later_ones_are_borrowed(grid):
    """A full planned schedule past the observed follow-up would miss no visit."""
    schedule = observed_anew(grid)
    rows, observed = schedule.measurements[0], grid.data.measurements[0]
    subjects = schedule.subjects[rows.unit]
    assert (rows.time <= schedule.follow_up.time[rows.unit]).all()
    assert (np.diff(rows.time)[np.diff(rows.unit) == 0] > 0).all()
    later = rows.time > grid.data.follow_up.time[subjects]
    assert later.any()
    assert np.isin(rows.time[later], observed.time).all()
    assert np.isin((subjects + 1j * rows.time)[~later], observed.keys).all()
    owed = observed.take(schedule.subjects)
    assert np.sum(~later) == np.sum(owed.time <= schedule.follow_up.time[owed.unit])


def test_competing_causes_share_the_events_by_their_hazards():
    model, data = small_study([], causes=2)
    theta, rule = model.start(data)
    theta[model.structure.causes[0].omega] = theta[model.structure.causes[1].omega] + [np.log(3), 0]
    drawn = model.courses(theta, data, rule, Scheme.SIMULATED, 500, np.random.default_rng(0))
    causes = OwnVisits().observe(drawn, np.random.default_rng(1)).follow_up.cause
    assert stats.binomtest(np.sum(causes == 0), np.sum(causes >= 0), 0.75).pvalue > 0.001


def test_martingale_residuals_average_over_b_and_count_from_entry(grid):
    rule = replace(grid.rule, rungs=(4, 4, 2))
    found = martingale_residuals(grid.model.structure, grid.theta, grid.data, rule)[:, 0]
    means = effects_given_measurements(grid.model.structure, grid.theta, grid.data, rule)
    means = means @ grid.model.structure.covariance.to_reported.T
    record = grid.data.follow_up
    for i in range(8):
        with np.errstate(all="ignore"):
            hazard = np.log(grid.survival(i, record.entry[i]) / grid.survival(i, record.time[i]))
        given = grid.event_record(i) * grid.measurements(i)
        expected = (record.cause[i] == 0) - grid.mean(np.nan_to_num(hazard, posinf=0), given)
        assert found[i] == pytest.approx(expected, abs=1e-3)
        np.testing.assert_allclose(means[i], grid.mean(grid.b, grid.measurements(i)), atol=1e-4)


BY_HAND = FollowUp(
    entry=np.array([0, 0, 0, 2.0, 0]),
    time=np.array([1, 2, 3, 4, 5.0]),
    cause=np.array([0, CENSORED, 1, CENSORED, 0]),
)


def test_cumulative_incidence_by_hand():
    # At risk: 4 at time 1, 3 at time 3 (one left, one entered), 1 at time 5.
    found = cumulative_incidence(BY_HAND, 2, np.array([0.5, 1, 3, 5]))
    np.testing.assert_allclose(found, [[0, 1 / 4, 1 / 4, 1 / 4 + 1 / 2], [0, 0, 1 / 4, 1 / 4]])


def test_censoring_is_drawn_from_the_reverse_curve_beyond_the_event():
    # Censored at 2 with chance 1/3, else at 4 with chance 1/2; the rest goes to the longest, 5.
    units = np.repeat([0, 1, 2], 6000)
    drawn = draw_censoring(BY_HAND, units, np.random.default_rng(0)).reshape(3, -1)
    shares = [[np.mean(row == time) for time in (2, 4, 5)] for row in drawn]
    np.testing.assert_allclose(shares, [[1 / 3] * 3, [1, 0, 0], [0, 0.5, 0.5]], atol=0.025)
