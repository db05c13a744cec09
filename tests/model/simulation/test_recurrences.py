"""Simulated occurrences, against counts and waits that are known in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from jmreport.model.dataset import Dataset, FollowUp, Measurements, Occurrences
from jmreport.model.design import Association, Cause, HazardColumns, SteadyDesign
from jmreport.model.joint import JointModel
from jmreport.model.observation.own_visits import OwnVisits
from jmreport.model.parameters.structure import Structure
from jmreport.model.protocol import Scheme
from jmreport.model.simulation.recurrences import Explosive, continued
from tests.arrays import endpoint

N, COPIES = 40, 100
EVERYONE = np.arange(N)


def study(values, marker=False, **settings):
    """Each subject is followed to time 4, and had one occurrence, at time 1."""
    links = (Association(0, "value"),) * marker
    columns = HazardColumns(np.empty((N, 0)), np.zeros(N), np.ones((N, len(links))))
    cause = Cause("flare", "weibull", (), SteadyDesign(columns), links, **settings)
    seen = {0: Occurrences.at(EVERYONE, np.ones(N))}
    follow_up = replace(FollowUp.event_free(np.full(N, 4.0)), recurrences=seen)
    y = np.random.default_rng(0).normal(size=3 * N)
    rows = (Measurements(np.repeat(EVERYONE, 3), np.tile([0.0, 1, 2], N), y),) * marker
    data = Dataset(EVERYONE, rows, follow_up)
    endpoints = (endpoint("y", "gaussian", N),) if marker else ()
    model = JointModel(Structure.of(endpoints, (), data, False, (cause,)))
    start = {name: float(v) for name, v in model.reported(model.start(data)[0]).items()}
    assert set(values) <= set(start), list(start)
    return model, model.internal(start | values), data


def drawn(model, theta, data, since, until):
    """With all random effects at zero."""
    data, structure = data.stacked(COPIES), model.structure
    effects, known = np.zeros((len(data), structure.n_effects)), data.follow_up.until(since)
    ends, rng = np.full(len(data), until), np.random.default_rng(1)
    return continued(structure.recurrent[0], theta, data.subjects, effects, known, ends, rng)


def test_total_time_is_a_poisson_process_that_follows_a_marker():
    values = {"flare.Intercept": 0.0, "flare.shape": 1.0, "flare.value(y)": 0.5}
    found = drawn(*study(values | {"y.Intercept": 0.0, "y.t": 1.0}, marker=True), 0.0, 4.0)
    counts, mean = np.bincount(found.unit, minlength=N * COPIES), 2 * np.expm1(2)
    assert counts.mean() == pytest.approx(mean, abs=3.5 * np.sqrt(mean / len(counts)))
    assert counts.var() == pytest.approx(mean, rel=0.08)
    assert stats.kstest(np.expm1(found.time / 2) / np.expm1(2), "uniform").pvalue > 0.001


@pytest.mark.parametrize("shape", [0.4, 2.0])
def test_gap_time_goes_on_from_the_last_occurrence_before_a_landmark(shape):
    values = {"flare.Intercept": 0.5, "flare.shape": shape}
    found = drawn(*study(values, on_gap_time=True), 1.5, 400 if shape < 1 else 12)
    first = np.searchsorted(found.unit, np.arange(N * COPIES))
    assert (found.time[first] == 1).all()
    going_on, afresh = found.time[first + 1] - 1, found.time[first + 2] - found.time[first + 1]
    for spent in (going_on**shape - 0.5**shape, afresh**shape):
        assert stats.kstest(np.exp(0.5) * spent, "expon").pvalue > 0.001


@pytest.mark.parametrize("gap", [False, True])
def test_each_stratum_has_its_own_rate(gap):
    values = {"flare.Intercept[a]": 0.0, "flare.Intercept[b]": np.log(3)}
    model, theta, data = study(
        values, strata=EVERYONE % 2, stratum_labels=("a", "b"), on_gap_time=gap
    )
    counts = np.bincount(drawn(model, theta, data, 0.0, 4.0).unit % 2) / (N * COPIES / 2)
    assert counts == pytest.approx([4, 12], rel=0.035)


def test_the_frailty_spreads_the_counts_of_a_study_with_nothing_else():
    model, theta, data = study({"flare.Intercept": 0.0, "sd(flare.frailty)": 0.5})
    rng = np.random.default_rng(2)
    courses = model.courses(theta, data, model.start(data)[1], Scheme.SIMULATED, 300, rng)
    counts, mean = OwnVisits().observe(courses, rng).follow_up.counts(0), 4 * np.exp(0.125)
    assert counts.mean() == pytest.approx(mean, rel=0.02)
    assert counts.var() == pytest.approx(mean + mean**2 * np.expm1(0.25), rel=0.07)
    held = model.courses(theta, data, model.start(data)[1], Scheme.HELD, 2, rng)
    assert OwnVisits().observe(held, rng).follow_up.occurrences(0).time.tolist() == [1] * 2 * N


@pytest.mark.parametrize("gap", [False, True])
def test_an_explosion_is_an_error(gap):
    model, theta, data = study({"flare.Intercept": 30.0}, on_gap_time=gap)
    known, ends = data.follow_up.until(0.0), data.follow_up.time
    cause, rng = model.structure.recurrent[0], np.random.default_rng(0)
    with pytest.raises(Explosive, match="flare"):
        continued(cause, theta, EVERYONE, np.zeros((N, 1)), known, ends, rng, most=50)
