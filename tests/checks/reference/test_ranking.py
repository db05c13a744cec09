import numpy as np
import pytest

from jmreport.checks.reference.ranking import adjust, rank_curve, rank_number


@pytest.mark.parametrize(
    ("alternative", "expected"), [("greater", 4 / 10), ("less", 8 / 10), ("two_sided", 8 / 10)]
)
def test_p_values_count_ties_and_the_observed_value(alternative, expected):
    values = np.array([7, 1, 2, 3, 4, 5, 6, 7, 8, 9.0])
    assert rank_number(values, alternative, 0.05).p_values[0] == pytest.approx(expected)


def test_a_tie_survives_the_order_of_a_sum():
    values = np.array([0.1 + 0.2, *[0.3] * 39])
    assert rank_number(values, "greater", 0.05).p_values[0] == 1


def test_the_monte_carlo_error_is_binomial():
    values = np.append(90.5, np.arange(100.0))
    ranking = rank_number(values, "two_sided", 0.05)
    assert ranking.p_error == pytest.approx(2 * np.sqrt(10 / 101 * 91 / 101 / 100))


@pytest.mark.parametrize("alternative", ["greater", "less", "two_sided"])
@pytest.mark.parametrize("seed", range(5))
def test_a_number_is_flagged_exactly_when_it_leaves_the_interval(alternative, seed):
    rng = np.random.default_rng(seed)
    replicates = rng.poisson(rng.choice([20, 2000]), rng.integers(39, 300)).astype(float)
    inside = np.unique(replicates)
    for observed in inside:
        ranking = rank_number(np.append(observed, replicates), alternative, 1 - 0.95)
        outside = not ranking.lower[0] <= observed <= ranking.upper[0]
        assert (ranking.p_values[0] <= 0.05 + 1e-12) == outside


def test_extreme_rank_length_by_hand():
    # Sorted pointwise ranks from the nearer end: (1,1), (1,2), (1,3), (2,3), (2,2).
    curves = np.array([[5, 5], [1, 2], [3, 1], [2, 3], [4, 4.0]])
    np.testing.assert_allclose(rank_curve(curves, 0.2).p_values, [0.2, 0.4, 0.6, 1.0, 0.8])


@pytest.mark.parametrize("seed", range(5))
def test_the_envelope_is_global(seed):
    curves = np.random.default_rng(seed).normal(size=(200, 12)).cumsum(axis=1)
    ranking = rank_curve(curves, 0.05)
    flagged = ranking.p_values <= 0.05
    assert 7 <= flagged.sum() <= 10
    outside = ((curves < ranking.lower) | (curves > ranking.upper)).any(axis=1)
    np.testing.assert_array_equal(outside, flagged)


def test_a_curve_far_out_at_one_point_is_flagged():
    """By rank alone it would tie with the 60 curves that are each the most extreme somewhere."""
    curves = np.random.default_rng(0).normal(size=(201, 40))
    curves[0] = np.eye(40)[0] * 10
    assert rank_curve(curves, 0.05).p_values[0] < 0.02


def family(values):
    rows = np.arange(len(values))
    rankings = [rank_number(column, "two_sided", 0.05) for column in values[:, :10].T]
    rankings += [rank_curve(part, 0.05) for part in np.split(values[:, 10:], 20, axis=1)]
    return adjust([(ranking, rows) for ranking in rankings], len(values)), rankings


def test_one_statistic_far_out_among_many_survives_the_adjustment():
    """Without the tie-break, every row that is the most extreme in any statistic would match it."""
    values = np.random.default_rng(0).normal(size=(201, 70))
    values[0, 0] = 10
    assert family(values)[0][0] == pytest.approx(1 / 201)


def test_the_adjustment_flags_exactly_its_share_of_exchangeable_rows():
    values = np.random.default_rng(1).normal(size=(60, 70))
    flags = [min(family(np.roll(values, -k, axis=0))[0]) <= 0.05 for k in range(60)]
    assert sum(flags) == 3
