"""Baselines, strata, competing risks and associations, against R's glm, survival and JM."""

import pandas as pd
import pytest

from jmreport import InputError
from jmreport.engine import plan
from tests.studies import analysed, reference, variant

KNOTS = {"knots": [2, 5]}


def survival(also=None, **death):
    events = {"death": {"status": "dead", "formula": "~ drug + age"} | death} | (also or {})
    censored = ["alive"] + ["transplant"] * (not also)
    return {"time": "years", "status": "status", "censored": censored, "events": events}


def linked(*forms, **others):
    return survival(association={"bilirubin": ["value", *forms]}, **others)


EXPONENTIAL = {"formula": "~ age", "baseline": "exponential"}
MODELS = {
    "piecewise_strata": survival(
        formula="~ age", strata="sex", baseline={"kind": "piecewise"} | KNOTS
    ),
    "exponential_competing": survival(
        {"transplant": {"status": "transplant"} | EXPONENTIAL}, **EXPONENTIAL
    ),
    "slope": linked("slope"),
    "area": linked("area"),
    "by_drug": linked("value:drug"),
    "piecewise": linked(baseline={"kind": "piecewise"} | KNOTS),
    "spline": linked(baseline={"kind": "spline"} | KNOTS),
}


def expected_of(model):
    return reference("hazards.estimates").query("model == @model").set_index("parameter")


@pytest.mark.parametrize("model", MODELS)
def test_estimates_and_errors(model, tmp_path):
    spec, expected = variant("pbc-bilirubin", tmp_path, survival=MODELS[model]), expected_of(model)
    found = analysed(spec).tables["estimates"].set_index("parameter").loc[expected.index]
    assert ((found.estimate - expected.estimate) / expected.se).abs().max() < 0.03
    assert (found.se / expected.se - 1).abs().max() < 0.02


def test_the_cox_model_keeps_the_strata(tmp_path):
    sections = {"survival": survival(strata="sex"), "deletions": {"d": {"kind": "risk_set"}}}
    found = analysed(variant("pbc-bilirubin", tmp_path, **sections)).results.deletions[0].shifts
    for shifts in found:
        expected = expected_of("cox_strata").loc[shifts.parameter]
        assert (shifts.estimate, shifts.se) == pytest.approx((expected.estimate, expected.se), 1e-4)
    assert len(found) == 2


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (survival(baseline={"kind": "piecewise", "knots": [365]}), "knot 365 is not between 0 and"),
        (survival(baseline={"kind": "spline", "knots": [14.1]}), "no event between the knots 14.1"),
        (survival(baseline={"kind": "spline", "knots": [3, 2]}), "do not rise"),
        (survival(baseline={"kind": "spline", "knots": 2.5}), "neither a whole number nor a list"),
        (survival(baseline={"knots": 2}), "weibull baseline takes no `knots`"),
        (survival(strata="drug"), "drug is collinear with the stratum drug=1"),
        (survival(strata="age", formula="~ 1"), "factor needs from 2"),
        (survival(strata="albumin"), "albumin"),
        (linked("value*drug"), "not one association"),
        (linked("value:drug + age"), "not one term"),
        (linked("slop"), "Did you mean 'slope'"),
    ],
)
def test_a_hazard_that_cannot_be_fitted_is_refused(tmp_path, event, words):
    with pytest.raises(InputError, match=words):
        plan(variant("pbc-bilirubin", tmp_path, survival=event))


def test_a_slope_needs_a_random_slope(tmp_path):
    endpoints = {"bilirubin": {"family": "gaussian", "formula": "bili ~ year", "random": "~ 1"}}
    with pytest.raises(InputError, match="no random slope"):
        plan(variant("pbc-bilirubin", tmp_path, survival=linked("slope"), endpoints=endpoints))


def test_a_case_card_counts_the_risk_sets_of_its_own_stratum(tmp_path):
    sections = {"survival": survival(strata="sex"), "deletions": {"d": {"kind": "risk_set"}}}
    card = analysed(variant("pbc-bilirubin", tmp_path, **sections)).results.cases[0]
    subjects = pd.read_csv(tmp_path / "data/subjects.csv", index_col="id")
    alike = subjects[subjects.sex == subjects.sex[int(card.subject)]]
    (held,) = card.risk_sets
    assert held.sizes == tuple(sum(alike.years >= time) for time in held.times) != ()
