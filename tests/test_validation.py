"""A small seeded version of the validation study."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from jmreport.parallel import Workers
from validation import estimands, estimates
from validation.rows import ROWS
from validation.study import tables, warp_speed


def test_about_45_percent_die_before_the_last_visit():
    subjects = pd.concat(tables("right", index)["subjects.csv"] for index in range(30))
    assert ((subjects.died == 1) & (subjects.years < 4)).mean() == pytest.approx(0.45, abs=0.03)


@pytest.mark.long
def test_the_right_model_is_seldom_flagged_although_withdrawal_follows_the_marker():
    rates = warp_speed("strong", 60, Workers()).query("check not in ('study', 'any')")
    assert 0.03 < rates.flagged.mean() <= 0.07
    # With 60 studies, one statistic's rate has a standard error of 0.04.
    assert rates.flagged.max() < 0.25


@pytest.mark.parametrize(
    "row",
    [
        "without_exponential",
        *(pytest.param(r, marks=pytest.mark.long) for r in ("hazard", "unforeseen")),
    ],
)
def test_a_departure_is_found(row):
    rates = ROWS[row].of_interest(warp_speed(row, 40, Workers()))
    assert rates.flagged.max() >= 0.8


@pytest.mark.long
def test_estimates_centre_on_the_truth_under_competing_risks_slopes_and_late_entry():
    found = estimates.summary(25, 300, Workers())
    # With 25 studies, a bias has a standard error of 0.2 SE.
    assert found.bias_in_se.abs().max() < 0.7
    assert found.coverage.mean() > 0.9


def test_the_estimands_truths_are_what_a_large_simulated_trial_shows():
    row = replace(estimands.ROWS["informative"], size=20_000)
    tables = estimands.simulate(row, np.random.default_rng(0))
    subjects = tables["subjects.csv"]
    truths = estimands.truths("informative", subjects.severe.mean())
    # Nobody is censored in the first year, so plain means estimate these, each to about 0.003.
    for arm, own in subjects.groupby("arm"):
        seen = {event: (own.status == event) & (own.end <= 1) for event in row.events}
        for name, values in (seen | {"rmst": own.end.clip(upper=1)}).items():
            assert values.mean() == pytest.approx(truths[name, 1, str(arm), "value"], abs=0.01)
        stayed = tables["visits.csv"].query("t == 1").merge(own).y
        assert stayed.mean() == pytest.approx(truths["event_free", 1, str(arm), "value"], abs=0.035)


@pytest.mark.parametrize(("row", "count"), [("informative", 49), ("binary", 8), ("robust", 7)])
@pytest.mark.long
def test_estimands_centre_on_the_truth_and_cover_it(row, count):
    found = estimands.coverage(row, 12, Workers())
    assert len(found) == count
    assert not found.no_interval.any()
    # With 12 studies, a bias has a standard error of 0.3 SE.
    assert found.bias_in_se.abs().max() < 1
    assert found["robust_coverage" if row == "robust" else "coverage"].mean() > 0.85


@pytest.mark.long
def test_with_30_subjects_the_association_is_too_large_and_a_run_says_so():
    found = estimands.small_sample_bias(30, 1, 40, Workers())
    assert found["mean"].between(0.05, 0.6).all()
