import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from jmreport.engine import plan
from tests.predictions.cohorts import JOINT, WINDOW, marker_cohort, spec_with, survival
from tests.studies import analysed

TRUTH = {"death.Intercept": np.log(0.2), "death.x": 1.0, "other.Intercept": np.log(0.1)}
MODEL = survival("~ x") | {"entry": "entry"}
MODEL["events"]["other"] = {"status": 2, "baseline": "exponential"}


def cohort(seed, n):
    """With a competing event and late entry. Nobody is lost before time 5."""
    rng = np.random.default_rng(seed)
    x, entry = rng.normal(size=n), np.maximum(rng.uniform(-3, 3, n), 0)
    ends = [np.full(n, 5), entry + rng.exponential(5 * np.exp(-x)), entry + rng.exponential(10, n)]
    columns = {"time": np.min(ends, axis=0), "status": np.argmin(ends, axis=0)}
    return pd.DataFrame({"id": range(n), "x": x, "entry": entry} | columns)


def validated(folder, new, settings=WINDOW, **sections):
    tables = {"subjects": cohort(0, 150)}
    spec = spec_with(folder, tables, settings, {"subjects": new}, survival=MODEL, **sections)
    analysis = analysed(spec)
    return analysis.results.predictions[0].landmarks[0], analysis.tables


@pytest.mark.parametrize("source", ["fit", "estimates", "draws"])
def test_a_messy_file_is_scored_on_those_who_can_be(tmp_path, source):
    """The ids are the study's too, but the patients are others."""
    new, sections, settings = cohort(1, 400), {}, WINDOW
    new.loc[:39, "status"], new.loc[40:59, "time"] = np.nan, np.nan
    absurd = new.index[(new.entry == 0) & (new.time > 2) & (new.id >= 60)][:3]
    new.loc[absurd, "x"] = 500
    if source == "estimates":
        given = pd.DataFrame({"parameter": list(TRUTH), "estimate": TRUTH.values()})
        sections = {"estimates": {"file": "given.csv"}}
    elif source == "draws":
        draws = np.random.default_rng(0).normal(list(TRUTH.values()), 0.05, (1000, 3))
        given, sections = (
            pd.DataFrame(draws, columns=list(TRUTH)),
            {"posterior": {"file": "given.csv"}},
        )
        settings = WINDOW | {"parameters": "posterior"}
    if sections:
        given.to_csv(tmp_path / "given.csv", index=False)
    at, tables = validated(tmp_path, new, settings, **sections)

    kept = new[(new.entry <= 2) & (new.time > 2) & (new.id >= 60)].drop(absurd)
    counts = at.validation
    assert (counts.in_study, counts.in_doubt, counts.usable) == (0, 3, len(kept))
    assert counts.no_outcome == np.sum(new.entry[:60] <= 2)
    for status, event in enumerate(at.events, 1):
        risk = np.array([event.risk[at.subjects.index(str(k))] for k in kept.id])
        case, found = ((kept.status == status) & (kept.time <= 4)).to_numpy(), event.accuracy
        wins = stats.mannwhitneyu(risk[case], risk[~case]).statistic
        assert found.event_free == np.sum(kept.time > 4)
        assert found.auc.value == pytest.approx(wins / case.sum() / (~case).sum())
        assert found.brier.value == pytest.approx(np.mean((case - risk) ** 2))
        assert found.observed_over_expected.value == pytest.approx(case.mean() / risk.mean())
        if event.event == "death":
            signs, x = np.where(case, 1, -1), special.logit(risk)
            line = optimize.minimize(_deviance, [0, 1], (signs, x)).x
            slope = tables["accuracy"].query("measure == 'calibration_slope'").iloc[0]
            assert slope.lower < slope.value == pytest.approx(line[1], abs=1e-4)


def _deviance(line, signs, x):
    return -special.log_expit(signs * (line[0] + line[1] * x)).sum()


def test_a_chosen_few_or_many_doubts_withhold_it(tmp_path):
    new = cohort(1, 100)
    at = validated(tmp_path / "a", new, WINDOW | {"subjects": list(map(str, range(60)))})[0]
    assert (at.validation.withheld, at.events[0].accuracy) == ("listed", None)
    at = validated(tmp_path / "b", new.assign(x=new.x + 500 * (new.id < 40)))[0]
    assert (at.validation.withheld, at.events[0].accuracy) == ("in_doubt", None)


def test_the_studys_own_subjects_are_in_sample(tmp_path):
    at, tables = validated(tmp_path, cohort(0, 150))
    assert (at.validation.in_study, at.validation.usable) == (len(at.subjects), 0)
    assert tables["accuracy"].empty
    assert set(tables["predictions.p"]["sample"]) == {"in_sample"}


def recognized(folder, study, new, **sections):
    patients = plan(spec_with(folder, study, WINDOW, new, **sections)).cohort.patients["p"]
    return sorted(int(patients.subject_ids[k]) for k in patients.in_study)


def test_own_subjects_are_known_by_their_records(tmp_path):
    study, others = marker_cohort(0, 60, 1), marker_cohort(1, 60, 1)
    assert recognized(tmp_path / "same ids", study, others, **JOINT) == []

    two = study["subjects"].query("time == 5").id[:2].tolist()
    copies = {name: rows[rows.id.isin(two)].eval("id = id + 100") for name, rows in study.items()}
    mixed = {name: pd.concat([rows, copies[name]]) for name, rows in others.items()}
    assert recognized(tmp_path / "renumbered", study, mixed, **JOINT) == [k + 100 for k in two]

    longer = study | {"subjects": study["subjects"].eval("time = time + 1")}
    assert recognized(tmp_path / "later cut", study, longer, **JOINT) == list(range(60))
    unmeasured = {"subjects": study["subjects"]}
    assert recognized(tmp_path / "no visits", study, unmeasured, **JOINT) == list(range(60))


def test_records_that_agree_by_chance_are_not_copies(tmp_path):
    """An arm and a time in weeks are all there is, and both cohorts give out arms by id."""
    study, others = (
        marker_cohort(seed, 300, 0)["subjects"].eval("time = ceil(time * 52) / 52")
        for seed in (0, 1)
    )
    tables = {"subjects": study}
    assert recognized(tmp_path / "a", tables, {"subjects": others}, survival=survival()) == []
    copy = {"subjects": study.eval("id = id + 1000")}
    assert len(recognized(tmp_path / "b", tables, copy, survival=survival())) == 300
