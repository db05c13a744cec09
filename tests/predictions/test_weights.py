"""Log weights from a regression, against a pass at every draw."""

import numpy as np
import pytest

from jmreport.engine import plan
from jmreport.inference.posterior.integration import INTEGRATION_TOLERANCE
from jmreport.predictions.landmark import Landmark
from jmreport.predictions.weights import TOLERANCE, Conditioning, exact_log_weights, log_weights
from tests.studies import STUDIES


@pytest.mark.parametrize(("spread", "some_exact"), [(1, False), (4, True)])
def test_each_patient_is_as_accurate_as_the_posterior(spread, some_exact):
    study = plan(STUDIES / "pbc/bilirubin.yaml").fitted()
    fit, both = study.fit, Conditioning(True, True)
    landmark = Landmark.of(fit, study.cohort.patients["posterior_risk"], 5, 3)
    steps = np.random.default_rng(1).normal(size=(100, len(fit.theta))) @ fit.covariance_root.T
    thetas = np.repeat(fit.theta + spread * steps, 2, axis=0)
    found = log_weights(landmark, thetas, both, lambda task, items: task(items))
    exact = exact_log_weights(landmark, both, thetas.mean(axis=0), thetas[::2])
    errors = np.std(found - np.repeat(exact, 2, axis=0).T, axis=1)
    assert errors.max() < INTEGRATION_TOLERANCE
    assert (errors.min() < 1e-9) == some_exact


def test_higher_terms_spare_most_patients_a_pass_at_every_draw(monkeypatch):
    study = plan(STUDIES / "pbc/bilirubin.yaml").fitted()
    fit, both, counts = study.fit, Conditioning(True, True), []
    landmark = Landmark.of(fit, study.cohort.patients["posterior_risk"], 5, 3).take(np.arange(40))
    steps = np.random.default_rng(1).normal(size=(640, len(fit.theta))) @ fit.covariance_root.T
    thetas = fit.theta + 2 * steps

    def skipped(task, items):
        counts.append(len(task.args[0]))
        return np.full((len(items), counts[-1]), np.nan)

    found = log_weights(landmark, thetas, both, skipped)
    exact = exact_log_weights(landmark, both, thetas.mean(axis=0), thetas[::4])
    assert np.nanmax(np.std(found[:, ::4] - np.transpose(exact), axis=1)) < 2 * TOLERANCE
    monkeypatch.setattr("jmreport.predictions.weights.SAVING", np.inf)
    log_weights(landmark, thetas, both, skipped)
    assert np.isnan(found).any(axis=1).sum() < counts[-1] / 2
