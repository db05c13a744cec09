"""The multinomial regression, where a table of counts gives the answer."""

import numpy as np
import pytest
from scipy import stats

from jmreport.model.observation.choices import Choices

FIXED, FREE = np.array([[False, False]]), np.array([[False, True]])


def two_by_two(table):
    x, y = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], np.ravel(table), axis=1)
    return Choices(1, 0 * x, 1.0 * x[:, None], np.eye(2)[y])


def test_a_slope_is_the_log_odds_ratio():
    choices = two_by_two([[900, 100], [600, 400]])
    model = choices.fitted(choices.start(), FREE)
    assert model.coefficients[1, 1] == pytest.approx(np.log(6), abs=0.005)


def test_the_score_test_is_pearsons():
    table = [[900, 100], [870, 130]]
    choices = two_by_two(table)
    (found,) = choices.score_tests(choices.fitted(choices.start(), FIXED), FIXED, [FREE])
    assert found == pytest.approx(stats.chi2_contingency(table, correction=False).pvalue, rel=0.01)


def test_a_choice_known_in_part_is_shared_out_by_the_known_ones():
    """Half chose the first. Of the rest, those who are known split 1 to 3."""
    seen = np.repeat(
        [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1.0]], [4000, 500, 1500, 2000], axis=0
    )
    choices = Choices(1, np.zeros(8000, np.intp), np.empty((8000, 0)), seen)
    model = choices.fitted(choices.start(), np.zeros((0, 3), bool))
    np.testing.assert_allclose(
        model.chances(choices.strata, choices.features)[0], [0.5, 0.125, 0.375], atol=0.002
    )


def test_a_choice_that_nobody_made_in_a_stratum_is_never_made_there():
    choices = Choices(2, np.array([0, 0, 1, 1]), np.empty((4, 0)), np.eye(2)[[0, 1, 0, 0]])
    model = choices.fitted(choices.start(), np.zeros((0, 2), bool))
    np.testing.assert_allclose(
        model.chances(np.arange(2), np.empty((2, 0))), [[0.5, 0.5], [1, 0]], atol=1e-6
    )
