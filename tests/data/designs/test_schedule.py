"""An event whose times are those of scheduled visits needs `after`, and no other does."""

import numpy as np
import pandas as pd
import pytest

from jmreport.data.designs.schedule import found_at_visits
from jmreport.engine import plan
from jmreport.engine.inputs import open_folder, stored_plan
from jmreport.model.dataset import CENSORED, FollowUp
from tests.audit.folders import command
from tests.data.studies import SPEC, build, problems

QUARTERS = 91.0 * np.arange(1, 9)
SCHEDULES = {
    "quarterly": lambda rng, n: np.tile(QUARTERS, (n, 1)),
    "with jitter": lambda rng, n: QUARTERS + rng.normal(0, 7, (n, 8)),
    "in windows of whole days": lambda rng, n: QUARTERS + rng.integers(-14, 15, (n, 8)),
    "drifting": lambda rng, n: np.cumsum(rng.normal(91, 10, (n, 8)), axis=1),
    "by arm": lambda rng, n: np.outer(1 + np.arange(n) % 2, QUARTERS),
    "ever rarer": lambda rng, n: np.tile([7.0, 14, 28, 56, 112, 224, 448, 728], (n, 1)),
    "weekly": lambda rng, n: np.tile(7.0 * np.arange(1, 105), (n, 1)),
}


def trial(schedule, seed, *, found, n=150, scale=500, attending=0.9):
    """Each event brings a visit: the scheduled one that found it, or else one on its own day."""
    rng = np.random.default_rng(seed)
    visits, event = schedule(rng, n), np.ceil(rng.exponential(scale, n))
    attended = rng.random(visits.shape) < attending
    attended[:, -1] = True
    if found:
        event = np.where(attended & (visits >= event[:, None]), visits, np.inf).min(axis=1)
    end = np.minimum(event, visits[:, -1])
    subjects, k = np.nonzero(attended & (visits < end[:, None]))
    everyone = np.arange(n)
    rows = np.r_[everyone, subjects, everyone], np.r_[0 * end, visits[subjects, k], end]
    return FollowUp(0 * end, end, np.where(event == end, 0, CENSORED)), *rows


def is_refused(follow_up, subjects, times, days=1.0):
    return bool(found_at_visits(follow_up, follow_up.cause == 0, subjects, times, days))


@pytest.mark.parametrize("found", [True, False])
@pytest.mark.parametrize("name", SCHEDULES)
def test_only_events_that_wait_for_a_visit_are_refused(name, found):
    verdicts = {is_refused(*trial(SCHEDULES[name], seed, found=found)) for seed in range(5)}
    assert verdicts == {found}


@pytest.mark.parametrize("name", SCHEDULES)
def test_early_events_are_not_taken_for_the_first_visits(name):
    assert not is_refused(*trial(SCHEDULES[name], 1, found=False, scale=10))


def test_a_few_events_prove_nothing():
    assert not is_refused(*trial(SCHEDULES["quarterly"], 1, found=True, n=9, scale=300))


def test_daily_visits_leave_a_date_exact_but_monthly_ones_do_not():
    data = trial(lambda rng, n: np.tile(np.arange(1.0, 29), (n, 1)), 1, found=True, scale=20)
    assert (is_refused(*data, days=1), is_refused(*data, days=30)) == (False, True)


@pytest.mark.parametrize(("elsewhere", "expected"), [(9, 91), (10, 0)])
def test_the_share_must_be_over_nine_tenths(elsewhere, expected):
    end = np.r_[np.tile([2.0, 3], 50), np.full(50, 4.0)]
    end[:elsewhere] -= 0.5
    follow_up = FollowUp(0 * end, end, np.where(end < 4, 0, CENSORED))
    subjects, times = np.nonzero(np.arange(5) <= end[:, None])
    assert found_at_visits(follow_up, end < 4, subjects, times * 1.0, np.inf) == expected


def files(after=""):
    follow_up, subjects, times = trial(SCHEDULES["with jitter"], 1, found=True, n=60)
    ends = pd.DataFrame({"days": follow_up.time, "event": follow_up.cause + 1})
    visits = pd.DataFrame({"id": subjects, "t": times, "y": np.sin(np.arange(len(times)))})
    spec = SPEC.partition("  signs:")[0] + (
        f"survival: {{time: days, status: event, censored: 0, events: {{e: {{status: 1{after}}}}}}}"
    )
    tables = {"subjects": ends.to_csv(index_label="id"), "visits": visits.to_csv(index=False)}
    return {"spec": spec} | tables


def test_check_asks_for_after_and_init_says_so(tmp_path):
    (found,) = problems(tmp_path, **files())
    assert "fall on the scheduled visits of visits.csv" in found.cause
    assert "`after: exact`" in found.remedy
    command("init", *tmp_path.glob("*.csv"), "--out", tmp_path / "new.yaml")
    assert "so it needs `after`" in (tmp_path / "new.yaml").read_text()
    assert build(tmp_path, **files(", after: exact")).dataset.follow_up.after is None


def test_a_run_from_before_the_refusal_still_opens(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("jmreport.data.cohort.build.times_of_visits", lambda *_: ())
        build(tmp_path, **files())
        first = plan(tmp_path / "spec.yaml")
    assert stored_plan(open_folder(first, tmp_path / "run", "a test")).data == first.data
