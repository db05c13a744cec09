import numpy as np
import pytest
from numpy.testing import assert_allclose

from jmreport.inference.cox import fit_cox, likelihood, risk_sets_holding, score_residuals
from tests.inference.cox.cohorts import simulated, terms_at

pytestmark = pytest.mark.parametrize("varying", [False, True])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_each_part_of_the_score_residuals_sums_to_zero(ties, varying):
    data = simulated(1, grid=4, varying=varying)
    own_event, at_risk = score_residuals(fit_cox(data, ties))
    assert_allclose([own_event.sum(axis=0), at_risk.sum(axis=0)], 0, atol=1e-6)
    assert not own_event[~data.event].any()


def test_risk_sets_match_their_definition(varying, monkeypatch):
    data = simulated(2, 30, grid=6, varying=varying)
    fit = fit_cox(data, "efron")
    monkeypatch.setattr(likelihood, "BLOCK_VALUES", 300)
    for subject in range(30):
        alike = data.strata == data.strata[subject]
        times = np.unique(data.time[alike & data.event])
        times = times[(data.entry[subject] < times) & (times <= data.time[subject])]
        found = risk_sets_holding(fit, subject)
        assert found.times.tolist() == times.tolist()
        for time, size, share in zip(*found, strict=True):
            held = np.flatnonzero(alike & (data.entry < time) & (time <= data.time))
            weights = np.exp(terms_at(data, held, time) @ fit.coefficients + data.offset[held])
            assert size == len(held)
            assert share == pytest.approx(weights[held == subject][0] / weights.sum())
