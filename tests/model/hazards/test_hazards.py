"""Every baseline and association at once, against a likelihood written out on a grid."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, interpolate, stats

from jmreport.engine import plan
from jmreport.model.hazards.associations import area
from jmreport.model.quadrature.rules import Rule
from tests.studies import own_study

N, KNOTS = 24, [1.0, 2.0]
FORMS = ["value", "slope", "area", "random_effects", "value:age"]


def trial():
    rng = np.random.default_rng(4)
    entry = rng.uniform(0.1, 0.5, N) * (np.arange(N) % 5 < 2)
    time = rng.permuted(np.tile(np.linspace(0.6, 3, 6), (4, 1)), axis=1).T.ravel()
    subjects = {"id": range(N), "entry": entry, "time": time, "age": rng.normal(5, 1, N)}
    subjects |= {"status": ["a", "a", "b", "b"] * 6, "sex": ["f", "m"] * 12}
    who, visit = np.nonzero(time[:, None] >= 0.5 + 0.7 * np.arange(4))
    visits = {"id": who, "t": 0.5 + 0.7 * visit, "dose": rng.integers(3, size=len(who))}
    return pd.DataFrame(subjects), pd.DataFrame(visits | {"y": rng.normal(size=len(who))})


def model_of(folder, baseline):
    subjects, visits = trial()
    knots = {"knots": KNOTS} if baseline in ("piecewise", "spline") else {}
    events = {
        "a": {
            "status": "a",
            "formula": "~ age",
            "strata": "sex",
            "baseline": {"kind": baseline} | knots,
            "association": {"y": FORMS},
        },
        "b": {"status": "b", "baseline": "exponential", "association": {"y": "slope"}},
    }
    formula = "y ~ t + I(t^2):dose + sqrt(t + 1) + offset(t / 4)"
    planned = plan(
        own_study(
            folder,
            {"subjects": subjects, "visits": visits},
            endpoints={"y": {"family": "gaussian", "formula": formula, "random": "~ t"}},
            survival={"time": "time", "status": "status", "entry": "entry", "events": events},
        )
    )
    model, data = planned.model(), planned.cohort.dataset
    theta, rule = model.start(data)
    theta = theta + np.random.default_rng(1).uniform(-0.2, 0.2, len(theta))
    return model, model.likelihood(data, Rule((4,) * len(rule.rungs), theta)), theta


def log_baseline(kind, p, sex, t):
    def own(name):
        return p[f"a.{name}[sex={sex}]"]

    if kind == "weibull":
        return own("Intercept") + np.log(own("shape") * t ** (own("shape") - 1))
    if kind == "exponential":
        return own("Intercept")
    if kind == "piecewise":
        return own(f"baseline{1 + (t > 1) + (t > 2)}")
    weights = [own(f"baseline{k}") for k in range(1, 7)]
    return interpolate.splev(t, ([0] * 4 + KNOTS + [3] * 4, weights, 3))


def by_brute_force(kind, p, subject, visits):
    sd, cor = np.array([p["sd(y.Intercept)"], p["sd(y.t)"]]), p["cor(y.Intercept,y.t)"]
    b = np.stack(np.meshgrid(*np.outer(sd, np.linspace(-6, 6, 61)))).reshape(2, -1)
    prior = stats.multivariate_normal.pdf(b.T, cov=np.outer(sd, sd) * [[1, cor], [cor, 1]])
    level, rise = p["y.Intercept"] + b[0], p["y.t"] + 0.25 + b[1]
    bend, root = p["y.I(t^2):dose"], p["y.sqrt(t + 1)"]
    starts, doses = np.append(0, visits.t[1:]), visits.dose.to_numpy()

    def value(t, dose):
        return level + rise * t + bend * dose * t**2 + root * np.sqrt(t + 1)

    def hazards(t):
        dose = doses[np.searchsorted(starts, t) - 1]
        slope = rise + 2 * bend * dose * t + root / (2 * np.sqrt(t + 1))
        area = level * t + rise * t**2 / 2 + root * 2 / 3 * ((t + 1) ** 1.5 - 1)
        area = area + bend * doses @ np.diff(np.minimum(np.append(starts, t), t) ** 3) / 3
        a = log_baseline(kind, p, subject.sex, t) + p["a.age"] * subject.age
        a = a + (p["a.value(y)"] + p["a.value(y):age"] * subject.age) * value(t, dose)
        a = a + p["a.slope(y)"] * slope + p["a.area(y)"] * area
        a = a + p["a.random_effects(y.Intercept)"] * b[0] + p["a.random_effects(y.t)"] * b[1]
        return {"a": np.exp(a), "b": np.exp(p["b.Intercept"] + p["b.slope(y)"] * slope)}

    def survival(until):
        if not until:
            return 1
        cuts = [*KNOTS, *starts[1:]]
        total = integrate.quad_vec(
            lambda t: sum(hazards(t).values()), 0, until, points=cuts, epsrel=1e-9
        )
        return np.exp(-total[0])

    joint = prior * survival(subject.time) * hazards(subject.time)[subject.status]
    for visit in visits.itertuples():
        joint = joint * stats.norm.pdf(visit.y, value(visit.t, visit.dose), p["y.sigma"])
    return np.log(joint.sum() / np.sum(prior * survival(subject.entry)))


BASELINES = ["weibull", "exponential", "piecewise", "spline"]


@pytest.mark.parametrize("baseline", BASELINES)
def test_the_likelihood_agrees_with_brute_force(tmp_path, baseline):
    model, likelihood, theta = model_of(tmp_path, baseline)
    subjects, visits = trial()
    expected = [
        by_brute_force(baseline, model.reported(theta), s, visits[visits.id == s.id])
        for s in subjects[:8].itertuples()
    ]
    found = likelihood.evaluate(theta, 0).log_likelihoods[:8]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(model.internal(model.reported(theta)), theta, atol=1e-10)


@pytest.mark.parametrize("baseline", BASELINES)
def test_the_derivatives_agree_with_finite_differences(tmp_path, baseline):
    _, likelihood, theta = model_of(tmp_path, baseline)
    here = likelihood.evaluate(theta, 2)
    for way in np.random.default_rng(0).normal(size=(3, len(theta))):
        up, down = (likelihood.evaluate(theta + h * way, 1) for h in (1e-5, -1e-5))
        slope = (up.log_likelihoods - down.log_likelihoods) / 2e-5
        np.testing.assert_allclose(here.scores @ way, slope, atol=2e-4, rtol=1e-4)
        bend = (down.scores - up.scores) / 2e-5
        np.testing.assert_allclose(here.information @ way, bend, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize(
    "terms", ["ns(t, 3) * sex", "bs(log(t + 1), df = 4)", "I(2^t / (1 - -t)) + abs(t - 1):t"]
)
def test_slope_and_area_are_the_designs_derivative_and_integral(tmp_path, terms):
    subjects, visits = trial()
    visits.t += np.random.default_rng(0).uniform(0, 0.2, len(visits))
    endpoints = {"y": {"family": "gaussian", "formula": f"y ~ {terms}"}}
    spec = own_study(tmp_path, {"subjects": subjects, "visits": visits}, endpoints=endpoints)
    trajectory = plan(spec).cohort.endpoints[0].trajectory
    times, who = np.linspace(0, 4, 4001), np.ones(4001, int)
    values = trajectory.design(who, times).fixed
    slopes = trajectory.slope(who[1:], times[1:] - 0.0005).fixed
    np.testing.assert_allclose(slopes, np.diff(values, axis=0) / 0.001, atol=1e-4)
    if trajectory.knots.size:
        areas = integrate.cumulative_simpson(values, x=times, axis=0, initial=0)
        np.testing.assert_allclose(area(trajectory, who, times).fixed, areas, atol=1e-8)
