"""A risk must carry its conditions, and its doubts, wherever it is shown."""

from typing import get_args

import pytest

from jmreport.results.predictions import Accuracy, AccuracyDifference, Doubt, Interval, Validation
from tests.report import examples
from tests.report.examples import landmark, posterior, prediction, results, wording


def described(*landmarks, fit=None, **fields):
    predictions = (prediction(*landmarks, **fields),)
    fit = fit or examples.fit()
    return wording(results(fit=fit, posterior=posterior(), predictions=predictions))


def test_risks_stand_with_their_contrasts_and_accuracy():
    text = described(landmark())
    assert "Risks over 0.5 weeks from landmark 0.5, for 5 subjects." in text
    assert "the AUC is 0.81 (0.70 to 0.90) and the Brier score 0.110, against 0.160" in text
    assert "S2 0.500 0.250 to 0.750 0.0050 0.450 0.550 S5 0.400" in text
    assert "farthest off for subject S2 (landmark 0.5): 0.450 for a risk of 0.500" in text
    assert "A hollow triangle has no interval" in text
    assert "before any of those risks is used" not in text


@pytest.mark.parametrize(
    ("measure", "value", "fault"),
    [
        ("calibration_slope", 0.4, "too extreme"),
        ("calibration_slope", 1.6, "too much alike"),
        ("observed_over_expected", 0.4, "too high"),
        ("observed_over_expected", 1.6, "too low"),
        ("observed_over_expected", 1.2, None),
    ],
)
def test_a_good_auc_does_not_hide_risks_that_are_miscalibrated(measure, value, fault):
    risks = landmark().events[0]
    interval = Interval(value=value, lower=value - 0.3, upper=value + 0.3)
    risks = examples.changed(
        risks, accuracy=examples.changed(risks.accuracy, **{measure: interval})
    )
    found = prediction(examples.changed(landmark(), events=(risks,)))
    text = examples.first_page(results(posterior=posterior(), predictions=(found,)))
    assert f"The risks are {fault}" in text if fault else "The risks are" not in text


def test_each_doubt_marks_its_risk_and_withholds_accuracy():
    doubts = (*get_args(Doubt)[:4], None)
    text = described(landmark(False, doubts=doubts), forecasts=(examples.forecast(),))
    assert text.count("4 of 5 predictions are inconclusive") == 2
    assert "S2 [0.500]" in text
    assert "Subject S2, landmark 0.5 weeks □ unstable weights" in text
    assert "farthest off for subject S5" in text
    assert "withheld at landmark 0.5, where there are inconclusive predictions." in text


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"extrapolated": True}, "Extrapolation: from landmark 0.5"),
        ({"greatest_draw": 1.2}, "Not every draw’s risk is known to lie between 0 and 1"),
        ({"grid_change": 0.02}, "The time grid may be too coarse"),
        ({"effects_ess": 90}, "random effects miss the limits for mixing"),
    ],
)
def test_a_numerical_fault_reaches_the_summary_and_the_finding(fields, warning):
    assert described(landmark(False, **fields)).count(warning) == 2


@pytest.mark.parametrize(
    ("imported", "sample", "sentence"),
    [
        (False, "in_sample", "Not kept out: the estimates were fitted to these very subjects"),
        (True, "in_sample", "the imported estimates may have been fitted to these very subjects"),
        (False, "new_patients", "It needs new patients from outside the study, whose times"),
        (False, "folds", "with an event in the window and someone followed event-free"),
    ],
)
def test_the_sample_is_stated_and_accuracy_is_not_claimed(imported, sample, sentence):
    fit = examples.fit(imported=imported)
    text = described(landmark(False), fit=fit, parameters="estimates", sample=sample, folds=2)
    assert sentence in text
    assert "Accuracy was not measured." in text
    assert "AUC" not in text


def test_new_patients_who_are_left_out_are_counted_and_the_studys_own_are_named():
    counts = Validation(in_study=1, no_outcome=2, in_doubt=0, usable=2)
    text = described(landmark(validation=counts), sample="new_patients")
    assert text.count("1 of the new patients cannot be told apart from the study’s own") == 2
    assert text.count("That leaves out 2 with no outcome.") == 2
    listed = landmark(False, validation=examples.changed(counts, withheld="listed"))
    assert "only some of the new patients were chosen" in described(listed, sample="new_patients")


def test_other_models_stand_beside_the_primary_or_say_why_not():
    place, gap = {"landmark": 0.5, "event": "surgery"}, Interval(value=0.1, lower=0.05, upper=0.2)
    scores = place | {"subjects": 5, "auc": 0.8, "brier": 0.1}
    rows = (
        AccuracyDifference(model="primary", **scores),
        AccuracyDifference(model="<b>", failure="it has other subjects", **place),
        AccuracyDifference(model="wide", auc_difference=gap, brier_difference=gap, **scores),
    )
    text = described(landmark(), differences=rows, difference_folds=10)
    assert "<b> Not compared: it has other subjects. wide 0.800 0.100 (0.050 to 0.200)" in text
    assert "the same 10 folds" in text


def test_risks_that_do_no_better_than_one_for_all_are_said_to():
    usual, warning = landmark(), "these risks do no better than one risk given to all"
    (risks,) = usual.events
    poor = examples.changed(risks, accuracy=examples.changed(risks.accuracy, null_brier=0.1))
    assert described(examples.changed(usual, events=(poor,))).count(warning) == 2
    assert warning not in described(usual)


def test_accuracy_stored_without_a_method_is_called_biased():
    usual = landmark()
    (risks,) = usual.events
    stored = Accuracy.model_validate(risks.accuracy.model_dump(exclude={"method"}))
    old = described(examples.changed(usual, events=(examples.changed(risks, accuracy=stored),)))
    new = described(usual)
    assert old.count("These accuracy figures are biased") == 3
    assert "biased" not in new
    for claim in ("Aalen–Johansen", "neither one’s future", "accuracy out of sample"):
        assert claim in new
        assert claim not in old
