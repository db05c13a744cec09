import numpy as np
import pytest

from jmreport.checks.predictions.accuracy import Outcomes, accuracy
from jmreport.model.dataset import CENSORED, FollowUp


def measured(time, cause, risks, horizon):
    follow_up = FollowUp(np.zeros(len(time)), np.array(time, float), np.array(cause))
    return accuracy(Outcomes(follow_up, 0, horizon, np.array(risks)), np.random.default_rng(0))


def test_five_subjects_by_hand():
    """One of four is lost at 2, so the other three weigh 4/3. The event at 4 is in the window."""
    found = measured([1, 2, 4, 5, 6], [0, CENSORED, 0, 0, CENSORED], [0.9, 0.5, 0.3, 0.4, 0.1], 4)
    assert (found.events, found.censored, found.event_free) == (2, 1, 2)
    assert found.auc.value == pytest.approx((1 + 4 / 3 * 0.5) / (1 + 4 / 3))
    assert found.brier.value == pytest.approx((0.01 + 4 / 3 * (0.49 + 0.16 + 0.01)) / 5)


def test_the_weights_undo_heavy_censoring():
    rng = np.random.default_rng(1)
    rate = np.exp(rng.normal(-1, 1, 6000))
    time, lost = rng.exponential(1 / rate), rng.exponential(2, 6000)
    risks = 1 - np.exp(-2 * rate)
    complete = measured(time, np.zeros(6000, int), risks, 2)
    censored = measured(np.minimum(time, lost), np.where(time < lost, 0, CENSORED), risks, 2)
    assert censored.censored > 2000
    assert censored.auc.value == pytest.approx(complete.auc.value, abs=0.015)
    assert censored.brier.value == pytest.approx(np.mean(risks * (1 - risks)), abs=0.01)
    for group in censored.groups:
        assert group.observed.value == pytest.approx(group.predicted, abs=0.08)
