"""The fitted process, on studies whose rules of conduct are known."""

import numpy as np
import pandas as pd
import pytest

from jmreport.engine import plan
from jmreport.engine.observation_records import observation_record
from jmreport.model.protocol import Scheme
from tests.studies import own_study

N, TIMES = 1200, np.array([0, 1, 2, 4, 6.0])
MARKER = {"family": "gaussian", "formula": "y ~ t", "random": "~ 1"}
DEATH = {"time": "end", "status": "died", "censored": 0}
DEATH["events"] = {"death": {"status": 1, "baseline": "exponential", "association": {"y": "value"}}}


def trial(folder, conduct, entry=False, jitter=0.0, seed=0, **source):
    """`conduct(visits, subjects, rng)` gives the visits made, and may shorten follow-up."""
    rng = np.random.default_rng(seed)
    level, start = rng.normal(size=N), rng.uniform(0, 3, N) * entry
    death = start + rng.exponential(10 * np.exp(-level))
    subjects = pd.DataFrame({"id": range(N), "start": start, "end": np.minimum(death, start + 7)})
    who, since = np.repeat(range(N), len(TIMES)), np.tile(TIMES, N)
    since = since + jitter * rng.uniform(-1, 1, len(who)) * (since > 0)
    visits = pd.DataFrame(
        {"id": who, "t": start[who] + since, "y": level[who] + rng.normal(size=len(who))}
    )
    subjects["level"], visits["z"] = level, rng.normal(size=len(who))
    visits = conduct(visits[visits.t <= subjects.end[who].to_numpy()], subjects, rng)
    subjects["died"] = 1 * (subjects.end == death)
    endpoints = {"y": MARKER, "z": {"family": "gaussian", "formula": "z ~ 1"}}
    spec = own_study(
        folder,
        {"subjects": subjects, "visits": visits},
        endpoints=endpoints,
        survival=DEATH | {"entry": "start"},
        automatic_checks={},
        data={
            "subjects": {"file": "subjects.csv", "id": "id"},
            "visits": {"file": "visits.csv", "id": "id", "time": "t"} | source,
        },
    )
    return plan(spec).fitted()


def up_to_a_high_value(visits, subjects, rng):
    ends = (visits.y > 1) & (rng.random(len(visits)) < 0.7)
    return visits[ends.groupby(visits.id).cumsum() - ends == 0], visits[ends].groupby("id").t.min()


def stopping(visits, subjects, rng):
    return up_to_a_high_value(visits, subjects, rng)[0]


def leaving(visits, subjects, rng):
    visits, last = up_to_a_high_value(visits, subjects, rng)
    subjects.loc[last.index, "end"] = np.minimum(subjects.end[last.index], last + 0.3)
    return visits


def retesting(visits, subjects, rng):
    again = visits[(visits.y > 1) & (visits.t + 0.1 <= subjects.end[visits.id].to_numpy())]
    y = subjects.level[again.id].to_numpy() + rng.normal(size=len(again))
    return pd.concat([visits, again.assign(t=again.t + 0.1, y=y)])


def skipping_a_test(visits, subjects, rng):
    return visits.assign(z=visits.z.where(visits.y < 0.5))


def replicate(study):
    return study.simulated(study.fit.theta, Scheme.SIMULATED, np.random.default_rng(1))


def summary(data):
    """What the rules above change: counts, follow-up, and what comes after high and low values."""
    rows, other = data.measurements
    last, high = np.diff(rows.unit, append=N) > 0, rows.y > 1.3
    soon = ~last & (np.diff(rows.time, append=0) < 0.3)
    follow_up = data.follow_up
    return [
        *(len(each) / (5 * N) for each in (rows, other)),
        *(np.mean(what[which]) for what in (last, soon) for which in (high, rows.y < 0.7)),
        np.mean(follow_up.time - follow_up.entry) / 7,
        np.mean(follow_up.censored),
    ]


@pytest.mark.parametrize(
    ("conduct", "decision", "design"),
    [
        (leaving, "leaving", {}),
        (leaving, "leaving", {"jitter": 0.2}),
        (leaving, "leaving", {"entry": True}),
        (stopping, "stopping", {}),
        (retesting, "soon", {}),
        (retesting, "soon", {"jitter": 0.2}),
        (skipping_a_test, "missing", {}),
    ],
)
def test_a_rule_is_found_and_copied(tmp_path, conduct, decision, design):
    study = trial(tmp_path, conduct, **design)
    leading = observation_record(study).dependences[0]
    assert (leading.decision, leading.endpoint, leading.aspect) == (decision, "y", "last")
    data = replicate(study)
    np.testing.assert_allclose(summary(data), summary(study.fit.data), atol=0.07)
    rows = data.measurements[0]
    assert (np.diff(rows.time)[np.diff(rows.unit) == 0] > 0).all()
    assert (rows.time <= data.follow_up.time[rows.unit]).all()
    assert (data.follow_up.time > data.follow_up.entry).all()
    assert design.get("entry") or np.isin(rows.time, study.fit.data.measurements[0].time).all()


