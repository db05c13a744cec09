"""Risks beside recurrent events and events in intervals, against integrals by hand."""

import numpy as np
import pandas as pd
import pytest

import jmreport
from jmreport.engine import plan
from jmreport.engine.fitted.risks import event_risks
from jmreport.model.dataset import CENSORED, FollowUp, Occurrences
from jmreport.predictions.baseline_only import baseline_only
from jmreport.predictions.intervals import unknown_outcomes
from jmreport.predictions.outcomes import Outcomes
from tests.relapses import DEATH, PROGRESSION, RELAPSE, study, tables
from tests.studies import analysed

FRAIL_DEATH = DEATH | {"baseline": "exponential", "association": {"relapse": "frailty"}}
WINDOW = {"landmarks": 1, "window": 1, "parameters": "estimates"}
NEW = {"subjects": {"file": "new.csv", "id": "id"}}
THEIRS = {"recurrent": {"relapse": {"file": "theirs.csv", "id": "id", "time": "t"}}}


def by_hand(values, arm, seen, on_gap_time):
    """The risks of death and of the next relapse in (1, 2], given the relapses `seen` by 1."""
    z, shape = np.linspace(-7, 7, 141), values["relapse.shape"]
    frailty = values["sd(relapse.frailty)"] * z
    rate = np.exp(values["relapse.Intercept"] + values["relapse.arm"] * arm + frailty)
    dying = 0 * z
    if "death.arm" in values:
        level = values["death.Intercept"] + values["death.arm"] * arm
        dying = np.exp(level + values["death.frailty(relapse)"] * frailty)
    exposure = np.sum(np.diff([0, *seen, 1]) ** shape) if on_gap_time else 1
    weights = rate ** len(seen) * np.exp(-rate * exposure - dying - z**2 / 2)
    times, origin = np.linspace(1, 2, 1001)[:, None], max([0, *seen]) * on_gap_time
    free = np.exp(-rate * ((times - origin) ** shape - (1 - origin) ** shape))
    relapse = np.sum(-np.diff(free, axis=0) * np.exp(-dying * (times[1:] - 1.0005)), axis=0)
    return np.array([-np.expm1(-dying), relapse]) @ weights / weights.sum()


@pytest.mark.parametrize("timescale", ["total", "gap"])
@pytest.mark.parametrize("events", [None, {"death": FRAIL_DEATH}])
def test_risks_are_given_the_occurrences_up_to_the_landmark(tmp_path, timescale, events):
    fitted = jmreport.fit(study(tmp_path, events, RELAPSE | {"timescale": timescale}))
    risks, given = fitted.risks(1, 1).set_index(["subject", "event"]).risk, tables()
    values = fitted.estimates.estimate
    for row in given["subjects"].query("end > 1").head(12).itertuples():
        seen = np.sort(given["relapses"].query(f"id == {row.id} and t <= 1").t)
        expected = by_hand(values, row.arm, seen, timescale == "gap")
        np.testing.assert_allclose(risks[str(row.id)], expected[events is None :], atol=3e-4)


def test_new_patients_bring_their_occurrences_and_later_ones_change_nothing(tmp_path):
    new = pd.DataFrame({"id": list("abc"), "arm": 1})
    theirs = pd.DataFrame({"id": list("aabbbb"), "t": [0.3, 1, 0.3, 1, 1.001, 1.5]})
    predictions = {"p": WINDOW | {"data": NEW | THEIRS}}
    predictions |= {"q": WINDOW | {"data": NEW | {"no_occurrences": ["relapse"]}}}
    relapse = RELAPSE | {"timescale": "gap"}
    spec = study(tmp_path, {"death": FRAIL_DEATH}, relapse, predictions=predictions)
    fitted = jmreport.fit(spec, {"new.csv": new, "theirs.csv": theirs})
    p, q = (fitted.risks(1, 1, patients=name).set_index("subject").risk for name in "pq")
    np.testing.assert_allclose(p["a"], p["b"], rtol=1e-12)
    values = fitted.estimates.estimate
    np.testing.assert_allclose(p["a"], by_hand(values, 1, [0.3, 1], True), atol=3e-4)
    for none in (p["c"], q["a"]):
        np.testing.assert_allclose(none, by_hand(values, 1, [], True), atol=3e-4)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({}, "no record of relapse"),
        ({"no_occurrences": ["relapses"]}, "no recurrent event"),
        (THEIRS | {"no_occurrences": ["relapse"]}, "also has a source"),
        ({"no_occurrences": ["relapse"]}, "no column .*after"),
    ],
)
def test_new_patients_must_say_what_happened(tmp_path, data, words):
    predictions = {"p": WINDOW | {"data": NEW | data}}
    spec = study(tmp_path, {"progression": PROGRESSION}, predictions=predictions)
    (tmp_path / "new.csv").write_text("id,arm,end,status\na,1,2,progression\n")
    with pytest.raises(jmreport.InputError, match=words):
        jmreport.fit(spec)


