"""A small seeded version of the validation study."""

import pandas as pd
import pytest

from jmreport.parallel import Workers
from validation import estimates
from validation.rows import ROWS
from validation.study import tables, warp_speed


def test_about_45_percent_die_before_the_last_visit():
    subjects = pd.concat(tables("right", index)[0] for index in range(30))
    assert ((subjects.died == 1) & (subjects.years < 4)).mean() == pytest.approx(0.45, abs=0.03)


@pytest.mark.parametrize(("row", "least"), [("right", 0.03), ("strong", 0.03), ("right_fixed", 0)])
def test_the_right_model_is_seldom_flagged(row, least):
    rates = warp_speed(row, 60, Workers()).query("check not in ('study', 'any')")
    assert least < rates.flagged.mean() <= 0.07
    # With 60 studies, one statistic's rate has a standard error of 0.04.
    assert rates.flagged.max() < 0.25


@pytest.mark.parametrize("row", ["dependence", "hazard", "terminal_rise", "unforeseen"])
def test_a_departure_is_found(row):
    rates = ROWS[row].of_interest(warp_speed(row, 40, Workers()))
    assert rates.flagged.max() >= 0.8


def test_estimates_centre_on_the_truth_under_competing_risks_slopes_and_late_entry():
    found = estimates.summary(25, 300, Workers())
    # With 25 studies, a bias has a standard error of 0.2 SE.
    assert found.bias_in_se.abs().max() < 0.7
    assert found.coverage.mean() > 0.9
