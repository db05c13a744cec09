"""Times and columns that would give a plausible wrong fit, and the sound ones that look alike."""

import numpy as np
import pandas as pd
import pytest
import yaml

import jmreport
from jmreport.cli.terminal import planned
from jmreport.data import build_cohort
from jmreport.engine import plan
from jmreport.engine.inputs import open_folder, stored_plan
from jmreport.errors import InputError
from jmreport.spec import load_spec
from tests.data.studies import SPEC

PROGRESSION = {"status": "prog", "after": "last", "formula": "~ arm"}


def scanned(n=300, waits=(0.25, 0.25), deaths=1e-9, seed=1):
    """Progression at the rate 1.2, found at scans. A tenth of them are missed."""
    rng, subjects, visits = np.random.default_rng(seed), [], []
    for i in range(n):
        scans = np.arange(1, 2 / waits[i % 2] + 0.5) * waits[i % 2]
        scans = (scans + rng.uniform(-0.015, 0.015, len(scans)))[rng.random(len(scans)) > 0.1]
        scans, (onset, death) = np.r_[0, scans], rng.exponential([1 / 1.2, 1 / deaths])
        found = scans[scans >= onset].min(initial=np.inf)
        end, status = min((found, "prog"), (death, "dead"), (scans[-1], "well"))
        last = end if status == "well" else scans[scans < end][-1]
        subjects.append((i, "AB"[i % 2], end, status, last, onset))
        visits += [(i, time) for time in scans[scans <= end]]
    names = ["id", "arm", "end", "status", "last", "onset"]
    return pd.DataFrame(subjects, columns=names), pd.DataFrame(visits, columns=["id", "year"])


def write(folder, subjects, visits=None, events=None, **more):
    data = {"subjects": {"file": "s.csv", "id": "id"}}
    subjects.to_csv(folder / "s.csv", index=False)
    if visits is not None:
        data["visits"] = {"file": "v.csv", "id": "id", "time": "year"}
        visits.to_csv(folder / "v.csv", index=False)
    survival = {"time": "end", "status": "status", "censored": "well"}
    parts = {"data": data, "survival": survival | {"events": events or {"prog": PROGRESSION}}}
    (folder / "s.yaml").write_text(SPEC.partition("data:")[0] + yaml.safe_dump(parts | more))
    return folder / "s.yaml"


def refusal(path):
    try:
        build_cohort(load_spec(path))
    except InputError as error:
        return str(error)
    return ""


def test_a_spline_is_constant_until_the_first_look(tmp_path):
    times = [1 / 12, 0.37, 0.62]
    event = PROGRESSION | {"baseline": "spline", "formula": "~ 1"}
    estimands = {"r": {"kind": "risk", "times": times}}
    fit = jmreport.fit(write(tmp_path, scanned()[0], None, {"prog": event}, estimands=estimands))
    assert fit.knots.boundary[0][0] == pytest.approx(0.25, abs=0.015)
    truth = -np.expm1(-1.2 * np.array(times))
    assert ((fit.estimands.lower < truth) & (truth < fit.estimands.upper)).all()


def test_a_few_intervals_leave_a_spline_free_from_entry(tmp_path):
    subjects = scanned()[0]
    exact = (subjects.status == "prog") & (subjects.id % 10 > 0)
    subjects.loc[exact, "end"] = subjects.loc[exact, "last"] = subjects.onset
    path = write(tmp_path, subjects, None, {"prog": PROGRESSION | {"baseline": "spline"}})
    assert build_cohort(load_spec(path)).causes[0].knots[0] == 0


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ({"baseline": {"kind": "piecewise", "knots": [0.05, 0.1]}}, "too few different intervals"),
        ({"baseline": {"kind": "spline", "knots": [0.1]}}, "starts at the first look"),
        ({"baseline": "spline", "formula": "~ time"}, "collinear with the spline"),
    ],
)
def test_no_course_is_fitted_before_the_first_look(tmp_path, event, words):
    assert words in refusal(write(tmp_path, scanned()[0], None, {"prog": PROGRESSION | event}))


def test_deaths_between_scans_are_refused_where_the_arms_are_scanned_unevenly(tmp_path):
    events = {"prog": PROGRESSION, "death": {"status": "dead"}}
    uneven = scanned(1000, (1 / 6, 0.5), deaths=0.5)[0]
    assert "in one level of arm" in refusal(write(tmp_path, uneven, None, events))
    either = {"prog": PROGRESSION | {"status": ["prog", "dead"]}}
    assert not refusal(write(tmp_path, uneven, None, either))
    even = scanned(1000, deaths=0.5)[0]
    found = plan(write(tmp_path, even, None, events))
    deaths = (even.status == "dead").sum()
    assert f"NOTE: {deaths} had a competing event" in "\n".join(planned(found))
    assert "were censored" not in "\n".join(planned(found))


