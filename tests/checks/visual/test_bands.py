"""The visual predictive checks, on trials that are simulated here from a known model."""

import numpy as np
import pandas as pd
import pytest

import jmreport
from jmreport.checks.reference import simulation
from jmreport.engine import analysis
from jmreport.engine.resuming import resume
from jmreport.inference.optimize import NotConverged
from tests.studies import analysed, own_study

TRUTH = {"y.Intercept": 1, "y.t": 0.2, "y.sigma": 0.5, "sd(y.Intercept)": 0.8}
TRUTH |= {"death.Intercept": -3, "death.value(y)": 1, "death.arm": 0}
FIXED = {"reference": "fixed", "replicates": 39}


def trial(folder, seed=1, arms=2, size=100, misfit=0, **sections):
    """High values die sooner, so those who are still measured are a selected group. The `misfit`
    steepens the last arm's course and raises its hazard."""
    rng, n = np.random.default_rng(seed), arms * size
    arm, level = np.arange(n) % arms, rng.normal(1, 0.8, n)
    odd = misfit * (arm == arms - 1)
    # The cumulative hazard is exp(level − 3) (exp(0.2 t) − 1) / 0.2.
    death = np.log1p(0.2 * rng.exponential(size=n) / np.exp(level - 3 + 3 * odd)) / 0.2
    end = np.minimum(death, 5.5)
    who, t = np.nonzero(end[:, None] >= np.arange(6))
    y = np.exp(rng.normal(level[who] + (0.2 + odd[who]) * t, 0.5))
    tables = {"subjects": {"id": range(n), "arm": arm, "end": end, "died": 1 * (death < 5.5)}}
    event = {"status": 1, "baseline": "exponential", "association": {"y": ["value"]}}
    event |= {"formula": "~ arm"}
    settings = {
        "seeds": {"master": seed, "randomizations": 1},
        "endpoints": {"y": {"family": "gaussian", "formula": "log(y) ~ t", "random": "~ 1"}},
        "survival": {"time": "end", "status": "died", "censored": 0, "events": {"death": event}},
        "estimands": {"r": {"kind": "risk", "treatment": "arm", "times": 2}},
        "estimates": {"file": "truth.csv"},
        "discrepancies": {"d": FIXED | {"statistic": "count(death)"}},
    }
    given = {key: value for key, value in (settings | sections).items() if value}
    spec = own_study(folder, tables | {"visits": {"id": who, "t": t, "y": y}}, **given)
    pd.Series(TRUTH, name="estimate").to_csv(folder / "truth.csv", index_label="parameter")
    return spec


def share_outside(courses):
    drawn = [s for course in courses for s in course.series if s.kind != "measurements"]
    return sum(len(s.outside) for s in drawn) / sum(s.compared for s in drawn)


@pytest.mark.long
def test_the_bands_hold_a_right_model_at_their_level(tmp_path):
    found = [analysed(trial(tmp_path / str(k), k, 12, 40)).results.visual for k in range(3)]
    assert {each.level for each in found} == {0.95}
    # The 36 arms are independent, and the points of one are not.
    assert 0.025 < share_outside([c for v in found for c in v.endpoints[0].courses]) < 0.075
    assert 0.01 < share_outside([c for v in found for c in v.events[0].courses]) < 0.09


def test_a_misfit_leaves_the_bands_in_its_own_arm(tmp_path):
    found = analysed(trial(tmp_path, misfit=0.3)).results.visual
    for right, wrong in (found.endpoints[0].courses, found.events[0].courses):
        assert share_outside([right]) < 0.25 < 0.5 < share_outside([wrong])


def test_the_replicates_lose_their_high_values_as_the_data_do(tmp_path):
    results = analysed(trial(tmp_path, size=750, estimands=None)).results
    (course,) = results.visual.endpoints[0].courses
    visits = pd.read_csv(tmp_path / "visits.csv")
    for series in course.series[:3]:
        expected = np.log(visits.y).groupby(visits.t).quantile(int(series.of) / 100)
        np.testing.assert_allclose(series.observed, np.exp(expected), rtol=1e-8)
    # Without dropout the median would go from exp(1) to exp(2).
    median = course.series[1]
    assert np.log(median.median[0]) == pytest.approx(1, abs=0.03)
    assert median.lower[-1] < median.observed[-1] < median.upper[-1] < np.exp(1.8)


def test_shrinkage_and_fitted_values_are_those_of_a_normal_intercept(tmp_path):
    spec = trial(tmp_path, survival=None, estimands=None, discrepancies=None)
    truth = pd.read_csv(tmp_path / "truth.csv")
    truth[:4].to_csv(tmp_path / "truth.csv", index=False)
    found, visits = analysed(spec).results.visual, pd.read_csv(tmp_path / "visits.csv")
    residuals = (np.log(visits.y) - 1 - 0.2 * visits.t).groupby(visits.id)
    means = residuals.sum() / (residuals.size() + 0.5**2 / 0.8**2)
    (effect,), (population, individual) = found.effects, found.agreements
    assert effect.shrinkage == pytest.approx(1 - means.std() / 0.8, abs=1e-6)
    assert sum(effect.subjects) == pytest.approx(sum(effect.expected)) == 200
    np.testing.assert_allclose(population.group_fitted, np.exp(1 + 0.2 * np.arange(6)))
    fitted = np.exp(1 + 0.2 * visits.t + means[visits.id].to_numpy())
    assert individual.thinned
    assert max(individual.fitted) == pytest.approx(fitted.max())
    assert max(individual.observed) == pytest.approx(visits.y.max())
    assert (found.lack, found.endpoints) == ("no_replicates", ())


def test_the_bands_outlast_an_interruption_and_a_rerun_repeats_them(tmp_path, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(analysis, "visual_checks", interrupt)
        with pytest.raises(KeyboardInterrupt):
            jmreport.run(trial(tmp_path, size=20), tmp_path / "run", jobs=1, formats="none")
    with monkeypatch.context() as patch:
        patch.setattr(simulation.Reference, "simulated", interrupt)
        assert resume(tmp_path / "run", jobs=1).results.visual.replicates == 39
    assert jmreport.verify(tmp_path / "run", rerun=True, jobs=1)


def test_a_replicate_counts_although_its_refit_fails(tmp_path, monkeypatch):
    def failing(fit, data):
        raise NotConverged("no maximum", fit.theta)

    monkeypatch.setattr(simulation, "refitted", failing)
    check = {"d": {"statistic": "count(death)", "replicates": 19}}
    found = analysed(trial(tmp_path, size=20, discrepancies=check)).results.visual
    assert (found.replicates, found.level, len(found.events)) == (19, 0.9, 1)


@pytest.mark.parametrize(
    ("settings", "lack", "endpoints"),
    [
        ({"replicates": 18}, "too_few_replicates", 0),
        ({"target": "conditional"}, "no_replicates", 0),
        ({}, "events_held", 1),
    ],
)
def test_replicates_that_cannot_serve_are_not_drawn(tmp_path, settings, lack, endpoints):
    check = {"d": FIXED | {"statistic": "mean(y)"} | settings}
    found = analysed(trial(tmp_path, size=20, discrepancies=check)).results.visual
    assert (found.lack, len(found.endpoints), found.events) == (lack, endpoints, ())
