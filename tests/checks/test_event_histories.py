"""The checks of events within intervals and of events that recur."""

from itertools import pairwise

import numpy as np
import pytest

import jmreport
from jmreport.checks.martingales import Martingales
from jmreport.checks.reference.simulation import observed_values
from jmreport.checks.sample import Sample
from jmreport.engine import plan
from jmreport.model.dataset import CENSORED, FollowUp, Occurrences
from jmreport.model.hazards.kaplan_meier import mean_count
from jmreport.model.simulation import courses
from tests.report.examples import wording
from tests.studies import analysed, own_study

FEW = {"replicates": 39, "reference": "fixed"}


def test_the_mean_count_adds_nothing_for_the_dead():
    """Two of four die at 2, one is censored at 3, and the last has occurrences at 1, 2 and 4."""
    seen = {1: Occurrences.at(np.array([3, 3, 3, 0]), np.array([1.0, 2, 4, 1]))}
    ends, cause = np.array([2.0, 2, 3, 5]), np.array([0, 0, CENSORED, CENSORED])
    found = mean_count(FollowUp(0 * ends, ends, cause, None, seen), 1, np.array([0.5, 1, 2, 5]))
    assert found.tolist() == [0, 2 / 4, 3 / 4, 3 / 4 + 0.5 * 1]


def scans(folder, time, arm):
    found = np.minimum(np.ceil(2 * time) / 2, 4)
    table = {"id": range(len(time)), "end": found, "got": 1 * (time < 4), "arm": arm}
    table["clear"] = np.where(time < 4, found - 0.5, np.nan)
    event = {"status": 1, "formula": "~ arm", "baseline": "exponential", "after": "clear"}
    section = {"time": "end", "status": "got", "censored": 0, "events": {"relapse": event}}
    return own_study(folder, {"subjects": table}, survival=section, automatic_checks=FEW)


def test_a_periods_score_is_its_mean_given_the_intervals(tmp_path):
    arm = np.arange(300) % 2
    time = np.random.default_rng(0).exponential(2 + 2 * arm)
    study = plan(scans(tmp_path, time, arm)).fitted()
    sample = Sample(study, study.fit.data, study.fit.theta, 0)
    found = Martingales.of(sample, study.fit.model.structure.causes[0])
    assert np.bincount(found.subjects, found.events[:, 0]) == pytest.approx(1.0 * (time < 4))
    # On a fine grid of the times at which each event may have come.
    rates = np.exp(study.fit.estimates[0] + study.fit.estimates[1] * arm)[:, None]
    steps = (np.arange(2000) + 0.5) / 4000
    times = np.minimum(np.floor(2 * time) / 2, 4)[:, None] + steps * (time < 4)[:, None]
    chances = np.exp(-rates * steps) / np.exp(-rates * steps).sum(axis=1, keepdims=True)
    scores = found.scores(found.covariate(0))[0]
    for score, (start, stop) in zip(scores, pairwise([0, *found.ends, 4]), strict=True):
        events = np.sum(chances * (times > start) * (times <= stop), axis=1) * (time < 4)
        hazard = np.sum(chances * rates * (times.clip(start, stop) - start), axis=1)
        assert score == pytest.approx(
            events @ arm - events.sum() * (hazard @ arm) / hazard.sum(), abs=0.01
        )


def test_crossing_hazards_show_through_scans(tmp_path):
    arm, spent = np.arange(300) % 2, np.random.default_rng(0).exponential(4, 300)
    time = np.where(arm, np.where(spent < 3, spent / 3, 1 + 3 * (spent - 3)), spent)
    analysis = analysed(scans(tmp_path, time, arm))
    verdicts = analysis.tables["checks"].set_index("statistic").verdict
    assert verdicts["proportional_hazards(relapse, arm)"] == "flagged"
    assert analysis.results.looks.made == "schedule"
    assert "a schedule that is rebuilt from the observed intervals" in wording(analysis.results)


def flares(folder, waits, marker=None):
    times = np.cumsum(waits, axis=1)
    who, which = np.nonzero(times < 4)
    tables = {
        "subjects": {"id": range(len(waits)), "end": 4, "arm": np.arange(len(waits)) % 2},
        "flares": {"id": who, "t": times[who, which]},
    }
    event = {"data": {"file": "flares.csv", "id": "id", "time": "t"}, "formula": "~ arm"}
    sections = {"survival": {"time": "end"}, "recurrent": {"flare": event}}
    if marker is not None:
        who, t = np.indices(marker.shape).reshape(2, -1)
        tables["visits"] = {"id": who, "t": t, "y": marker.ravel()}
        sections["endpoints"] = {"y": {"family": "gaussian", "formula": "y ~ 1", "random": "~ 1"}}
    spec = own_study(folder, tables, automatic_checks=FEW, **sections)
    spec.write_text(spec.read_text().replace("  flares:\n    file: flares.csv\n    id: id\n", ""))
    return spec


@pytest.mark.long
def test_regular_waits_on_total_time_are_flagged_and_replayed(tmp_path):
    rng = np.random.default_rng(1)
    spec = flares(tmp_path, rng.weibull(3, (120, 40)) * rng.lognormal(0, 0.7, (120, 1)))
    run = jmreport.run(spec, tmp_path / "out", jobs=1, formats=["html"])
    verdicts = run.tables["checks"].set_index("statistic").verdict
    assert verdicts["since_last(flare)"] == "flagged"
    assert "Short waits are too rare" in wording(run.results)
    assert jmreport.replay(tmp_path / "out", "events.mean_count", 2)


def test_subjects_who_are_not_at_risk_show_in_the_counts(tmp_path):
    rng = np.random.default_rng(2)
    waits = rng.exponential(0.7, (200, 40)) + 9 * (rng.random((200, 1)) < 0.4)
    verdicts = analysed(flares(tmp_path, waits)).tables["checks"].set_index("statistic").verdict
    assert verdicts["counts(flare)"] == "flagged"


def test_an_explosive_replicate_is_no_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(courses, "MOST_OCCURRENCES", 1)
    monkeypatch.setattr(courses, "BEYOND_OBSERVED", 0)
    rng = np.random.default_rng(3)
    spec = flares(tmp_path, rng.exponential(1, (60, 40)) * rng.lognormal(0, 0.7, (60, 1)))
    results = analysed(spec).results
    assert set(results.checks[0].failed_replicates.values()) == {39}
    events = [check for check in results.checks if check.kind == "events"]
    assert {s.verdict for check in events for s in check.statistics} == {"inconclusive"}


def test_a_level_that_covaries_with_the_frailty_is_no_missing_association(tmp_path):
    rng = np.random.default_rng(4)
    level = rng.normal(size=(100, 1))
    waits = rng.exponential(1, (100, 60)) * np.exp(0.5 * (level + rng.normal(size=(100, 1))))
    planned = plan(flares(tmp_path, waits, level + rng.normal(size=(100, 4))))
    study = planned.fitted()
    (check,) = (check for check in planned.checks if check.plan.id == "events.association")
    (value,) = observed_values(check, Sample(study, study.fit.data, study.fit.theta, 0)).values()
    assert value.matched
