"""The sentences must follow the results, and a failure must never read as a pass."""

import re
from dataclasses import replace
from typing import get_args

import pytest

from jmreport.results.checks import Label, Reason, Statistic
from jmreport.results.fit import BoundaryRecord
from jmreport.results.influence import TrajectoryRecord
from tests.report import examples
from tests.report.examples import changed, check, curve, results, statistic, wording


def test_flags_are_counted_by_chance_and_after_adjustment():
    found = check(
        "residuals.all",
        statistic("dispersion", "flagged"),
        statistic("serial_correlation", "flagged", observed=0.5, p_adjusted=0.3),
        statistic("zeros"),
        statistic("mean", "inconclusive", reason="too_sparse"),
    )
    text = wording(results(found))
    assert "Of 3 statistics judged, 2 were flagged, where chance gives 0.15; 1 remains" in text
    assert "found 1 problem. The model: Understates the scatter of pain (Figure 1)." in text
    assert "It is possible that the model: Overstates how alike" in text
    assert "Flagged, also after adjustment: variance (higher in the data)." in text
    assert "Flagged only before adjustment: serial correlation (lower in the data)." in text


def test_a_failed_fit_reads_as_a_failure():
    row = Statistic(label=Label(kind="all"), verdict="inconclusive", reason="fit_failed")
    checks = [changed(c, statistics=(row,), scatters=()) for c in examples.every_check()]
    fit = examples.fit(examples.PARAMETERS, converged=False, failure="no step helps")
    text = wording(results(*checks, fit=fit))
    assert "The fit failed: no step helps. Nothing was checked" in text
    assert "No statistic could be judged" in text
    assert "None of these was made" in text
    assert "simulated studies" not in text
    assert text.count("no fit") == len(examples.PARAMETERS)
    assert not re.search(r"The fit converged|likelihood converged|not flagged", text)


def test_a_check_that_failed_gives_its_cause_and_no_verdict():
    row = Statistic(label=Label(kind="all"), verdict="inconclusive", reason="check_failed")
    found = results(check("residuals.all", row, failure="a worker was lost"))
    text = wording(found)
    assert not found.complete
    assert "The run is incomplete: Residuals: all failed, and gave no verdict." in text
    assert "Residuals: all. It failed: a worker was lost." in text
    assert "could not be sampled" not in text


def test_a_boundary_and_every_missing_standard_error_are_explained():
    boundary = BoundaryRecord(kind="zero_variance", parameter="sd(pain.Intercept)")
    text = wording(
        results(fit=examples.fit((boundary.parameter, "pain.week"), boundaries=(boundary,)))
    )
    assert "sd(pain.Intercept) has fallen to zero" in text
    assert "sd(pain.Intercept) 0.500 boundary" in text
    assert "pain.week β1 0.500 unavailable" in text
    assert "The fit converged" not in text


def test_each_reason_for_no_verdict_is_given():
    reasons = [reason for reason in get_args(Reason) if not reason.endswith("_failed")]
    rows = [statistic("mean", "inconclusive", group=why, reason=why) for why in reasons]
    text = wording(results(check("residuals.all", *rows)))
    assert text.count("No verdict on 1 statistic:") == len(reasons)
    assert text.count("[0.600]") == len(reasons)
    assert "not flagged" not in text.partition("Residuals of each endpoint Taken")[2]


@pytest.mark.parametrize(
    ("checks", "sentence"),
    [
        ((), "No checks were run, so this report says nothing"),
        ((check("dropout.outcomes"),), "Dropout had nothing to test in these data."),
        ((check("residuals.all", statistic()),), "Whether dropout depends on outcomes was not"),
    ],
)
def test_what_was_not_tested_is_said(checks, sentence):
    text = wording(results(*checks))
    assert sentence in text
    assert "Every statistic received a verdict" not in text


def test_dropout_puts_the_other_verdicts_in_doubt():
    dropout = check("dropout.outcomes", statistic("visit_gap", "flagged", observed=0.5))
    text = wording(results(check("residuals.all", statistic(), in_doubt=True), dropout))
    assert "Residuals: all †" in text
    assert "Residuals: all, verdicts in doubt" in text
    assert "After a higher residual of pain, the next visit comes sooner" in text


def test_a_gap_is_put_down_to_the_endpoint_that_has_it_and_not_to_its_predictor():
    gap = statistic("missing", "flagged")
    dropout = check("dropout.outcomes", changed(gap, label=changed(gap.label, against="grade")))
    text = wording(results(check("residuals.all", statistic(), in_doubt=True), dropout))
    assert "flagged (missing value of grade, as predicted by pain)" in text
    assert "As predicted by pain Missing value of grade" in text


