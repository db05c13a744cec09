"""The fast one-step values equal deleting a unit and computing U and I again."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jmreport.inference.cox import cover, likelihood
from jmreport.inference.cox.deletion import one_step
from jmreport.inference.cox.fit import fit_cox
from jmreport.inference.cox.residuals import score_residuals
from tests.inference.cox.cohorts import (
    brute_force_steps,
    cohort,
    score_and_information,
    simulated,
    subset,
)

pytestmark = pytest.mark.parametrize("ties", ["efron", "breslow"])


def assert_equals_brute_force(fit, units, chosen=None):
    found = one_step(fit, units)[0][slice(None) if chosen is None else chosen]
    expected = brute_force_steps(fit, units, chosen)
    assert_allclose(found / fit.standard_errors, expected / fit.standard_errors, 1e-9, 1e-11)


@pytest.mark.parametrize("varying", [False, True])
@pytest.mark.parametrize("grid", [None, 3])
@pytest.mark.parametrize(("seed", "groups"), [(1, 50), (2, 20), (3, 3)])
def test_subjects_and_groups(ties, seed, groups, grid, varying):
    fit = fit_cox(simulated(seed, 50, grid, varying=varying), ties)
    assert_equals_brute_force(fit, np.arange(50) % groups)


@pytest.mark.parametrize("groups", [600, 200, 4])
@pytest.mark.parametrize(("grid", "late"), [(None, True), (2, True), (2, False)])
def test_large_risk_sets_and_long_ties(ties, grid, late, groups):
    fit = fit_cox(simulated(4, 600, grid, late, strata=1), ties)
    assert_equals_brute_force(fit, np.arange(600) % groups, [0, 1, 2, 3])


def test_units_that_are_strata(ties):
    data = simulated(5, 90, grid=4, strata=3)
    assert_equals_brute_force(fit_cox(data, ties), np.unique(data.strata, return_inverse=True)[1])


def test_light_risk_sets_beside_heavy_ones(ties):
    """Three waves never meet, so their offsets cancel. Cumulative sums would lose the middle."""
    data = simulated(6, 300, grid=10, strata=1)
    wave = np.arange(300) % 3
    data = replace(data, entry=data.entry + 100 * wave, time=data.time + 100 * wave)
    uneven = replace(data, offset=data.offset + np.array([80, -80, 0])[wave])
    steps, expected = (one_step(fit_cox(each, ties), np.arange(300))[0] for each in (uneven, data))
    assert_allclose(steps, expected, atol=1e-12)


@pytest.mark.parametrize("varying", [False, True])
@pytest.mark.parametrize("event", [False, True])
def test_a_subject_that_is_nearly_all_of_its_risk_sets(ties, event, varying):
    data = simulated(7, grid=4, late=False, varying=varying)
    data.offset[0], data.time[0], data.event[0] = 40, 0.25, event
    assert_equals_brute_force(fit_cox(data, ties), np.arange(60), [0, 1, 2])


def test_a_subject_with_nearly_all_the_information(ties):
    data = simulated(8, late=False)
    data.covariates[np.argsort(data.time)[30], 0] = 1e8
    assert_equals_brute_force(fit_cox(data, ties), np.arange(60), np.argsort(data.time)[29:32])


@pytest.mark.parametrize("varying", [False, True])
def test_block_size_changes_nothing(ties, varying, monkeypatch):
    def results():
        fit = fit_cox(simulated(9, 40, grid=5, varying=varying), ties)
        return np.hstack([one_step(fit, np.arange(40))[0], *score_residuals(fit)])

    expected = results()
    monkeypatch.setattr(likelihood, "BLOCK_VALUES", 300)
    monkeypatch.setattr(cover, "KEPT_VALUES", 0)
    assert_allclose(results(), expected, atol=1e-8)


def test_the_score_residual_is_not_the_change_in_the_score(ties):
    fit = fit_cox(simulated(10, 30, grid=4), ties)
    expected = brute_force_steps(fit, np.arange(30))
    mistaken = []
    for subject, residual in enumerate(sum(score_residuals(fit))):
        left = subset(fit.data, np.arange(30) != subject)
        _, information = score_and_information(left, ties, fit.coefficients)
        mistaken.append(-np.linalg.solve(information, residual))
    assert np.abs((mistaken - expected) / fit.standard_errors).max() > 0.05
    assert_allclose(one_step(fit, np.arange(30))[0], expected, atol=1e-11)


def test_singular_information_gives_nan_for_that_unit_only(ties):
    data = simulated(11, late=False, strata=1)
    only = np.flatnonzero(data.event & (data.time > np.median(data.time)))[0]
    data.covariates[:, 1] = np.arange(60) == only
    steps = one_step(fit_cox(data, ties), np.arange(60))[0]
    assert np.isnan(steps[only]).all()
    assert np.isfinite(np.delete(steps, only, axis=0)).all()


def test_deleting_every_event_gives_nan(ties):
    data = simulated(12)
    steps = one_step(fit_cox(data, ties), data.event.astype(np.intp))[0]
    assert np.isnan(steps).tolist() == [[False, False], [True, True]]


def test_a_subject_in_no_risk_set_moves_nothing(ties):
    fit = fit_cox(cohort([0.5, 1, 2, 3, 4], [0, 1, 1, 1, 0], [-1e6, 0, 1, 0, 1]), ties)
    assert one_step(fit, np.arange(5))[0][0] == 0
    assert sum(score_residuals(fit))[0] == 0


@pytest.mark.parametrize("units", [np.arange(59), np.arange(60) - 1, np.arange(60.0)])
def test_bad_unit_codes_are_refused(ties, units):
    with pytest.raises(ValueError, match="whole number from 0"):
        one_step(fit_cox(simulated(1), ties), units)[0]
