"""Replicates of events that are found at scans, every 0.5 in one arm and every 1 in the other."""

from dataclasses import replace

import numpy as np
import pytest

from jmreport.model.dataset import CENSORED, Dataset, FollowUp, Measurements
from jmreport.model.design import Cause, HazardColumns, SteadyDesign
from jmreport.model.joint import JointModel
from jmreport.model.observation.event_visits import at_events
from jmreport.model.observation.fitted import FittedProcess
from jmreport.model.observation.looks import Looks
from jmreport.model.observation.own_visits import OwnVisits
from jmreport.model.parameters.structure import Structure
from jmreport.model.protocol import Scheme
from tests.arrays import endpoint

N, END, RATE = 400, 4.0, 0.3
ARM = np.arange(N) % 2
WAITS = 0.5 + 0.5 * ARM


def scanned(visits, exact_share=0.0, leaving=False):
    """`visits` are the scans, are more frequent than those, or come when the event is found."""
    rng = np.random.default_rng(3)
    true, level = rng.exponential(1 / RATE, N), rng.normal(size=N)
    end = np.where(leaving & (level > 0.7), 2.0, END)
    exact = (true <= end) & (rng.random(N) < exact_share)
    time = np.where(exact, true, np.minimum(np.ceil(true / WAITS) * WAITS, end))
    after = np.where((true <= end) & ~exact, time - WAITS, time)
    follow_up = FollowUp(0 * time, time, np.where(true <= end, 0, CENSORED), after)
    steps = {"scans": WAITS, "often": 0.25 + 0 * WAITS, "finding": 0.37 + 0 * WAITS}
    rows, endpoints = (), ()
    if visits:
        unit, number = np.nonzero(np.outer(steps[visits], np.arange(17)) <= time[:, None])
        own = Measurements(unit, number * steps[visits][unit], 0.0 * unit)
        if visits == "finding":
            own = own.then(Measurements(np.arange(N), time, 0 * time).where(true <= end))
        rows = (replace(own, y=level[own.unit] + 0.3 * rng.normal(size=len(own))),)
        endpoints = (endpoint("y", "gaussian", N),)
    design = SteadyDesign(HazardColumns(1.0 * ARM[:, None], np.zeros(N), np.ones((N, 0))))
    causes = (Cause("relapse", "weibull", ("arm",), design, (), in_intervals=True),)
    data = Dataset(np.arange(N), rows, follow_up)
    return JointModel(Structure.of(endpoints, causes, data, True)), data


def courses(model, data, scheme=Scheme.SIMULATED, copies=20):
    theta, rule = model.start(data)
    start = {name: float(v) for name, v in model.reported(theta).items()}
    theta = model.internal(start | {"relapse.Intercept": np.log(RATE)})
    return model.courses(theta, data, rule, scheme, copies, np.random.default_rng(4))


def assert_coarsened_at_random(data):
    """With a constant hazard, the score of the intervals' likelihood has mean zero."""
    follow_up = data.follow_up
    hazards = RATE * (follow_up.time - follow_up.last_free)
    at_event = np.divide(hazards, np.expm1(hazards), out=np.ones(len(data)), where=hazards > 0)
    scores = ~follow_up.censored * at_event - RATE * follow_up.last_free
    for own in (scores[ARM[data.subjects] == arm] for arm in (0, 1)):
        assert abs(own.sum()) < 3.3 * np.sqrt(own @ own)


@pytest.mark.parametrize(
    ("visits", "on", "at_every_visit"),
    [(None, (), False), ("scans", (0,), True), ("often", (0,), False), ("finding", (), False)],
)
def test_each_arm_keeps_its_scans(visits, on, at_every_visit):
    model, data = scanned(visits, exact_share=0.2)
    drawn = courses(model, data)
    looks = Looks.of(drawn.endpoints, drawn.causes, data)
    assert (looks.endpoints, looks.at_every_visit) == (on, at_every_visit)
    new = OwnVisits().observe(drawn, np.random.default_rng(5))
    follow_up, within = new.follow_up, new.follow_up.in_interval
    assert (follow_up.time - follow_up.after)[within] == pytest.approx(WAITS[new.subjects][within])
    shares = [f.in_interval.sum() / (~f.censored).sum() for f in (follow_up, data.follow_up)]
    assert shares[0] == pytest.approx(shares[1], abs=0.02)
    assert_coarsened_at_random(new)
    for own, rows in zip(drawn.endpoints, new.measurements, strict=True):
        at_end = rows.time == follow_up.time[rows.unit]
        assert (np.bincount(rows.unit, at_end)[within] == 1).all()
        assert (rows.time <= follow_up.time[rows.unit]).all()
        moves = at_events(own, rows, follow_up)[at_end & within[rows.unit]]
        assert (moves == (visits == "finding")).all()


@pytest.mark.parametrize("scheme", [Scheme.SIMULATED, Scheme.CONDITIONAL])
def test_a_fitted_process_finds_events_at_its_own_visits(scheme):
    model, data = scanned("scans", leaving=True)
    drawn = courses(model, data, scheme, 10)
    process = FittedProcess.of(drawn.endpoints, drawn.causes, data, OwnVisits())
    assert process.dependences
    new = process.observe(drawn, np.random.default_rng(6))
    follow_up, rows = new.follow_up, new.measurements[0]
    within = follow_up.in_interval
    assert (within == ~follow_up.censored).all()
    assert (np.bincount(rows.unit, rows.time == follow_up.after[rows.unit])[within] == 1).all()
    assert not (
        (rows.time > follow_up.after[rows.unit]) & (rows.time < follow_up.time[rows.unit])
    ).any()
    if scheme is Scheme.SIMULATED:
        assert_coarsened_at_random(new)
    else:
        own = data.follow_up.take(new.subjects)
        assert (follow_up.time[within] > own.after[within]).all()


def test_long_waits_are_not_overdrawn_for_holding_more_events():
    """Waits of 1 and 3 are equally common, so a quarter of rare events lie in the short ones."""
    rng = np.random.default_rng(7)
    model, data = scanned(None)
    looks, true = np.cumsum(rng.choice([0.01, 0.03], (N, 500)), axis=1), rng.uniform(0.1, END, N)
    place = np.sum(looks < true[:, None], axis=1)
    after, time = (looks[np.arange(N), place + k] for k in (-1, 0))
    data = replace(data, follow_up=FollowUp(0 * time, time, np.zeros(N, np.intp), after))
    new = OwnVisits().observe(courses(model, data, copies=5), rng).follow_up
    seen, drawn = (np.mean((f.time - f.after)[f.in_interval] < 0.02) for f in (data.follow_up, new))
    assert drawn == pytest.approx(seen, abs=0.06)
