"""A changing spread in families that are not normal, against glmmTMB: tests/reference/spread.R."""

import pytest

import jmreport
from tests.studies import own_study, reference

FAMILIES = ["student_t", "gamma", "beta", "negative_binomial", "zero_inflated_negative_binomial"]


@pytest.mark.parametrize("family", FAMILIES)
def test_estimates_errors_and_likelihood_are_those_of_a_dispformula(tmp_path, family):
    endpoint = {"family": family, "formula": f"{family} ~ t + arm", "spread": "~ t + arm"}
    spec = own_study(tmp_path, {"visits": reference("spread.trial")}, endpoints={"y": endpoint})
    fit = jmreport.fit(spec)
    theirs = reference("spread.estimates").query("family == @family").set_index("parameter")
    assert fit.log_likelihood == pytest.approx(theirs.estimate.log_likelihood, abs=0.001)
    ours, theirs = fit.estimates, theirs.drop("log_likelihood")
    assert set(ours.index) == set(theirs.index)
    assert ((ours.estimate - theirs.estimate) / theirs.se).abs().max(skipna=False) < 0.03
    assert (ours.se / theirs.se - 1).abs().max(skipna=False) < 0.01
