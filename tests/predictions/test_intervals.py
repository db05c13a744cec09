"""Accuracy with scattered scans, against that with the event times themselves."""

import numpy as np
import pytest

from jmreport.model.dataset import CENSORED, Dataset, FollowUp
from jmreport.predictions.accuracy import auc, brier, weighting_of
from jmreport.predictions.intervals import placed_outcomes, too_uncertain
from jmreport.predictions.ranking import RiskRanking

SIZE = 40_000


def scanned(rng, scatter):
    """Quarterly scans, after each of which one subject in twenty leaves."""
    rate = 0.4 * np.exp(rng.normal(size=SIZE))
    event = rng.exponential(1 / rate)
    scans = np.arange(14) / 4 + rng.uniform(-scatter, scatter, (SIZE, 14))
    scans[:, 0], rows = 0, np.arange(SIZE)
    last = np.minimum(rng.geometric(0.05, SIZE), 13)
    finding = np.minimum((scans < event[:, None]).sum(axis=1), last)
    time = scans[rows, finding]
    found = event <= time
    after = np.where(found, scans[rows, finding - 1], time)
    follow_up = FollowUp(np.zeros(SIZE), time, np.where(found, 0, CENSORED), after)
    return follow_up, event, -np.expm1(-rate)


@pytest.mark.parametrize("scatter", [0.02, 0.08])
def test_scattered_scans_give_the_accuracy_of_the_true_times(scatter):
    rng = np.random.default_rng(1)
    follow_up, event, risks = scanned(rng, scatter)
    truly = event > 1
    case, ranking = event[truly] <= 2, RiskRanking.of(risks[truly], np.zeros(truly.sum(), int))
    ones = np.ones((1, truly.sum()))
    expected = [auc(ranking, case, ones)[0], brier(risks[truly], case, ones)[0], case.mean()]

    seen = np.flatnonzero(follow_up.time > 1)
    window = follow_up.take(seen), 0, 1, 2
    assert not too_uncertain(*window)
    at_risk, outcomes = placed_outcomes(*window, lambda: rng.random(len(seen)))
    ranking = RiskRanking.of(risks[seen], np.zeros(len(seen), int)).among(at_risk)
    data = Dataset(seen[at_risk], (), outcomes.follow_up)
    weights = weighting_of(outcomes, data, ranking).weights(np.ones((1, len(data))))
    found = [
        auc(ranking, outcomes.case, weights)[0],
        brier(ranking.risks, outcomes.case, weights)[0],
        np.average(outcomes.case, weights=weights[0]),
    ]
    assert found == pytest.approx(expected, abs=0.005)


def test_a_window_that_ends_midway_between_scans_leaves_too_much_to_chance():
    follow_up = scanned(np.random.default_rng(1), 0.02)[0]
    assert too_uncertain(follow_up.take(np.flatnonzero(follow_up.time > 1.125)), 0, 1.125, 1.625)
