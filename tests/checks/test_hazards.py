"""The checks of a hazard's terms, by hand and on studies whose fault is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jmreport
from jmreport.checks.martingales import PERIODS, Martingales
from jmreport.checks.sample import Sample
from jmreport.engine import plan
from jmreport.results.checks import flags_in_order
from tests.report.examples import wording
from tests.studies import analysed, own_study

MENTAL = Path(__file__).parents[3] / "shared/data/mental"
FEW = {"replicates": 59}


def survival(folder, time, formula, checks=FEW, **columns):
    table = {"id": range(len(time)), "end": np.minimum(time, 4), "died": 1 * (time < 4)} | columns
    events = {"death": {"status": 1, "formula": formula, "baseline": "exponential"}}
    section = {"time": "end", "status": "died", "censored": 0, "events": events}
    return own_study(folder, {"subjects": table}, survival=section, automatic_checks=checks)


def leading(analysis):
    check, statistic = flags_in_order(analysis.results.checks)[0]
    assert check.holds(statistic)
    return check.id, statistic.label.name


def test_a_periods_score_is_its_events_less_the_arms_share_of_the_hazard(tmp_path):
    rng = np.random.default_rng(0)
    arm, time = np.arange(200) % 2, rng.exponential(3, 200)
    study = plan(survival(tmp_path, time, "~ arm", arm=arm)).fitted()
    sample = Sample(study, study.fit.data, study.fit.theta, 0)
    found = Martingales.of(sample, study.fit.model.structure.causes[0])
    scores, variances = found.scores(found.covariate(0))
    edges = [0, *np.quantile(time[time < 4], np.arange(1, PERIODS) / PERIODS), 4]
    for k in range(PERIODS):
        dies = (time > edges[k]) & (time <= edges[k + 1])
        hazard = (time.clip(edges[k], edges[k + 1]) - edges[k]) * np.exp(
            study.fit.estimates[1] * arm
        )
        share = hazard @ arm / hazard.sum()
        assert scores[k] == pytest.approx(dies @ arm - dies.sum() * share)
        assert variances[k] == pytest.approx(dies.sum() * share * (1 - share))


def test_crossing_hazards_are_blamed_on_the_arm_and_not_on_age(tmp_path):
    rng = np.random.default_rng(0)
    arm, spent = np.arange(300) % 2, rng.exponential(4, 300)
    time = np.where(arm, np.where(spent < 3, spent / 3, 1 + 3 * (spent - 3)), spent)
    analysis = analysed(survival(tmp_path, time, "~ arm + age", arm=arm, age=rng.normal(size=300)))
    verdicts = analysis.tables["checks"].set_index("statistic").verdict
    assert verdicts["proportional_hazards(death, arm)"] == "flagged"
    assert (
        verdicts["proportional_hazards(death, age)"]
        == verdicts["form(death, age)"]
        == "not flagged"
    )
    assert "form(death, arm)" not in verdicts
    assert "Its log hazard ratio is higher early than late" in wording(analysis.results)


@pytest.mark.long
def test_a_wrong_baseline_is_blamed_on_no_term(tmp_path):
    rng = np.random.default_rng(0)
    age = rng.normal(size=400)
    analysis = analysed(
        survival(tmp_path, 2 * (rng.exponential(np.exp(-age))) ** 0.4, "~ age", age=age)
    )
    assert leading(analysis) == ("events.incidence", "incidence(death)")
    assert not analysis.results.check("events.proportional_hazards").count("flagged")


def test_a_bent_covariate_is_blamed_on_its_form(tmp_path):
    rng = np.random.default_rng(0)
    age = rng.uniform(-2, 2, 300)
    analysis = analysed(
        survival(tmp_path, rng.exponential(8 * np.exp(-0.5 * age**2)), "~ age", age=age)
    )
    assert leading(analysis)[0] == "events.form"
    assert "the log hazard of death bends upwards in age" in wording(analysis.results)


def test_incidence_is_checked_by_each_factor_and_by_the_columns_asked_for(tmp_path):
    rng = np.random.default_rng(0)
    arm, site = rng.choice(["a", "b"], 300), rng.integers(0, 2, 300)
    columns = {"arm": arm, "site": site, "age": rng.normal(size=300)}
    spec = survival(
        tmp_path, rng.exponential(6 / 4**site), "~ arm + age", FEW | {"by": "site"}, **columns
    )
    found = {
        s.label.group: s.verdict
        for s in analysed(spec).results.check("events.incidence").statistics
    }
    assert list(found) == ["", "arm=a", "arm=b", "site=0", "site=1"]
    assert found["site=0"] == found["site=1"] == "flagged"


@pytest.mark.parametrize(
    ("by", "message"), [("sight", "site"), ("age", "groups"), ("died", "died")]
)
def test_a_column_that_makes_no_subgroups_is_refused(tmp_path, by, message):
    columns = {"site": np.arange(300) % 3, "age": np.arange(300)}
    with pytest.raises(jmreport.InputError, match=message):
        plan(survival(tmp_path, np.linspace(1, 6, 300), "~ 1", {"by": by}, **columns))


def joint(folder, level, hazard, association=None):
    rng, n = np.random.default_rng(1), len(level)
    time = rng.exponential(6 / hazard)
    who, t = np.nonzero(time[:, None] >= np.arange(4))
    tables = {"subjects": {"id": range(n), "end": np.minimum(time, 4), "died": 1 * (time < 4)}}
    tables["visits"] = {"id": who, "t": t, "y": level[who] + rng.normal(0, 0.5, len(t))}
    events = {"death": {"status": 1, "association": association or {}}}
    spec = own_study(
        folder,
        tables,
        endpoints={"y": {"family": "gaussian", "formula": "y ~ t", "random": "~ 1"}},
        survival={"time": "end", "status": "died", "censored": 0, "events": events},
        automatic_checks=FEW,
    )
    return analysed(spec)


@pytest.mark.long
def test_an_association_that_was_left_out_is_named(tmp_path):
    level = np.random.default_rng(0).normal(size=200)
    analysis = joint(tmp_path, level, np.exp(-0.7 * level))
    assert leading(analysis) == ("events.association", "missing_association(death, value(y))")
    text = wording(analysis.results)
    assert "an association of death with value(y) is missing from the model" in text
    assert "A higher value goes with a lower hazard" in text


@pytest.mark.long
def test_two_classes_of_subjects_are_blamed_on_the_random_effects(tmp_path):
    rng = np.random.default_rng(0)
    level = rng.choice([-1, 1], 200) + rng.normal(0, 0.3, 200)
    analysis = joint(tmp_path, level, np.exp(0.5 * level), {"y": "value"})
    assert leading(analysis)[0] == "effects.distribution"
    assert "events.association" not in [check.id for check in analysis.results.checks]


@pytest.mark.skipif(not MENTAL.exists(), reason="needs the mental health trial")
def test_a_real_trials_missing_association_is_found(tmp_path):
    tables = {name: pd.read_csv(MENTAL / f"{name}.csv") for name in ("subjects", "visits")}
    tables["visits"] = tables["visits"].rename(columns={"week": "t"})
    events = {"dropout": {"status": 1, "formula": "~ C(treat)"}}
    spec = own_study(
        tmp_path,
        tables,
        endpoints={"y": {"family": "gaussian", "formula": "y ~ t * C(treat)", "random": "~ t"}},
        survival={"time": "surv.time", "status": "cens.ind", "censored": 0, "events": events},
        automatic_checks=FEW,
    )
    assert leading(analysed(spec))[0] == "events.association"


def test_a_bend_that_the_hazard_already_has_is_no_pass(tmp_path):
    rng = np.random.default_rng(4)
    age = rng.normal(60, 10, 150)
    end = rng.exponential(5 * np.exp((60 - age) / 30))
    subjects = {"id": range(150), "age": age, "end": end.clip(0, 6), "died": 1 * (end < 6)}
    events = {"death": {"status": 1, "formula": "~ age + I(age^2)"}}
    survival = {"time": "end", "status": "died", "censored": 0, "events": events}
    checks = {"reference": "fixed", "replicates": 40}
    spec = own_study(tmp_path, {"subjects": subjects}, survival=survival, automatic_checks=checks)
    found = {s.label.name: s.reason for s in analysed(spec).results.check("events.form").statistics}
    assert found["curvature(death, age)"] == "matched_by_fit"
    assert found["form(death, age)"] is None
