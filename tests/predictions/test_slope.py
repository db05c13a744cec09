import numpy as np
import pytest
from scipy.special import expit, logit

from jmreport.model.dataset import Measurements
from jmreport.predictions import accuracy, sources
from jmreport.predictions.slope import calibration_slope
from tests.predictions.cohorts import spec_with, survival
from tests.predictions.test_accuracy import LOST, measured
from tests.studies import analysed


def test_two_levels_of_risk_by_hand():
    """The slope is the log odds ratio observed, over the one predicted."""
    risks, case = np.array([0.01, 0.01, 0.5, 0.5]), np.array([1, 0, 1, 0], bool)
    weights = np.array([[1, 4, 3, 2], [1, 999, 999, 1], [0, 1, 1, 1], [1, 1, 0, 1], [1, 1, 0, 0.0]])
    expected = [np.log(6) / np.log(99), 2 * np.log(999) / np.log(99), np.inf, -np.inf, np.nan]
    np.testing.assert_allclose(calibration_slope(risks, case, weights), expected)


def test_it_is_undefined_where_risks_do_not_vary():
    found = measured([1, 2, 9, 9], [0, 0, LOST, LOST], [0.25] * 4, 4)
    assert dict(found.calibration_slope) == {"value": None, "lower": None, "upper": None}
    assert found.observed_over_expected.value == pytest.approx(2)


@pytest.mark.parametrize("slope", [1, 0.5])
def test_a_known_slope_is_found_under_withdrawal_on_the_marker(slope, monkeypatch):
    """Those with a high marker, which foretells the event, tend to leave before it."""
    monkeypatch.setattr(accuracy, "RESAMPLES", 40)
    rng, n = np.random.default_rng(1), 12000
    risks = expit(rng.normal(-1, 1.2, n))
    case = rng.random(n) < expit(slope * logit(risks))
    time, marker = np.where(case, rng.uniform(1.2, 2, n), 3), rng.normal(size=n) + 1.5 * case
    lost = np.where(rng.random(n) < expit(marker + logit(risks) - 1), rng.uniform(1, 1.2, n), 9)
    censored = np.minimum(time, lost), np.where(time < lost, 0, LOST), risks, 2
    found = measured(*censored, Measurements(np.arange(n), np.ones(n), marker))
    assert found.calibration_slope.value == pytest.approx(slope, abs=0.07)
    assert measured(*censored).calibration_slope.value < slope - 0.1


def test_twelve_noise_covariates_have_a_slope_near_zero(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "DRAWS_AT_ESTIMATES", 2)
    monkeypatch.setattr(accuracy, "RESAMPLES", 2)
    slopes, names = [], [f"x{k}" for k in range(12)]
    settings = {"landmarks": 0, "window": 1, "parameters": "estimates", "folds": 5}
    for seed in range(15):
        rng = np.random.default_rng(seed)
        time = rng.exponential(2, 200)
        subjects = {"id": range(200), "time": np.minimum(time, 1.1), "status": 1 * (time < 1.1)}
        subjects |= dict(zip(names, rng.normal(size=(12, 200)), strict=True))
        model = survival("~ " + " + ".join(names))
        spec = spec_with(tmp_path / str(seed), {"subjects": subjects}, settings, survival=model)
        slopes += (
            analysed(spec).tables["accuracy"].query("measure == 'calibration_slope'").value.tolist()
        )
    assert abs(np.median(slopes)) < 0.35
