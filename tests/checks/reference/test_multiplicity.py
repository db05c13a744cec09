"""Adjustment over a whole report, and judging a statistic given the visits."""

import numpy as np
import pytest

from jmreport.checks.reference.given_visits import explained_by_visits
from jmreport.checks.reference.multiplicity import adjusted_across, multiplicity
from tests.report.examples import check, statistic


def flag(p_adjusted, kind="dispersion"):
    return statistic(kind, "flagged", p_value=0.01, p_adjusted=p_adjusted)


def test_each_further_set_of_replicates_multiplies_the_adjusted_p():
    refit = check("residuals.a", flag(0.005), flag(0.02), flag(0.6))
    same, fixed = (
        check("residuals.b", flag(0.3)),
        check("residuals.c", flag(0.3), reference="fixed"),
    )
    unjudged = check("residuals.d", statistic(verdict="inconclusive"), reference="posterior")
    for others, expected in (
        ([same, unjudged], [0.01, 0.02, 0.6]),
        ([same, fixed], [0.01, 0.04, 1]),
    ):
        found = adjusted_across([refit, *others])[0]
        assert [each.p_adjusted for each in found.statistics] == pytest.approx(expected)


@pytest.mark.parametrize(("p_within", "doubted"), [(0.02, True), (0.03, False)])
def test_only_a_process_that_fails_after_adjustment_raises_doubt(p_within, doubted):
    checks = (
        check("residuals.population", flag(0.5), rests_on_visits=True, reference="fixed"),
        check("residuals.sequential", flag(0.5)),
        check("dropout.outcomes", flag(p_within, "leaving")),
    )
    assert [each.in_doubt for each in adjusted_across(checks)] == [doubted, False, False]


def test_a_check_that_could_never_flag_after_adjustment_is_named():
    checks = [check(f"residuals.r{count}", flag(0.5), replicates=count) for count in (39, 59, 200)]
    assert multiplicity(checks).out_of_reach == ("residuals.r39",)


def test_what_the_visits_explain_is_taken_out_and_nothing_else():
    rng = np.random.default_rng(0)
    summaries, noise = rng.normal(size=(201, 30)), rng.normal(size=(201, 100))
    values = np.column_stack([noise, noise[:, 0] + 2 * summaries[:, 3] - summaries[:, 7]])
    values[5], summaries[9] = np.nan, np.nan
    left = np.delete(values - explained_by_visits(values, summaries), [5, 9], axis=0)
    noise = np.delete(noise, [5, 9], axis=0)
    assert np.corrcoef(left[:, -1], noise[:, 0])[0, 1] > 0.95
    assert np.mean((left[:, :-1] == noise).all(axis=0)) > 0.75


def test_the_observed_data_are_treated_as_any_replicate_is():
    rng = np.random.default_rng(1)
    summaries, order = rng.normal(size=(60, 8)), rng.permutation(60)
    values = summaries[:, :3] + rng.normal(size=(60, 3))
    np.testing.assert_allclose(
        explained_by_visits(values[order], summaries[order]),
        explained_by_visits(values, summaries)[order],
    )
