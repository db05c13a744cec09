"""Studies far from the textbook's time scale and design, whose fits must still be found."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jmreport.engine import plan
from tests.studies import analysed, own_study
from validation.convergence import outcome, sweep_cases
from validation.files import planned_from
from validation.ordinary import ALPHA, BASELINES, Design


def fitted(design, seed=0):
    tables = design.tables(np.random.default_rng(seed))
    fit = planned_from(design.spec, tables).fitted().fit
    assert fit.failure is None
    return fit, dict(zip(fit.names, fit.estimates, strict=True)), tables


def on_a_grid(p, tables, log_baseline, origin):
    """The log-likelihood with a random intercept, by trapezoids in b and midpoints in time."""
    b = np.linspace(-7, 7, 141) * p["sd(y.Intercept)"]
    prior, total = stats.norm.pdf(b, 0, p["sd(y.Intercept)"]), 0.0
    for subject in tables["subjects"].itertuples():

        def hazard(t, arm=subject.arm):
            marker = np.add.outer(p["y.Intercept"] + b, p["y.t"] * t)
            return np.exp(log_baseline(t) + p["death.arm"] * arm + p["death.value(y)"] * marker)

        def survival(until):
            edges = np.linspace(origin, until, 400)
            return np.exp(-hazard((edges[1:] + edges[:-1]) / 2) @ np.diff(edges))

        own = tables["visits"].query("id == @subject.id")
        means = np.add.outer(p["y.Intercept"] + b, p["y.t"] * own.t.to_numpy())
        joint = stats.norm.pdf(own.y.to_numpy(), means, p["y.sigma"]).prod(axis=1)
        joint *= survival(subject.end) * hazard(subject.end) ** subject.died
        total += np.log(prior @ joint / (prior @ survival(subject.entry)))
    return total


def test_a_weibull_on_the_age_scale_selects_from_birth():
    fit, p, tables = fitted(Design(random_slope=False, subjects=120))
    shape = p["death.shape"]

    def log_baseline(t):
        return p["death.Intercept"] + np.log(shape) + (shape - 1) * np.log(t)

    assert fit.log_likelihood == pytest.approx(on_a_grid(p, tables, log_baseline, 0), abs=0.02)


def test_a_constant_hazard_on_the_age_scale_selects_from_the_first_entry():
    fit, p, tables = fitted(Design(baseline="exponential", random_slope=False, subjects=120))
    expected = on_a_grid(p, tables, lambda t: p["death.Intercept"], tables["subjects"].entry.min())
    assert fit.log_likelihood == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("baseline", BASELINES)
@pytest.mark.parametrize("origin", ["birth", "late events"])
def test_the_unit_of_time_changes_no_association(origin, baseline):
    years, days = (fitted(Design(origin, unit, baseline=baseline)) for unit in ("years", "days"))
    error = years[0].standard_errors[years[0].names.index("death.value(y)")]
    assert days[1]["death.value(y)"] == pytest.approx(years[1]["death.value(y)"], abs=0.03 * error)
    assert years[1]["death.value(y)"] == pytest.approx(ALPHA, abs=3 * error)


def test_a_few_studies_of_the_sweep_converge():
    cases = [case for case in sweep_cases(30) if case[0].subjects == 300][:5]
    assert [outcome(*case)["failure"] for case in cases] == [None] * 5


@pytest.mark.long
def test_a_spline_with_no_early_events_gives_verdicts_and_risks(tmp_path):
    design = Design("late events", baseline="spline", subjects=200)
    sections = {key: design.spec[key] for key in ("endpoints", "survival")}
    sections["automatic_checks"] = {"replicates": 40}
    sections["predictions"] = {"p": {"landmarks": [0, 3], "window": 2, "parameters": "estimates"}}
    found = analysed(own_study(tmp_path, design.tables(np.random.default_rng(1)), **sections))
    incidence = next(c for c in found.results.checks if c.id == "events.incidence")
    assert incidence.statistics[0].verdict != "inconclusive"
    risks = found.tables["predictions.p"].groupby("landmark").risk.mean()
    assert risks[0] < 0.001
    assert 0.2 < risks[3] < 0.6


SURVIVAL = {"time": "end", "status": "died", "censored": [0]}


def test_knots_are_not_placed_on_tied_last_events(tmp_path):
    end = np.repeat([1.0, 2, 3, 3], [15, 15, 50, 40])
    subjects = {"id": range(120), "end": end, "died": 1 * (np.arange(120) < 80)}
    survival = SURVIVAL | {"events": {"death": {"status": 1, "baseline": "piecewise"}}}
    fit = plan(own_study(tmp_path, {"subjects": subjects}, survival=survival)).fitted().fit
    # The quintiles are 2, 3, 3 and 3, and each piece's rate is its events over its time at risk.
    assert np.exp(fit.estimates) == pytest.approx([30 / 225, 50 / 90], rel=1e-3)


def visits_at(times, n=100):
    rng = np.random.default_rng(2)
    who, t = np.repeat(np.arange(n), len(times)), np.tile(times, n)
    level, rise, yes = rng.normal(size=n), rng.normal(0, 0.5, n), np.arange(n) % 2
    y = level[who] + (rise + 1 + yes)[who] * t + rng.normal(0, 0.4, len(t))
    return pd.DataFrame({"id": who, "t": t, "y": y, "yes": yes[who], "arm": who // 2 % 2})


def marker_fit(folder, visits, formula, random="~ 1"):
    endpoints = {"y": {"family": "gaussian", "formula": formula, "random": random}}
    return plan(own_study(folder, {"visits": visits}, endpoints=endpoints)).fitted().fit


def test_spline_knots_do_not_pile_up_on_a_crowded_visit(tmp_path):
    visits = visits_at([0.0, 1, 2, 3]).query("t == 0 or id < 20")
    spline = marker_fit(tmp_path / "a", visits, "y ~ ns(t, 3)")
    # Four parameters at four times give each time its own mean.
    factor = marker_fit(tmp_path / "b", visits, "y ~ C(t)")
    assert spline.log_likelihood == pytest.approx(factor.log_likelihood, abs=1e-3)


def test_two_visits_cannot_determine_four_variances(tmp_path):
    fit = marker_fit(tmp_path, visits_at([0.0, 1]), "y ~ t", "~ t")
    lost = ["y.sigma", "sd(y.Intercept)", "sd(y.t)", "cor(y.Intercept,y.t)"]
    assert [(b.kind, b.parameter) for b in fit.boundaries] == [("unidentified", n) for n in lost]
    assert np.isfinite(fit.standard_errors[:2]).all()


@pytest.mark.parametrize("words", [("No", "Yes"), ("FALSE", "TRUE")])
@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("yn/t", ["Intercept", "yn", "yn[{0}]:t", "yn[{1}]:t"]),
        ("yn:t", ["Intercept", "yn[{0}]:t", "yn[{1}]:t"]),
        ("0 + yn", ["yn[{0}]", "yn[{1}]"]),
        ("yn*t", ["Intercept", "yn", "t", "yn:t"]),
        ("0 + yn + C(arm)", ["yn", "C(arm)[0]", "C(arm)[1]"]),
    ],
)
def test_a_yes_no_column_is_a_factor(tmp_path, words, terms, names):
    visits = visits_at([0.0, 1, 2], 30)
    typed = visits.assign(yn=np.array(words)[visits.yes])
    found = marker_fit(tmp_path / "a", typed, f"y ~ {terms}")
    factor = marker_fit(tmp_path / "b", visits, f"y ~ {terms.replace('yn', 'C(yes)')}")
    assert found.log_likelihood == pytest.approx(factor.log_likelihood, abs=1e-4)
    assert found.names[:-2] == [f"y.{name.format(*words)}" for name in names]


def test_visits_may_be_a_factor_where_the_hazard_takes_random_effects_alone(tmp_path):
    design = Design("randomization", association="random_effects", random_slope=False, subjects=80)
    tables = design.tables(np.random.default_rng(0))
    tables["visits"] = tables["visits"].query("t < 3")

    def run(name, formula, **sections):
        endpoints = {"y": design.spec["endpoints"]["y"] | {"formula": formula}}
        sections |= {"endpoints": endpoints, "survival": design.spec["survival"]}
        return analysed(own_study(tmp_path / name, tables, **sections)).results

    factor = run("a", "y ~ C(t)", deletions={"d": {"kind": "conditional"}})
    expected = run("b", "y ~ t + I(t^2)").fit.log_likelihood
    assert factor.fit.log_likelihood == pytest.approx(expected, abs=1e-3)
    # Between visits the factor has no value, so none is drawn.
    assert all(course.grid == course.times for c in factor.cases for course in c.trajectories)
