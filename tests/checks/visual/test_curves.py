"""The curves of the events and their numbers at risk, against R and by hand."""

from dataclasses import replace

import numpy as np
import pytest

from jmreport.checks.visual.bands import Summaries
from jmreport.engine import plan
from jmreport.engine.visual.description import description_of
from jmreport.model.dataset import FollowUp
from jmreport.model.hazards.kaplan_meier import cumulative_incidence
from jmreport.model.hazards.turnbull import interval_incidence
from tests.engine.test_event_histories import PROGRESSION, trial
from tests.studies import reference, variant


def described(spec, **changes):
    planned = plan(spec)
    summaries = Summaries.of(planned.spec_file.spec, planned.cohort)
    events = tuple(replace(each, **changes) for each in summaries.events)
    return description_of(planned.cohort, replace(summaries, events=events))


def risk(event, treatment, time, **others):
    return {"r": {"kind": "risk", "event": event, "treatment": treatment, "times": time} | others}


def assert_as_in_r(record, model, tolerance=1e-9):
    table = reference("curves").query("model == @model")
    assert len(record.courses) == table.arm.nunique()
    for course, row in zip(record.courses, record.at_risk, strict=True):
        expected = table[table.arm == course.arm]
        steps = np.searchsorted(course.times, expected.time, "right") - 1
        found = np.array(course.series[0].observed)[steps]
        np.testing.assert_allclose(found, expected.value, atol=tolerance)
        sizes = dict(zip(record.risk_times, row.subjects, strict=True))
        if len(known := expected.dropna()):
            assert [sizes[time] for time in known.time] == known.at_risk.tolist()


def test_competing_events_have_aalen_johansen_curves(tmp_path):
    events = {
        "progression": {"status": 1, "after": "exact"},
        "death": {"status": 2, "formula": "~ arm"},
    }
    survival = {"time": "end", "status": "status", "censored": 0, "events": events}
    found = described(trial(tmp_path, survival=survival, estimands=risk("death", "arm", 1)))
    assert found.events[1].estimator == "aalen_johansen"
    assert_as_in_r(found.events[1], "competing")


def test_events_within_intervals_have_turnbull_curves(tmp_path):
    survival = {"time": "end", "status": "status", "censored": [0, 2]}
    survival |= {"events": {"progression": PROGRESSION}}
    found = described(trial(tmp_path, survival=survival, estimands=risk("progression", "arm", 1)))
    assert found.events[0].estimator == "turnbull"
    # R stops once no step moves by 0.00005, which is far from the maximum of so slow a search.
    assert_as_in_r(found.events[0], "intervals", 0.003)


def test_late_entries_are_at_risk_only_from_their_entry(tmp_path):
    spec = variant("channing", tmp_path, estimands=risk("death", "male", 1000, since=850))
    assert_as_in_r(described(spec, since=840).events[0], "late_entry")
    # The first two men die at 777 and 781 months, which would end their curve.
    record = described(spec).events[0]
    assert record.since > 781
    assert all(course.series[0].observed[10] > 0.5 for course in record.courses)


def test_a_recurrent_event_has_its_mean_count(tmp_path):
    found = described(variant("cgd", tmp_path, estimands=risk("infection", "treat", 100)))
    assert found.events[0].estimator == "nelson_aalen"
    assert_as_in_r(found.events[0], "recurrent")


def test_turnbulls_estimate_by_hand_with_competing_events():
    # The masses p, q of one cause at 1 and 2 and r of the other maximize p² q (p + q) r s, where s
    # is left over. So r = s = 1/6, p + q = 4/6, and p = 2q.
    time, after = np.array([1.0, 1, 2, 2, 1.5, 3]), np.array([0.0, 0, 1, 0, 1.5, 3])
    follow_up = FollowUp(np.zeros(6), time, np.array([0, 0, 0, 0, 1, -1]), after)
    found = interval_incidence(follow_up, 2, 0, np.array([0.5, 1, 2]))
    np.testing.assert_allclose(found, [[0, 4 / 9, 2 / 3], [0, 0, 1 / 6]], atol=1e-6)


@pytest.mark.parametrize("since", [0, 1.0])
def test_with_exact_times_and_late_entry_it_is_aalen_johansen(since):
    rng, times = np.random.default_rng(1), np.linspace(1, 3, 9)
    entry = rng.uniform(0, 1.5, 80).round(1)
    exits = entry + rng.exponential(1, 80).round(1) + 0.1
    follow_up = FollowUp(entry, exits, rng.integers(-1, 2, 80))
    expected = cumulative_incidence(follow_up.since(since), 2, times)
    np.testing.assert_allclose(interval_incidence(follow_up, 2, since, times), expected, atol=1e-8)
