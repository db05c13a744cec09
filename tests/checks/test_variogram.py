"""The variogram against every pair counted by hand, and on studies whose errors are known."""

from itertools import combinations

import numpy as np
import pytest

from jmreport.checks.variogram import LagBins, semivariances
from jmreport.model.dataset import Measurements
from tests.report.examples import wording
from tests.studies import analysed, own_study

TARGETS = ("population", "conditional", "sequential")


def rows_at(*times):
    unit = np.repeat(np.arange(len(times)), [len(own) for own in times])
    return Measurements(unit, np.concatenate(times).astype(float), np.zeros(len(unit)))


def test_shared_visits_keep_their_exact_lags_and_every_pair_counts():
    rng, schedule = np.random.default_rng(0), np.array([0, 1, 2, 3, 6, 12]) / 10
    rows = rows_at(*(schedule[rng.random(6) < 0.8] for _ in range(50)))
    values, bins = rng.normal(size=(2, len(rows))), LagBins.of(rows)
    halves = {}
    for i, k in combinations(range(len(rows)), 2):
        if rows.unit[i] == rows.unit[k]:
            lag = round(rows.time[k] - rows.time[i], 6)
            halves.setdefault(lag, []).append((values[:, i] - values[:, k]) ** 2 / 2)
    expected = np.column_stack([np.mean(halves[lag], axis=0) for lag in sorted(halves)])
    assert bins.lags == pytest.approx(sorted(halves))
    found = semivariances(bins.pairs(rows), values)
    assert found == pytest.approx(expected / values.var(axis=1, keepdims=True))


def test_irregular_visits_share_their_pairs_evenly_and_ties_keep_their_own_bin():
    rng = np.random.default_rng(0)
    rows = rows_at(*(np.sort([0, 0, *rng.uniform(1, 9, 4)]) for _ in range(100)))
    bins = LagBins.of(rows)
    counts = [len(first) for first, _ in bins.pairs(rows)]
    assert (bins.lags[0], counts[0]) == (0, 100)
    assert counts[1:] == pytest.approx([1400 / 7] * 7, abs=2)


def test_a_rare_lag_joins_its_neighbour_and_a_replicate_keeps_the_bins():
    bins = LagBins.of(rows_at(*[[0, 1, 2]] * 30, [0, 7]))
    assert bins.lags == pytest.approx([1, (30 * 2 + 7) / 31])
    found = semivariances(bins.pairs(rows_at([0, 1.2])), np.array([[1.0, -1.0]]))
    np.testing.assert_array_equal(found, [[2, np.nan]])


def test_thousands_of_visits_give_at_most_eight_pairs_a_row_and_reach_long_lags():
    rows = rows_at(*[np.arange(5000)] * 3)
    bins = LagBins.of(rows)
    assert sum(len(first) for first, _ in bins.pairs(rows)) <= 8 * len(rows)
    assert bins.lags[[0, 1, -1]] == pytest.approx([1, 2, 4000], rel=1e-3)


@pytest.mark.parametrize("times", [[0], [0, 1]])
def test_fewer_than_two_lags_give_no_curve(times):
    assert len(LagBins.of(rows_at(*[times] * 30)).lags) == len(times) - 1


@pytest.mark.parametrize(("correlation", "verdict"), [(0, "not flagged"), (0.6, "flagged")])
def test_each_target_finds_autoregressive_errors(correlation, verdict, tmp_path):
    rng, t = np.random.default_rng(0), np.arange(6)
    covariance = 1 + correlation ** np.abs(t - t[:, None])
    y = rng.normal(size=(120, 6)) @ np.linalg.cholesky(covariance).T
    spec = own_study(
        tmp_path,
        {"visits": {"id": np.repeat(range(120), 6), "t": np.tile(t, 120), "y": y.ravel()}},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ t", "random": "~ 1"}},
        residuals={target: {"target": target, "replicates": 39} for target in TARGETS},
    )
    results = analysed(spec).results
    for check in results.checks:
        (found,) = (s for s in check.statistics if s.label.kind == "variogram")
        assert (found.verdict, found.curve.x) == (verdict, (1, 2, 3, 4, 5))
        # Half of the variance is between subjects, and only population residuals keep it.
        if not correlation:
            level = 0.5 if check.target == "population" else 1
            assert found.curve.expected == pytest.approx([level] * 5, abs=0.07)
        else:
            assert found.curve.observed[0] < found.curve.lower[0]
    text = wording(results)
    assert "shows serial correlation that the model has left" in text
    assert ("Understates how alike" in text) == bool(correlation)
