"""Exact shifts, approximations and failures must stay apart."""

import numpy as np

from jmreport.report.views.shifts import view
from jmreport.results.influence import Crossing, DeletionResult, FailedRefit
from tests.report.examples import card, changed, deletion, follow_up, results, wording

SUBJECTS = ("S1", "S2", "S3", "S4")


def with_a_failure():
    """S1 is exact, S2's refit failed, S3 was not refitted, and S4 has no value at all."""
    return deletion(
        exact=(0.4, None, None, None),
        one_step=(0.3, 77.0, 0.2, None),
        refitted=2,
        failed_refits=(FailedRefit(unit="S2", cause="surgery.age runs off to infinity"),),
    )


def test_a_failed_refit_is_never_shown_as_its_one_step_value():
    seen = view(with_a_failure())
    np.testing.assert_array_equal(seen.leading.shown, [0.4, np.nan, 0.2, np.nan])
    assert seen.leading.is_exact.tolist() == [True, False, False, False]
    assert seen.largest_of("S2") is None
    assert seen.without_value == 1


def test_failures_and_approximations_qualify_the_finding():
    cases = (card("S2"), card("S3"))
    text = wording(
        results(deletions=(with_a_failure(),), follow_up=follow_up(SUBJECTS), cases=cases)
    )
    assert "A refit failed without subject S2; its influence there is unknown" in text
    assert "No single deletion that could be computed carries" in text
    assert "judged by one-step values where there was no refit" in text
    assert "the refit failed (surgery.age runs off to infinity)" in text
    assert "0.20 SE in surgery.age (one-step)" in text
    assert "77.0" not in text


def test_a_crossing_names_its_group_and_the_side_of_zero():
    crossing = Crossing(
        unit="S2", parameter="surgery.age", exact=True, estimate=0.275, lower=-0.215, upper=0.765
    )
    text = wording(results(deletions=(deletion(unit="site", crossings=(crossing,)),)))
    assert "across zero: that of surgery.age, which then includes zero. See site S2." in text
    assert "−0.215 to 0.765 inside exact" in text
    assert "Each interval has the SE after the deletion: the refit’s own" in text


def test_a_crossing_in_the_cox_model_is_not_put_down_to_the_joint_fit():
    crossing = Crossing(
        unit="S2", parameter="surgery.age", exact=True, estimate=0.6, lower=0.11, upper=1.09
    )
    text = wording(results(deletions=(deletion("risk_set", crossings=(crossing,)),)))
    assert text.count("single deletion carries") == text.count("In the Cox model, a single") == 3
    assert "risk_set (Cox model), the largest shift in each parameter" in text
    assert "risk_set (Cox model), intervals carried across zero" in text


def test_a_deletion_that_could_not_be_made_claims_nothing():
    failed = DeletionResult(
        id="deletions.cox", kind="risk_set", ties="efron", unit="subject", failure="no events"
    )
    text = wording(results(deletions=(failed,)))
    assert "The deletion cox could not be made: no events." in text
    assert "carries" not in text


def test_the_largest_shift_is_named_even_where_it_is_in_no_coefficient():
    usual = deletion()
    sigma = changed(
        deletion(exact=(0, 0, -24.0, 0)).shifts[0], parameter="pain.sigma", is_coefficient=False
    )
    spread = changed(sigma, parameter="sd(pain.Intercept)", exact=(), one_step=())
    spread = changed(spread, largest_unit="S1", largest_shift=3.0)
    found = changed(usual, shifts=(sigma, spread, *usual.shifts))
    seen = view(found)
    assert [seen.reach(column) for column in seen.columns] == [24.0, 0.9]
    text = wording(results(deletions=(found,), cases=(card("S1"),)))
    assert text.count("any parameter is −24.00 SE in pain.sigma, without subject S3") == 3
    assert text.count("in a coefficient is −0.90 SE in surgery.age, without subject S2") == 3
    assert "It also moves sd(pain.Intercept), by 3.00 SE" in text


def test_a_subject_that_fails_under_two_deletions_is_named_once():
    both = (with_a_failure(), changed(with_a_failure(), id="deletions.again"))
    assert "A refit failed without subject S2; its" in wording(results(deletions=both))


def test_a_long_list_of_crossings_keeps_every_parameter_and_leads_with_the_exact():
    first = Crossing(unit="A", parameter="pain.week", exact=False, estimate=0.6, lower=0.1, upper=1)
    many = [changed(first, unit=f"A{k}", estimate=0.6 + k / 100) for k in range(30)]
    last = changed(first, unit="Y", exact=True), changed(first, unit="Z", parameter="surgery.age")
    (age,) = deletion().shifts
    found = deletion(shifts=(changed(age, parameter="pain.week"), age), crossings=(*many, *last))
    text = wording(results(deletions=(found,)))
    assert "See subject Y, subject Z (one-step), subject A29 (one-step) and 29 more" in text
    assert "surgery.age Z 0.600" in text


def test_failing_to_delete_a_stratum_is_not_blamed_on_its_records():
    blank = changed(deletion().shifts[0], largest_unit=None, largest_shift=None)
    lost = tuple(FailedRefit(unit=unit, cause="no baseline") for unit in SUBJECTS)
    found = results(deletions=(deletion(unit="site", shifts=(blank,), failed_refits=lost),))
    event = changed(found.data.events[0], strata=("site",))
    text = wording(changed(found, data=changed(found.data, events=(event,))))
    assert "Each site has a baseline hazard of its own" in text
    assert "Check those records" not in text
    assert "the largest shift in each parameter" not in text


def test_groups_of_different_columns_are_not_paired_by_their_labels():
    def compared(first, second):
        pair = deletion("conditional", unit=first), deletion("full", unit=second)
        return "Conditional against full" in wording(results(deletions=pair))

    assert compared("site", "site")
    assert not compared("site", "region")
