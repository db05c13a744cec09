"""What the report says of estimands, alternatives, overturning sets and tipping points."""

import pytest

from jmreport.results.answer.alternatives import ModelResult
from jmreport.results.answer.estimands import (
    EstimandResult,
    EstimandRow,
    Overturning,
    ReplicatedEstimate,
    TippingResult,
    TippingRow,
)
from jmreport.results.study import HiddenColumnRecord
from tests.report.examples import SURGERY, changed, drawn_text, report, results, wording


def row(estimate, se, level="active", quantity="difference", **fields):
    ends = {"lower": estimate - 2 * se, "upper": estimate + 2 * se}
    fields |= {"p_value": None if quantity == "value" else 0.012, "se_robust": se}
    return EstimandRow(
        time=5, level=level, quantity=quantity, estimate=estimate, se=se, **ends | fields
    )


def risk(difference=-0.1, extrapolated=False, **fields):
    rows = (
        row(0.3, 0.03, "placebo", "value"),
        row(0.3 + difference, 0.03, "active", "value", extrapolated=extrapolated),
        row(difference, 0.04, extrapolated=extrapolated),
    )
    usual = {"name": "operated", "kind": "risk", "of": "surgery", "is_chance": True, "subjects": 4}
    usual |= {"treatment": "arm", "reference": "placebo", "rows": rows, "lead": 2}
    return EstimandResult(**usual | fields)


def model(name, aic, *estimands):
    usual = {"subjects": 4, "parameters": 5, "integration_error": 0.0001}
    likelihood = {"log_likelihood": 5 - aic / 2, "aic": aic, "bic": aic + 1}
    return ModelResult(name=name, estimands=estimands, **usual | likelihood)


def tipping(name, shift=None, **fields):
    rows = [TippingRow(shift=x, estimate=-0.1, lower=-0.2, upper=0) for x in (1, shift or 100)]
    usual = {"estimand": "operated", "level": "active", "compared": "active", "time": 5}
    usual |= {"on": "hazard", "leavers": 3, "subjects": 9, "rows": rows}
    return TippingResult(name=name, tipping_point=rows[1] if shift else None, **usual | fields)


def said(*estimands, **fields):
    return wording(results(estimands=estimands or (risk(),), **fields))


def test_a_risk_is_in_percent_and_its_difference_in_points():
    sentence = (
        "The risk of surgery by 5 weeks is 20.0% with arm = active and 30.0% with arm = placebo, "
        "a difference of −10.0 percentage points (95% interval −18.0 to −2.0; p 0.012)."
    )
    text = said()
    assert text.count(sentence) == 2, "in the summary and in its section"
    assert "These were not measured." in text
    assert "xtrapolated beyond" not in text


@pytest.mark.parametrize(("terms", "times"), [("week + armed", 2), ("week + week:arm", 0)])
def test_a_treatment_that_is_in_no_endpoint_behind_the_hazard_is_an_assumption(terms, times):
    data = results().data
    pain = changed(data.endpoints[0], formula=f"pain ~ {terms}")
    event = changed(data.events[0], association={"pain": ("value",)})
    found = changed(data, endpoints=(pain, *data.endpoints[1:]), events=(event,))
    assert said(data=found).count("assumes that arm has no effect on pain.") == times


def test_the_arms_are_rounded_as_their_difference_is():
    rows = row(0.888, 0.16, "placebo", "value"), row(0.312, 0.08, "active", "value")
    counts = risk(is_chance=False, is_count=True, rows=(*rows, row(-0.576, 0.18)))
    assert "is 0.31 with arm = active and 0.89 with arm = placebo" in said(counts)


def test_an_estimand_that_is_no_finding_says_so():
    failed = EstimandResult(name="lost", kind="rmst", failure="it is not finite")
    text = said(risk(0, zero_by_design=True), risk(name="late", extrapolated=True), failed)
    assert text.count("They are equal by design, and that is no finding") == 2
    assert "a difference of 0" not in text
    assert text.count("This is extrapolated beyond the times observed with arm = active.") == 1
    assert text.count("The estimand lost has no value: it is not finite.") == 2