def test_a_caption_counts_the_curves_that_leave_their_envelopes_and_panels_say_what_they_are():
    text = wording(results(examples.every_check()[2]))
    assert "leaves its envelope, as 1 of 2 does. Ordering A is pain → swelling." in text
    assert "QQ curve, swelling first" in text


def test_a_post_hoc_check_is_marked_wherever_it_is_named():
    row = statistic("discrepancy", "flagged", of=(), replicate_values=(1, 2))
    text = wording(results(check("discrepancies.late", row, expression="x", prespecified=False)))
    assert text.count("Discrepancy: late") == text.count("Discrepancy: late (post hoc)") >= 5


def test_a_one_sided_range_has_one_end_and_lost_replicates_are_counted():
    row = statistic("discrepancy", of=(), replicates_undefined=3)
    found = check(
        "discrepancies.high", row, expression="x", alternative="greater", failed_replicates={"z": 2}
    )
    text = wording(results(found))
    assert "up to 1.200" in text
    assert "0.800" not in text
    assert "3 undefined" in text
    assert "Of 200 replicates, 2 failed: z (2)." in text


def test_the_event_finding_says_where_and_on_which_side():
    row = statistic("incidence", "flagged", of=("surgery",), curve=curve(0.05, 0.2, 0.4, 0.5))
    text = wording(results(check("events.incidence", row)))
    assert "lower than the model allows at 1.00 weeks" in text
    assert "higher than the model allows at 2 of 4 times, the first at 3.00" in text


def test_a_commit_with_changes_is_not_taken_to_identify_the_spec():
    provenance = changed(examples.PROVENANCE, git_commit="0a1b2c3", git_dirty=True)
    made = replace(examples.report(results(*examples.every_check()[:1])), provenance=provenance)
    text = examples.text_of(made.html())
    assert "at commit 0a1b2c3, with uncommitted changes" in text
    assert "jmreport verify DIR --rerun" in text
    assert "CHECK may be residuals.all, with K from 1 to 200" in text
    assert "master: 20240229; randomizations: 20*" in text


def test_imported_estimates_are_not_called_a_fit():
    text = wording(results(fit=examples.fit(examples.PARAMETERS, imported=True)))
    assert "nothing was maximized here" in text
    assert "refined on the log-likelihood alone" in text
    assert text.partition("These belong to")[2].count("not given") == len(examples.PARAMETERS)
    assert not re.search(r"converged|observed information|0\.02 SE", text)


def test_endpoints_measured_once_have_no_visits_and_keep_their_labels():
    grade = examples.endpoint("grade", family="ordinal", levels=("mild", "fair", "severe"))
    once = tuple(changed(e, repeated=False, random=None) for e in (examples.endpoint(), grade))
    gap = statistic("missing", "flagged")
    gap = changed(gap, label=changed(gap.label, against="grade"))
    pair = statistic("pearson", "flagged", of=("pain", "grade"), group="pain > grade")
    seen = TrajectoryRecord(endpoint="grade", times=(0,), observed=(2,), grid=(0,), fitted=(0.6,))
    found = results(
        check("sequential.both", pair, target="sequential", in_doubt=True),
        check("dropout.outcomes", gap),
        deletions=(examples.deletion(),),
        cases=(changed(examples.card("S2"), trajectories=(seen,), risk_sets=()),),
    )
    text = wording(changed(found, data=changed(found.data, endpoints=once)))
    assert "With a higher residual of pain, grade is missing more often" in text
    assert "grade: observed severe, fitted mean between mild and fair." in text
    assert not re.search(r"same visit|visit-level|next visit|visits were", text)


def test_each_kind_of_boundary_is_described():
    kinds = get_args(BoundaryRecord.model_fields["kind"].annotation)
    boundaries = [BoundaryRecord(kind=kind, parameter="pain.week") for kind in kinds]
    text = wording(results(fit=examples.fit(boundaries=boundaries)))
    assert "singular, although no single correlation is near ±1" in text
    assert "pain.week cannot be estimated from these data" in text


@pytest.mark.parametrize("discrete", [True, False])
def test_the_note_on_randomized_residuals_follows_the_record_and_not_the_familys_name(discrete):
    found = results(check("residuals.population", statistic()))
    data = changed(found.data, endpoints=(examples.endpoint(family="new", discrete=discrete),))
    assert ("randomized within the jumps" in wording(changed(found, data=data))) == discrete
