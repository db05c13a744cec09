"""The likelihood of events within intervals and of recurrent events, on arrays."""

from dataclasses import replace

import numpy as np
import pytest

from jmreport.inference.fitting import fit
from jmreport.model.dataset import CENSORED, Dataset, FollowUp, Occurrences
from jmreport.model.design import Association, Cause, HazardColumns, SteadyDesign
from jmreport.model.hazards.clocks import Gaps
from jmreport.model.joint import JointModel
from jmreport.model.likelihood.blocks import make_blocks
from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.parameters.structure import Structure
from tests.arrays import small_study
from tests.model.test_seams import Switching


def plain(name, n, baseline="exponential", **others):
    design = SteadyDesign(HazardColumns(np.empty((n, 0)), np.zeros(n), np.empty((n, 0))))
    return Cause(name, baseline, (), design, (), **others)


def model_of(follow_up, causes, recurrent=()):
    data = Dataset(np.arange(len(follow_up.time)), (), follow_up)
    return JointModel(Structure.of((), causes, data, True, recurrent)), data


def log_likelihoods(model, data, values):
    theta, rule = model.internal(values), model.start(data)[1]
    rule = replace(rule, rungs=tuple(r + 4 for r in rule.rungs), anchor=theta)
    return model.likelihood(data, rule).evaluate(theta, 0).log_likelihoods


@pytest.mark.parametrize("rate", [1e-9, 0.3, 400.0])
def test_constant_hazards_share_an_interval_by_their_rates_however_large(rate):
    after, time = np.array([0, 0.01, 1, 2]), np.array([1, 3, 1, 2.0])
    follow_up = FollowUp(0 * time, time, np.array([0, 1, 1, CENSORED]), after)
    model, data = model_of(follow_up, (plain("a", 4), plain("b", 4)))
    found = log_likelihoods(
        model, data, {"a.Intercept": np.log(rate / 4), "b.Intercept": np.log(3 * rate / 4)}
    )
    ending = [-np.expm1(-rate) / 4, -np.expm1(-2.99 * rate) * 3 / 4, 3 * rate / 4, 1]
    np.testing.assert_allclose(found, np.log(ending) - rate * after, rtol=1e-9)


def test_one_look_at_everyone_gives_the_binomial_share():
    had = np.arange(50) < 20
    follow_up = FollowUp(np.zeros(50), np.full(50, 2.0), np.where(had, 0, CENSORED), 2.0 * ~had)
    found = fit(*model_of(follow_up, (plain("e", 50),)))
    total = -np.log(0.6)
    assert found.estimates[0] == pytest.approx(np.log(total / 2), abs=1e-4)
    assert found.standard_errors[0] == pytest.approx((0.4 / 0.6 / 50) ** 0.5 / total, rel=2e-3)


def test_gaps_start_at_the_last_occurrence_even_before_the_time_at_risk():
    seen = Occurrences.at(np.array([0, 0, 0, 2]), np.array([3.0, 1, 5, 4]))
    at_risk = FollowUp(
        np.array([2.0, 0, 0]), np.full(3, 4.0), np.full(3, CENSORED), None, {0: seen}
    )
    gaps = Gaps.of(at_risk, 0)
    assert gaps.unit.tolist() == [0, 0, 1, 2, 2]
    assert gaps.origin.tolist() == [1, 3, 0, 0, 4]
    assert gaps.waits.entry.tolist() == [1, 0, 0, 0, 0]
    assert gaps.waits.time.tolist() == [2, 1, 4, 4, 0]
    assert gaps.waits.censored.tolist() == [False, True, True, False, True]


def test_a_gap_that_ends_on_a_knot_belongs_to_the_piece_before():
    seen = Occurrences.at(np.array([0, 0]), np.array([0.1, 0.4]))
    follow_up = replace(FollowUp.event_free(np.ones(1)), recurrences={0: seen})
    flare = plain("e", 1, "piecewise", knots=(0, 0.3, 1), on_gap_time=True)
    values = {"e.baseline1": np.log(2), "e.baseline2": np.log(5), "sd(e.frailty)": 1e-6}
    found = log_likelihoods(*model_of(follow_up, (), (flare,)), values)
    assert found[0] == pytest.approx(2 * np.log(2) - 2 * 0.7 - 5 * 0.3)


def test_a_subject_with_many_occurrences_does_not_widen_the_others_arrays():
    unit = np.append(np.arange(200), np.zeros(2000, np.intp))
    seen = Occurrences.at(unit, np.random.default_rng(0).random(len(unit)))
    follow_up = replace(FollowUp.event_free(np.ones(200)), recurrences={0: seen})
    for on_gap_time in (False, True):
        model, data = model_of(follow_up, (), (plain("e", 200, on_gap_time=on_gap_time),))
        nodes = quadrature_of(model.structure, model.start(data)[1])
        blocks = make_blocks(model.structure, data, nodes)
        assert sum(block.terms[0].times.size for block in blocks) < 10 * len(unit)


@pytest.mark.parametrize("on_gap_time", [False, True])
def test_scores_and_information_are_the_derivatives_with_all_at_once(on_gap_time):
    n, rng = 20, np.random.default_rng(2)
    model, data = small_study(["gaussian"], causes=2, entry=not on_gap_time, n=n)
    old, unit = data.follow_up, rng.integers(0, n, 30)
    wait = (old.time - old.entry) * (old.cause == 0) * rng.choice([0, 0.5, 1], n)
    seen = Occurrences.at(unit, rng.uniform(old.entry[unit], old.time[unit]))
    after = np.maximum(old.time - wait, old.entry)
    data = replace(data, follow_up=replace(old, after=after, recurrences={2: seen}))
    assert data.follow_up.in_interval.sum() > 1
    value, frailty = Association(0, "value"), Association(1, "frailty")
    first, second, flare = (
        Cause(name, "weibull", ("x",), Switching(rng.uniform(0, 2, n), len(links)), links)
        for name, links in (("a", (value, frailty)), ("b", (value,)), ("flare", (value,)))
    )
    endpoints = tuple(endpoint.source for endpoint in model.structure.endpoints)
    recurrent = (replace(flare, on_gap_time=on_gap_time),)
    model = JointModel(Structure.of(endpoints, (first, second), data, True, recurrent))
    theta, rule = model.start(data)
    theta, likelihood = theta + 0.15, model.likelihood(data, replace(rule, rungs=(3, 5, 0)))
    found = likelihood.evaluate(theta, 2, np.ones(n))
    for step in rng.normal(0, 1e-5, (3, len(theta))):
        up, down = (likelihood.evaluate(theta + sign * step, 1) for sign in (1, -1))
        slope = (up.log_likelihoods - down.log_likelihoods) / 2
        np.testing.assert_allclose(found.scores @ step, slope, atol=1e-9)
        curve = (down.scores - up.scores).sum(axis=0) / 2
        np.testing.assert_allclose(found.information @ step, curve, atol=2e-8)
