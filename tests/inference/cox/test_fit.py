import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jmreport.inference.cox.deletion import one_step
from jmreport.inference.cox.fit import fit_cox, refit_without
from jmreport.inference.optimize import NotConverged
from tests.inference.cox.cohorts import Lines, cohort, score_and_information, simulated, subset


def assert_is_maximum(data, ties, coefficients):
    score, information = score_and_information(data, ties, coefficients)
    assert score @ np.linalg.solve(information, score) < 1e-6**2


def failure(function, *arguments):
    with pytest.raises(NotConverged) as caught:
        function(*arguments)
    # Failures come back from worker processes.
    return pickle.loads(pickle.dumps(caught.value))


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("varying", [False, True])
@pytest.mark.parametrize(("seed", "grid"), [(1, None), (2, 3)])
def test_a_refit_equals_a_fresh_fit(seed, grid, varying, ties):
    data = simulated(seed, grid=grid, varying=varying)
    fit = pickle.loads(pickle.dumps(fit_cox(data, ties)))
    for removed in (np.array([0]), np.array([31]), np.flatnonzero(data.strata < 0)):
        left = subset(data, ~np.isin(np.arange(60), removed))
        refit = refit_without(fit, removed).coefficients
        assert_allclose(refit, fit_cox(left, ties).coefficients, atol=1e-7)
        assert_is_maximum(left, ties, refit)


@pytest.mark.parametrize("varying", [False, True])
def test_units_of_measurement_change_no_shift(varying):
    def shifts(data):
        fit = fit_cox(data, "efron")
        exact = refit_without(fit, np.array([5])).coefficients - fit.coefficients
        return np.vstack([exact, one_step(fit, np.arange(60))[0]]) / fit.standard_errors

    data = simulated(3, grid=4, varying=varying)
    lines = data.varying
    converted = replace(
        data,
        entry=data.entry * 365,
        time=data.time * 365,
        offset=data.offset + 1000,
        covariates=(data.covariates + np.array([1e5, -3])) * [1e-9, 1e9],
        varying=lines and Lines(1e6 * (lines.intercept + 50), 1e6 * (lines.slope + 50) / 365),
    )
    assert_allclose(shifts(converted), shifts(data), atol=1e-7)


@pytest.mark.parametrize("typo", [99999, -99999])
def test_a_mistyped_covariate_is_fitted_and_deleted(typo):
    data = simulated(4, late=False)
    subject = np.flatnonzero(~data.event & (data.time > np.median(data.time)))[0]
    data.covariates[subject, 0] = typo
    fit = fit_cox(data, "efron")
    assert_is_maximum(data, "efron", fit.coefficients)
    refit = refit_without(fit, np.array([subject])).coefficients
    assert_is_maximum(subset(data, np.arange(60) != subject), "efron", refit)


def test_a_year_and_its_square_fit_as_well_as_when_centred():
    data = simulated(5)
    year = 3 * data.covariates[:, 0]
    raw, centred = (
        fit_cox(replace(data, covariates=np.column_stack([each, each**2])), "efron")
        for each in (year + 2000, year)
    )
    assert raw.log_likelihood == pytest.approx(centred.log_likelihood, abs=1e-7)
    assert raw.standard_errors[1] == pytest.approx(centred.standard_errors[1], rel=1e-6)


@pytest.mark.parametrize("varying", [False, True])
@pytest.mark.parametrize("level", [0, 1])
def test_deleting_the_only_event_of_a_level_fails(level, varying):
    data = simulated(6, varying=varying)
    only, *others = np.flatnonzero(data.event & (data.covariates[:, 1] == level))
    data.event[others] = False
    error = failure(refit_without, fit_cox(data, "efron"), np.array([only]))
    assert error.cause == "a coefficient runs off to infinity"
    assert error.running_off == (1,)
    assert np.sign(error.theta[1]) == (-1 if level else 1)


def test_a_rare_level_without_events_runs_off():
    data = simulated(7, 5000, late=False)
    data.covariates[:, 1] = 0
    data.covariates[np.flatnonzero(~data.event)[0], 1] = 1
    assert failure(fit_cox, data, "efron").running_off == (1,)


def test_a_reference_level_without_events_takes_every_contrast_with_it():
    data = simulated(8, 90)
    level = np.arange(90) % 3
    covariates = np.column_stack([level == 1, data.covariates[:, 0], level == 2])
    data = replace(data, covariates=covariates, event=data.event & (level > 0))
    assert failure(fit_cox, data, "breslow").running_off == (0, 2)


@pytest.mark.parametrize("size", [5, 200])
def test_a_covariate_that_orders_the_events_runs_off(size):
    time = np.sort(np.random.default_rng(9).exponential(size=size))
    assert failure(fit_cox, cohort(time, np.ones(size), -time), "efron").running_off == (0,)


def test_terms_without_information_are_named():
    data = simulated(10)
    first = data.covariates[:, 0]
    for column, named in [(0 * first + 0.1, (2,)), (data.strata, (2,)), (3 * first + 1, (0, 2))]:
        wider = replace(data, covariates=np.column_stack([data.covariates, column]))
        error = failure(fit_cox, wider, "efron")
        assert "no information" in error.cause
        assert (error.uninformed, error.running_off) == (named, ())


def test_a_trend_that_all_share_up_to_rounding_has_no_information():
    lines = Lines(np.where(np.arange(60) % 2, 0.1 + 0.2, 0.3), np.full(60, 0.01))
    assert failure(fit_cox, replace(simulated(11), varying=lines), "efron").uninformed == (2,)


def test_no_events():
    data = simulated(12)
    error = failure(refit_without, fit_cox(data, "efron"), np.flatnonzero(data.event))
    assert error.cause == "there are no events"


def test_an_offset_that_overflows():
    data = simulated(13, late=False)
    data.offset[np.argmax(data.time)] = 1000
    assert "cannot be computed" in failure(fit_cox, data, "efron").cause


def test_a_fit_stays_as_small_as_its_data():
    data = simulated(14, varying=True)
    fit = fit_cox(data, "efron")
    one_step(fit, np.arange(60))[0]
    assert len(pickle.dumps(fit)) < len(pickle.dumps(data)) + 1000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"offset": np.zeros(3)}, "one row for each subject"),
        ({"covariates": np.zeros(60)}, "one row for each subject"),
        ({"event": np.ones(60, int)}, "boolean"),
        ({"offset": np.full(60, np.nan)}, "must be finite"),
        ({"entry": simulated(1).time}, "after entry"),
        ({"varying": Lines(np.full(60, np.nan), np.zeros(60))}, "time-varying terms"),
    ],
)
def test_bad_data_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        fit_cox(replace(simulated(1), **change), "efron")


def test_an_unknown_rule_for_ties_is_refused():
    with pytest.raises(ValueError, match="efron or breslow"):
        fit_cox(simulated(1), "exact")
