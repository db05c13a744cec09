"""Events within intervals and recurrent events, from a spec, against R."""

import numpy as np
import pytest

import jmreport
from tests.studies import analysed, own_study, reference, variant

PROGRESSION = {"status": 1, "formula": "~ arm", "after": "after"}
RESIDUALS = reference("events.subjects").set_index("id").rename(str)


def assert_agrees(model, name):
    table = reference("events.estimates").set_index("parameter")
    found, expected = model.estimates, table[table.model == name]
    assert sorted(found.index) == sorted(expected.index)
    assert ((found.estimate - expected.estimate) / expected.se).abs().max() < 0.03
    assert (found.se / expected.se - 1).abs().max() < 0.02
    for exact in table.estimate[table.model == f"{name}_log_likelihood"]:
        assert model.log_likelihood == pytest.approx(exact, abs=0.03)


def assert_residuals(spec, **columns):
    records = analysed(spec).results.follow_up
    for event, column in columns.items():
        expected = RESIDUALS[column][list(records.subjects)]
        np.testing.assert_allclose(records.martingale[event], expected, atol=0.01)


def trial(folder, marker=None, random=None, **sections):
    subjects = reference("events.subjects").drop(columns=["progression", "death", "total", "gap"])
    tables = {"subjects": subjects}
    if marker:
        tables["visits"] = reference("events.visits")[["id", "t", marker]].dropna()
        endpoint = {"family": "gaussian", "formula": f"{marker} ~ t", "random": random}
        sections["endpoints"] = {marker: endpoint}
    return own_study(folder, tables, **sections)


def test_intervals_agree_with_survreg(tmp_path):
    survival = {"time": "end", "status": "status", "censored": [0, 2]}
    spec = trial(tmp_path, survival=survival | {"events": {"progression": PROGRESSION}})
    assert_agrees(jmreport.fit(spec), "survreg")


def test_intervals_beside_a_marker_and_an_exact_event_agree_with_a_brute_force_integral(tmp_path):
    value = {"association": {"y": ["value"]}}
    events = {"progression": PROGRESSION | value, "death": {"status": 2} | value}
    survival = {"time": "end", "status": "status", "censored": 0, "events": events}
    spec = trial(tmp_path, "y", "~ t", survival=survival)
    assert_agrees(jmreport.fit(spec), "scanned")
    assert_residuals(spec, progression="progression", death="death")


@pytest.mark.parametrize("timescale", ["total", "gap"])
def test_the_infections_of_cgd_agree_with_lme4(tmp_path, timescale):
    infection = {
        "data": {"file": "data/infections.csv", "id": "id", "time": "day"},
        "formula": "~ treat + age",
        "baseline": {"kind": "piecewise", "knots": [70, 200]},
        "timescale": timescale,
    }
    spec = variant("cgd", tmp_path, survival={"time": "days"}, recurrent={"infection": infection})
    assert_agrees(jmreport.fit(spec), f"cgd_{timescale}")


@pytest.mark.parametrize("timescale", ["total", "gap"])
def test_a_recurrent_event_in_a_joint_model_agrees_with_a_brute_force_integral(tmp_path, timescale):
    reference("events.flares").to_csv(tmp_path / "flares.csv", index=False)
    flare = {
        "data": {"file": "flares.csv", "id": "id", "time": "t"},
        "formula": "~ arm",
        "association": {"x": ["value"]},
        "timescale": timescale,
    }
    events = {"exit": {"status": 1, "association": {"x": ["value"], "flare": ["frailty"]}}}
    survival = {"time": "until", "status": "exit", "censored": 0, "events": events}
    spec = trial(tmp_path, "x", "~ 1", survival=survival, recurrent={"flare": flare})
    assert_agrees(jmreport.fit(spec), timescale)
    assert_residuals(spec, flare=timescale)