def test_the_outcome_is_the_first_occurrence_after_the_landmark():
    seen = Occurrences.at(np.array([0, 0, 0, 1, 2, 3, 4]), np.array([1, 1.2, 1.7, 1, 2.5, 1.5, 2]))
    causes = np.array([0, 0, CENSORED, 0, CENSORED, CENSORED])
    follow_up = FollowUp(np.zeros(6), np.array([1.8, 1.4, 3, 1.5, 2, 1.6]), causes, None, {1: seen})
    outcomes = Outcomes.within(follow_up, 1, 1, 2)
    assert outcomes.time.tolist() == [1.2, 1.4, 2, 1.5, 2, 1.6]
    assert np.flatnonzero(outcomes.case).tolist() == [0, 3, 4]
    assert np.flatnonzero(outcomes.ended).tolist() == [0, 1, 3, 4]
    assert np.flatnonzero(outcomes.lost).tolist() == [5]


@pytest.mark.parametrize(
    ("after", "found", "relapse", "unknown"),
    [
        (1, 2, 0.5, [0, 0]),
        (0.9, 1.5, 0.5, [1, 1]),
        (1.5, 2.1, 0.5, [1, 1]),
        (1.5, 2.1, 1.5, [1, 0]),
        (1.2, 1.8, 1.5, [0, 1]),
        (2, 3, 2.5, [0, 0]),
    ],
)
def test_which_intervals_leave_an_outcome_unknown(after, found, relapse, unknown):
    one = np.zeros(1, np.intp)
    seen = {1: Occurrences.at(one, one + relapse)}
    follow_up = FollowUp(one + 0.0, one + found, one, one + after, seen)
    assert [unknown_outcomes(follow_up, event, 1, 2) for event in (0, 1)] == unknown


def test_accuracy_is_given_at_the_scans_and_withheld_between_them(tmp_path):
    predictions = {"p": WINDOW | {"landmarks": [1, 1.02, 1.2], "data": NEW}}
    events = {"progression": PROGRESSION | {"formula": "~ x"}, "death": DEATH}
    spec = study(tmp_path, events, None, predictions=predictions)
    new = tables(80, seed=6)["subjects"].assign(id=lambda table: table.id + 100)
    new.to_csv(tmp_path / "new.csv", index=False)
    landmarks = analysed(spec).results.predictions[0].landmarks
    at_scans, near, between = (at.events[0] for at in landmarks)
    assert near.unknown_outcomes == between.unknown_outcomes
    assert near.accuracy.brier.value == pytest.approx(at_scans.accuracy.brier.value, abs=0.03)
    cases = new.query("end > 1").eval("status == 'progression' and end <= 2").to_numpy()
    assert at_scans.accuracy.brier.value == pytest.approx(np.mean((cases - at_scans.risk) ** 2))
    assert between.accuracy is None
    assert between.unknown_outcomes == new.after.isin([1, 2]).sum()
    assert None not in between.risk


@pytest.mark.long
def test_a_report_has_counts_next_occurrences_and_a_rival_that_knows_no_occurrence(tmp_path):
    predictions = {"p": WINDOW | {"data": NEW | THEIRS}}
    predictions |= {"q": WINDOW | {"data": NEW | {"no_occurrences": "relapse"}}}
    count = {"kind": "risk", "event": "relapse", "treatment": "arm", "times": [2]}
    sections = {"predictions": predictions, "estimands": {"n": count}}
    sections |= {"alternatives": {"without": {"recurrent": None}}}
    relapse = RELAPSE | {"timescale": "gap", "formula": "~ 1"}
    spec = study(tmp_path, {"death": DEATH}, relapse, **sections)
    new = {k: table.assign(id=table.id + 100) for k, table in tables(80, seed=6).items()}
    frames = {"new.csv": new["subjects"], "theirs.csv": new["relapses"]}
    run = jmreport.run(spec, tmp_path / "run", 1, "html", data=frames)
    page = " ".join((tmp_path / "run" / "report.html").read_text().split())
    value = run.results.estimands[0].rows[0].estimate
    assert f"{value:.2f} with arm&nbsp;=&nbsp;0" in page
    assert "The mean count of relapse by time 2" in page
    assert "Risk of the next relapse from landmark 1" in page
    rows = {d.model: d for d in run.results.predictions[0].differences if d.event == "relapse"}
    assert rows["without"].failure == "it has other events or follow-up"
    assert rows["baseline only"].brier_difference.value != 0
    study_subjects = plan(spec, frames).cohort.everyone
    fit, rivals = baseline_only(study_subjects, study_subjects, 1)
    risks = event_risks(fit, rivals, 1, 1, by_name=False).query("event == 'relapse'")
    assert risks.risk.round(9).nunique() == 2  # one for each arm
