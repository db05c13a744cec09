import numpy as np
import pytest
from scipy import special, stats

from jmreport.checks.associations import STATISTICS, Paired, natural_pairing
from jmreport.checks.events import time_grid
from jmreport.inference import summaries
from jmreport.model.dataset import FollowUp, Measurements

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3, 400))
Y = 0.4 * X + X**2 + RNG.normal(size=X.shape)


@pytest.mark.parametrize("values", [X, X.round(), np.ones((1, 5))])
def test_midranks(values):
    expected = (stats.rankdata(values, axis=1) - 0.5) / values.shape[1]
    np.testing.assert_allclose(summaries.midranks(values), expected)


def test_quantiles_and_histogram():
    positions = summaries.qq_positions(400)
    expected = np.quantile(X, special.ndtr(positions), axis=1).T
    np.testing.assert_allclose(summaries.quantiles(np.sort(X), positions), expected)
    density = np.histogram(special.ndtr(X[1]), 10, (0, 1), density=True)[0]
    np.testing.assert_allclose(summaries.histogram(np.sort(X))[1], density)


def test_the_smoother_follows_a_step_in_mean_and_spread():
    x = np.repeat([0.0, 1.0], 2000)
    residuals = np.tile([-1.0, 1.0], 2000) * (1 + x) + 3 * x
    at, mean, sd = summaries.smooth(residuals[None], x)
    np.testing.assert_allclose(
        [at[[0, -1]], mean[0, [0, -1]], sd[0, [0, -1]]], [[0, 1], [0, 3], [1, 2]], atol=1e-6
    )


def test_correlations():
    pair = Paired(X, Y)
    np.testing.assert_allclose(STATISTICS["pearson"](pair), stats.pearsonr(X, Y, axis=1).statistic)
    assert STATISTICS["spearman"](pair)[0] == pytest.approx(stats.spearmanr(X[0], Y[0]).statistic)


def test_tails_by_hand():
    x = np.arange(40.0)[None]
    y = x.copy()
    y[0, [0, 20]] = y[0, [20, 0]]
    assert STATISTICS["upper_tail"](Paired(x, y)) == [1]
    assert STATISTICS["lower_tail"](Paired(x, y)) == [3 / 4]


def test_distance_correlation_equals_its_definition_by_double_centring():
    def centred(values):
        bins = (stats.rankdata(values) - 1) // 20
        gaps = np.abs(np.subtract.outer(bins, bins))
        return gaps - gaps.mean(0) - gaps.mean(1)[:, None] + gaps.mean()

    a, b = centred(X[2]), centred(Y[2])
    expected = np.sqrt(np.mean(a * b) / np.sqrt(np.mean(a * a) * np.mean(b * b)))
    assert STATISTICS["distance"](Paired(X, Y))[2] == pytest.approx(expected)


def test_endpoints_on_different_schedules_are_paired_by_subject():
    def at(*times):
        return Measurements(np.zeros(len(times), int), np.array(times, float), np.zeros(len(times)))

    assert natural_pairing(at(0, 1, 2, 3), at(0, 1, 3)) == "visit"
    assert natural_pairing(at(0, 1, 2, 3), at(0, 1.5, 2.5)) == "subject"
    assert natural_pairing(at(0, 1, 2, 3), at(0)) == "subject"


def test_the_incidence_curve_spans_the_times_with_enough_at_risk():
    entry = np.arange(100.0)
    grid = time_grid(FollowUp(entry, entry + 200, np.zeros(100, int)))
    assert (grid[0], grid[-1]) == pytest.approx((19, 280))


def test_summaries_in_parts_equal_those_of_the_whole(monkeypatch):
    def every():
        found = summaries.midranks(X), summaries.correlation(X, X[:1] ** 2)
        return [*found, *summaries.smooth(X, X[0]), *summaries.smooth(X, X**2)]

    whole = every()
    monkeypatch.setattr(summaries, "VALUES_AT_ONCE", X.shape[1])
    for part, expected in zip(every(), whole, strict=True):
        np.testing.assert_allclose(part, expected, atol=1e-12)