@pytest.mark.parametrize("seed", range(3))
def test_deaths_that_cut_long_waits_short_are_no_dependence(tmp_path, seed):
    """High values die sooner, so among the waits that were completed theirs are the shorter."""

    def missing_visits(visits, subjects, rng):
        return visits[(visits.t == 0) | (rng.random(len(visits)) < 0.5)]

    assert not trial(tmp_path, missing_visits, seed=seed).visits.dependences


def test_only_what_depends_on_values_is_reported(tmp_path):
    found = observation_record(trial(tmp_path, retesting)).dependences
    assert {each.decision for each in found} == {"soon"}


def test_a_cut_off_and_a_substudy_stay_with_their_subjects(tmp_path):
    def conduct(visits, subjects, rng):
        subjects.loc[::2, "end"] = np.minimum(subjects.end[::2], 1.5)
        visits = retesting(visits[visits.t <= subjects.end[visits.id].to_numpy()], subjects, rng)
        return visits.assign(z=visits.z.where(visits.id % 3 == 0))

    study = trial(tmp_path, conduct, seed=1)
    data, own = replicate(study), study.fit.data.follow_up
    assert (data.follow_up.time <= own.time)[own.censored].all()
    assert (data.measurements[1].unit % 3 == 0).all()
    np.testing.assert_allclose(summary(data), summary(study.fit.data), atol=0.07)


def test_late_entry_to_a_shared_schedule_keeps_that_schedule(tmp_path):
    def conduct(visits, subjects, rng):
        visits = leaving(visits, subjects, rng)
        late = (subjects.id % 3 == 0) & (subjects.end > 1)
        subjects["start"] = 0.5 * late
        return visits[visits.t >= subjects.start[visits.id].to_numpy()]

    assert np.isin(replicate(trial(tmp_path, conduct)).measurements[0].time, TIMES).all()


def test_repeated_assays_stay_repeated(tmp_path):
    def in_duplicate(visits, subjects, rng):
        visits = leaving(visits, subjects, rng)
        return pd.concat([visits, visits.assign(y=visits.y + rng.normal(0, 0.3, len(visits)))])

    study = trial(tmp_path, in_duplicate, same_time="keep")
    assert study.visits.dependences
    assert set(np.unique(replicate(study).measurements[0].keys, return_counts=True)[1]) == {2}


@pytest.mark.parametrize("conduct", [leaving, lambda visits, *_: visits])
def test_a_visit_at_death_moves_with_the_death(tmp_path, conduct):
    def with_last_visit(visits, subjects, rng):
        natural, visits = subjects.end.copy(), conduct(visits, subjects, rng)
        dead = subjects[(subjects.end == natural) & (natural < 7) & (subjects.id % 4 > 0)]
        y = dead.level + rng.normal(size=len(dead))
        return pd.concat([visits, pd.DataFrame({"id": dead.id, "t": dead.end, "y": y})])

    data = replicate(trial(tmp_path, with_last_visit))
    rows, follow_up = data.measurements[0], data.follow_up
    at_death = rows.time == follow_up.time[rows.unit]
    assert at_death.sum() / np.sum(~follow_up.censored) == pytest.approx(0.75, abs=0.06)
    assert np.isin(rows.time[~at_death], TIMES).all()
    assert np.isin(data.measurements[1].time, TIMES).all()


def test_a_conditional_replicate_keeps_each_event_that_it_is_followed_to(tmp_path):
    study = trial(tmp_path, leaving)
    own = study.fit.data.follow_up
    new = study.simulated(study.fit.theta, Scheme.CONDITIONAL, np.random.default_rng(1)).follow_up
    both = ~own.censored & ~new.censored
    np.testing.assert_array_equal(new.time[both], own.time[both])
    assert both.sum() > N / 10
    assert (new.time > own.time)[own.censored & ~new.censored].all()


def test_under_a_copula_one_value_decides_whether_another_is_taken(tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], N).T
    endpoints = {name: {"family": "gaussian", "formula": f"{name} ~ 1"} for name in "ba"}
    table = {"id": range(N), "a": a, "b": np.where(a > 0, b, np.nan)}
    spec = own_study(
        tmp_path, {"subjects": table}, endpoints=endpoints, dependence="copula", automatic_checks={}
    )
    second, first = replicate(plan(spec).fitted()).measurements
    assert np.mean(np.isin(first.unit, second.unit) == (first.y > 0)) > 0.95
    # E[b | a > 0] = 0.6 √(2/π)
    assert second.y.mean() == pytest.approx(0.6 * np.sqrt(2 / np.pi), abs=0.12)
