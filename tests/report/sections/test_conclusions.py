"""The report claims no more of a conclusion than was compared, and says which one it means."""

import pytest

from jmreport.results.answer.alternatives import ModelResult
from jmreport.results.answer.estimands import EstimandRow, ReplicatedEstimate, TippingRow
from tests.report.examples import changed
from tests.report.sections.test_answers import model, risk, row, said, tipping


@pytest.mark.parametrize(
    ("difference", "scale", "changes"),
    [(-0.04, "increasing", True), (0.2, "decreasing", False), (-0.2, "decreasing", True)],
)
def test_another_scale_counts_in_the_conclusion_and_has_no_move(difference, scale, changes):
    other = model("other", 90, risk(difference, scale=scale))
    text = said(alternatives=(model("primary", 100), other))
    assert ("Under other the conclusion changes" in text) == changes
    assert "On another scale" in text
    assert "he estimate moves" not in text


def test_the_summary_counts_the_alternatives_that_were_not_compared():
    apart = model("apart", 90, risk(not_comparable="it counts days"))
    broken = ModelResult(name="broken", failure="no step helps")
    text = said(alternatives=(model("primary", 100), model("near", 99, risk()), apart, broken))
    assert "stays on its side of zero under 1 of the 3 alternatives." in text
    assert text.count("For 2 of the 3 alternatives there is no value to compare: apart and") == 2


def test_a_tipping_point_names_its_own_comparison_among_three_arms():
    rows = (*risk().rows, row(0.31, 0.03, "high", "value"), row(0.01, 0.04, "high"))
    below = TippingRow(shift=0.25, estimate=-0.1, lower=-0.2, upper=0)
    point = tipping("both", 2.5, level="high", compared="high", opposite_point=below)
    models = (model("primary", 100), model("near", 99, risk()))
    text = said(risk(rows=rows), tipping_points=(point,), alternatives=models)
    assert "With arm = high the difference is 1.0 percentage points (95% interval −7.0" in text
    assert "The interval for arm = active stays on its side" in text
    assert (
        "by 5 weeks (arm = high against placebo), the interval of −7.0 to 9.0 percentage points "
        "takes in zero. It would leave out zero if the 3 subjects with arm = high who left early "
        "had a hazard 0.250"
    ) in text
    assert ", or a hazard 2.50 times" in text


def test_a_withheld_or_held_estimand_says_why():
    lost = EstimandRow(time=5, level="active", quantity="difference", estimate=-0.3, rests_on="b")
    text = said(risk(rows=(*risk().rows[:2], lost)), risk(name="given", held=True))
    assert text.count("The interval and p are withheld: they rest on b, for which") == 3
    assert text.count("This is held by design, and is no finding") == 1


def test_few_refits_cannot_rule_a_bias_out():
    usual = {"name": "b", "truth": 1, "bias": 0, "sd": 1, "median_se": 1, "coverage": 0.95}
    few = ReplicatedEstimate(bias_error=0.2, replicates=25, **usual)
    text = said(replicated_estimates=(few,))
    assert "is inconclusive. None clearly is, but with 25 refits" in text
    assert "the Monte Carlo error of a bias is 0.20 of the SD." in text
    many = changed(few, bias_error=0.02, replicates=2500)
    assert "No estimate below is off by more than a tenth" in said(replicated_estimates=(many,))