@pytest.mark.parametrize(
    ("primary", "other", "sentence"),
    [
        (-0.1, -0.12, "The interval stays on its side of zero under the alternative."),
        (-0.1, -0.04, "the conclusion changes: the interval no longer lies wholly below zero."),
        (-0.1, 0.1, "the conclusion changes: the interval no longer lies wholly below zero."),
        (-0.04, -0.1, "Under other the conclusion changes: the interval leaves out zero."),
        (-0.04, 0.04, "The interval still takes in zero under the alternative."),
    ],
)
def test_the_conclusion_under_an_alternative(primary, other, sentence):
    models = (model("primary", 100), model("other", 90, risk(other)))
    text = said(risk(primary), alternatives=models)
    assert f"{sentence} The estimate moves by {abs(other - primary) / 0.04:.2f} SE." in text
    assert "By AIC, the alternative other fits better than the primary model, by 10.0." in text


def test_an_alternative_without_a_value_never_counts_as_agreeing():
    broken = ModelResult(name="broken", failure="no step helps")
    unlinked = model("unlinked", 120, risk(0, zero_by_design=True))
    text = said(alternatives=(model("primary", 100), broken, unlinked))
    assert "No alternative gives an interval to set beside it." in text
    assert "broken could not be fitted." in text
    assert "broken No value to compare: the fit failed." in text
    assert "unlinked No value to compare: it gives the treatment no effect." in text
    assert "stays on its side" not in text


def test_each_outcome_of_a_tipping_point():
    points = (
        tipping("tips", 2.5),
        tipping("lower", -1.5, on="values", window=1),
        tipping("holds"),
        tipping("complete", leavers=0, rows=()),
        tipping("broken", failure="it overflowed", rows=()),
    )
    text, leavers = said(tipping_points=points), "the 3 subjects with arm = active who left early"
    assert f"reaches zero if {leavers} had a hazard 2.50 times the model’s" in text
    assert f"reaches zero if {leavers} had values lower by 1.50 than the model gives them" in text
    assert f"placebo) if {leavers} then had anything from 0.01 to 100 times the model’s" in text
    assert "complete. Nobody with arm = active left early" in text
    assert text.count("The tipping point broken has no value: it overflowed.") == 2


def test_the_axis_of_a_shifted_hazard_gives_factors_and_not_their_logs():
    found = results(estimands=(risk(),), tipping_points=(tipping("holds"),))
    assert {"1", "10", "100"} <= set(drawn_text(report(found).html()))


def test_each_outcome_of_the_search_for_an_overturning_set():
    usual = Overturning(unit="subject", units=40, searched=20, right_model=(4, 7, 11))
    found = (
        changed(usual, removed=("S2", "S4"), after=row(-0.07, 0.04), one_step=2),
        changed(usual, unit="site", removed=tuple("ABCDE"), after=row(0.1, 0.04), one_step=5),
        changed(usual, unit="region"),
        changed(usual, unit="ward", searched=3, failure="a refit failed"),
    )
    text = said(overturning=found)
    picked = "of the 40, picked to change the conclusion, the interval"
    assert f"Without 2 subjects {picked} takes in zero." in text
    assert "The refit gives −7.0 percentage points (95% interval −15.0 to 1.0)." in text
    assert "typically 7, and from 4 to 11 in nine studies of ten. So this conclusion is" in text
    assert text.count("more easily changed than the model expects") == 1
    assert f"Without 5 values of site {picked} lies on the other side of zero." in text
    assert "No set of up to 20 values of region was found" in text
    assert "The search over ward stopped after 3: a refit failed." in text


def test_bias_and_undercoverage_are_named_only_beyond_monte_carlo_error():
    usual = {"truth": 1, "bias_error": 0.02, "sd": 0.3, "median_se": 0.3, "replicates": 200}
    rows = (
        ReplicatedEstimate(name="off", bias=-0.2, coverage=0.85, **usual),
        ReplicatedEstimate(name="near", bias=0.05, coverage=0.92, **usual),
    )
    text = said(replicated_estimates=rows)
    assert "In them, off is too low by 0.20. The interval" in text
    assert "covers the truth too seldom for off (85%)." in text


def test_the_summary_says_what_may_bias_a_hazard():
    found = results()
    event = changed(SURGERY, unconfirmed=3, unconfirmed_competing=2)
    hidden = HiddenColumnRecord(event="surgery", column="on", not_at_entry=4)
    data = changed(found.data, events=(event,), hidden_columns=(hidden,))
    summary = wording(changed(found, data=data)).partition("Does the model fit?")[0]
    assert "1 subject was censored and 2 subjects had a competing event" in summary
    assert "For 4 subjects that is not the value at entry" in summary


def test_one_unit_of_time_is_singular():
    estimand = risk()
    estimand = changed(estimand, rows=tuple(changed(row, time=1) for row in estimand.rows))
    assert "by 1 week is" in wording(results(estimands=(estimand,)))