def test_a_fixed_wait_before_everyones_end_is_no_unscanned_stretch(tmp_path):
    subjects = scanned(1000, (1 / 6, 0.5))[0]
    subjects["last"] = np.maximum(subjects.end - np.where(subjects.arm == "A", 1 / 6, 0.5), 0)
    assert not refusal(write(tmp_path, subjects))


@pytest.mark.parametrize("last", ["last * nan", "end", "last.where(last > 0)"])
def test_times_that_a_column_leaves_exact_must_not_be_scans(tmp_path, last):
    subjects, visits = scanned()
    subjects["last"] = subjects.assign(nan=np.nan).eval(last)
    assert "that last leaves exact fall on the scheduled" in refusal(
        write(tmp_path, subjects, visits)
    )


def test_exact_times_may_stand_among_intervals(tmp_path):
    subjects, visits = scanned()
    exact = (subjects.status == "prog") & (subjects.id % 3 == 0)
    subjects.loc[exact, "end"], subjects.loc[exact, "last"] = subjects.onset, np.nan
    assert not refusal(write(tmp_path, subjects, visits))


def test_each_status_of_a_composite_is_tested(tmp_path):
    subjects, visits = scanned(deaths=0.3)
    either = {"status": ["prog", "dead"]}
    assert "with the status prog" in refusal(write(tmp_path, subjects, visits, {"e": either}))
    assert not refusal(write(tmp_path, subjects, visits, {"e": either | {"after": "EXACT"}}))


def test_after_in_another_unit_is_refused_but_a_look_on_day_one_is_not(tmp_path):
    subjects = scanned()[0].eval("end = end * 365.25")
    assert "another unit" in refusal(write(tmp_path, subjects))
    subjects["last"] = np.where(subjects.status == "prog", 1 + subjects.id % 3, np.nan)
    assert not refusal(write(tmp_path, subjects))


def recurring(folder, change):
    rng = np.random.default_rng(1)
    subjects = pd.DataFrame({"id": range(60), "end": rng.uniform(200, 400, 60)})
    who = rng.integers(0, 60, 90)
    rows = pd.DataFrame({"id": who, "day": subjects.end.to_numpy()[who] * rng.random(90)})
    change(rows, subjects.rename(columns={"end": "day"})).to_csv(folder / "o.csv", index=False)
    event = {"data": {"file": "o.csv", "id": "id", "time": "day"}}
    return write(folder, subjects, survival={"time": "end"}, recurrent={"e": event})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows, ends: pd.concat([rows, ends]), "`where: status == 1`"),
        (lambda rows, ends: rows.assign(day=rows.day / 365.25), "another unit"),
        (lambda rows, ends: pd.concat([rows, ends[:30]]), None),
        (lambda rows, ends: pd.concat([ends, ends.assign(day=ends.day / 2)]), None),
        (lambda rows, ends: rows.assign(day=np.geomspace(0.1, 7, 90)), None),
    ],
    ids=["stretches", "years", "some at the end", "until the second", "truly early"],
)
def test_rows_that_are_no_occurrences(tmp_path, change, words):
    found = refusal(recurring(tmp_path, change))
    assert words in found if words else not found


def switching(folder, held, formula="~ on", **more):
    """Every other subject switches, halfway through follow-up."""
    subjects, visits = scanned(40)
    ends = subjects.end.to_numpy()[visits.id]
    visits = visits.assign(
        on=(visits.id % 2 & (visits.year > ends / 2)) * 1, y=np.sin(visits.index)
    )
    subjects = subjects.assign(on=held(subjects.id))
    return write(folder, subjects, visits, {"e": PROGRESSION | {"formula": formula}}, **more)


def test_a_column_that_hides_a_later_switch_is_refused_or_noted(tmp_path):
    assert "for 20 subjects it holds a value" in refusal(switching(tmp_path, lambda i: i % 2))
    # Beside an endpoint it may be the assigned treatment, which the visits show once it starts.
    endpoints = {"y": {"family": "gaussian", "formula": "y ~ 1"}}
    first = plan(switching(tmp_path, lambda i: i % 2, endpoints=endpoints))
    assert "For 20 it is not the value at entry" in "\n".join(planned(first))
    assert stored_plan(open_folder(first, tmp_path / "run", "a test")).data == first.data


def test_the_baseline_value_of_a_response_is_not_noted(tmp_path):
    subjects, visits = scanned(40)
    visits["y"] = np.sin(visits.index)
    subjects["y"] = visits.groupby("id").y.first()
    endpoints = {"m": {"family": "gaussian", "formula": "y ~ 1"}}
    events = {"e": PROGRESSION | {"formula": "~ y"}}
    assert not plan(
        write(tmp_path, subjects, visits, events, endpoints=endpoints)
    ).data.hidden_columns


def test_those_who_never_switch_are_not_to_be_dropped(tmp_path):
    found = refusal(switching(tmp_path, lambda i: np.where(i % 2, 0.5, np.nan), "~ I(time > on)"))
    assert "a time beyond all follow-up" in found
    assert "not missing" not in found
