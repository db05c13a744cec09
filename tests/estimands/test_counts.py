"""The mean count of a recurrent event, against formulas, dense integrals and a simulation."""

import numpy as np
import pytest
from scipy.special import roots_hermitenorm

import jmreport
from jmreport.engine import plan
from jmreport.estimands.estimand import Estimand
from tests.estimands.trials import by_row, row_of
from tests.relapses import DEATH, MARKER, PROGRESSION, RELAPSE, study, tables
from tests.studies import analysed

COUNT = {"kind": "risk", "event": "relapse", "treatment": "arm", "times": [1, 2.5]}
PLAIN = RELAPSE | {"baseline": "exponential"}
FRAIL_DEATH = DEATH | {"baseline": "exponential", "association": {"relapse": "frailty"}}
Z, W = roots_hermitenorm(24)
W = W / W.sum()


def estimand_at(spec, values):
    """The spec's estimand `n`, and θ, with each of these parameters at its value."""
    planned = plan(spec)
    model = planned.model()
    start = model.reported(model.start(planned.cohort.dataset)[0])
    assert values.keys() <= start.keys()
    theta = model.internal({name: float(x) for name, x in start.items()} | values)
    settings = planned.spec_file.spec.estimands["n"]
    return Estimand.of("n", settings, planned.cohort, model, theta), theta


def dense_count(baseline, rate, dying, time, on_gap_time, steps=250):
    """Follows the shares of subjects by the step of their last occurrence, and extrapolates to
    steps of no length. `baseline` is cumulative, and the others give (times, effects)."""

    def count(steps):
        edges = np.linspace(0, time, steps + 1)
        middles = (edges[1:] + edges[:-1]) / 2
        rates, deaths = rate(middles[:, None]), dying(middles[:, None]) * time / steps
        alive, origins = np.exp(deaths / 2 - np.cumsum(deaths, axis=0)), np.append(0, middles)
        if not on_gap_time:
            return np.diff(baseline(edges)) @ (rates * alive)
        shares, total = np.zeros((steps + 1, rates.shape[1])), 0
        shares[0] = 1
        for i in range(steps):
            hazards = np.diff(baseline(edges[i : i + 2, None] - origins[: i + 1]), axis=0)
            leaving = shares[: i + 1] * -np.expm1(-hazards.T * rates[i])
            shares[: i + 1] -= leaving
            shares[i + 1] = leaving.sum(axis=0)
            total += shares[i + 1] * alive[i]
        return total

    return 2 * count(2 * steps) - count(steps) if on_gap_time else count(2 * steps)


def assert_gradient(estimand, theta):
    direction = np.random.default_rng(0).normal(size=len(theta))
    above, below = (estimand.jets(theta + h * direction)[:, 0] for h in (1e-5, -1e-5))
    slopes = estimand.jets(theta)[:, 1 : 1 + len(theta)]
    np.testing.assert_allclose(slopes @ direction, (above - below) / 2e-5, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("timescale", ["total", "gap"])
def test_a_constant_rate_has_the_lognormal_mean_and_its_delta_method(tmp_path, timescale):
    relapse = PLAIN | {"timescale": timescale}
    estimands = {"n": COUNT, "late": COUNT | {"times": [2.5], "since": 1}}
    fitted = jmreport.fit(study(tmp_path, relapse=relapse, estimands=estimands))
    names = ["relapse.Intercept", "relapse.arm", "sd(relapse.frailty)"]
    (level, effect, sd), table = fitted.estimates.estimate[names], fitted.estimands
    value = row_of(table, "n", "value", time=2.5, level="1")
    slopes = np.array([1, 1, sd])
    error = np.sqrt(slopes @ fitted.covariance.loc[names, names] @ slopes)
    expected = np.exp(level + effect + sd**2 / 2) * 2.5
    ends = expected * np.exp(np.array([0, -1.959964, 1.959964]) * error)
    np.testing.assert_allclose([value.estimate, value.lower, value.upper], ends, rtol=5e-4)
    ratio, own = row_of(table, "n", "ratio", time=1), fitted.estimates.loc["relapse.arm"]
    found = np.array([ratio.estimate, ratio.se, ratio.se_robust]) / np.exp(effect)
    np.testing.assert_allclose(found, [1, own.se, own.se_robust], rtol=5e-4)
    late = row_of(table, "late", "value", level="1").estimate
    assert late == pytest.approx(expected * 1.5 / 2.5, rel=5e-4)


@pytest.mark.parametrize("timescale", ["total", "gap"])
def test_a_count_beside_a_marker_and_a_death_agrees_with_a_dense_integral(tmp_path, timescale):
    relapse = RELAPSE | {"timescale": timescale, "association": {"y": "value"}}
    relapse |= {"formula": "~ arm + arm:I(time > 1)"}
    marker = {"y": MARKER["y"] | {"formula": "y ~ t + t:arm"}}
    sections = {"endpoints": marker, "estimands": {"n": COUNT | {"times": [2.5]}}}
    values = {"y.Intercept": 0.2, "y.t": 0.3, "y.t:arm": -0.4, "sd(y.Intercept)": 0.8}
    values |= {"sd(relapse.frailty)": 0.6, "cor(y.Intercept,relapse.frailty)": 0.3}
    values |= {"relapse.Intercept": -0.5, "relapse.arm": -0.6, "relapse.arm:I(time > 1)": 0.4}
    values |= {"relapse.value(y)": 0.5, "relapse.shape": 1.5}
    values |= {"death.Intercept": -1.5, "death.arm": -0.3, "death.frailty(relapse)": 0.9}
    spec = study(tmp_path, {"death": FRAIL_DEATH}, relapse, **sections)
    estimand, theta = estimand_at(spec, values)
    z, w = roots_hermitenorm(7)
    first, second = (each.ravel() for each in np.meshgrid(z, z))
    level, frailty = 0.8 * first, 0.6 * (0.3 * first + 0.91**0.5 * second)

    def expected(in_marker, arm):
        def rate(t):
            marker = 0.2 + level + (0.3 - 0.4 * in_marker) * t
            return np.exp(-0.5 + arm * (0.4 * (t > 1) - 0.6) + 0.5 * marker + frailty)

        def dying(t):
            return np.exp(-1.5 - 0.3 * arm + 0.9 * frailty + 0 * t)

        counts = dense_count(lambda t: t**1.5, rate, dying, 2.5, timescale == "gap")
        return counts @ np.outer(w, w).ravel() / w.sum() ** 2

    found = by_row(estimand, theta)
    control, between, treated = expected(0, 0), expected(0, 1), expected(1, 1)
    wanted = {("0", "value"): control, ("1", "value"): treated, ("1", "ratio"): treated / control}
    wanted |= {("1", "direct"): between - control, ("1", "indirect"): treated - between}
    for key, value in wanted.items():
        assert found[2.5, *key] == pytest.approx(value, abs=1e-3 * control)
    assert_gradient(estimand, theta)


@pytest.mark.long
def test_gaps_that_cluster_agree_with_a_simulation(tmp_path):
    """With a shape under 1, the frailest have hundreds of occurrences."""
    relapse = RELAPSE | {"timescale": "gap", "formula": "~ 1"}
    spec = study(tmp_path, relapse=relapse, estimands={"n": {"kind": "risk", "times": [2]}})
    values = {"relapse.Intercept": 0.0, "relapse.shape": 0.6, "sd(relapse.frailty)": 0.7}
    estimand, theta = estimand_at(spec, values)
    rng, (z, w) = np.random.default_rng(1), roots_hermitenorm(9)
    expected, variance = 0, 0
    for frailty, weight in zip(0.7 * z, w / w.sum(), strict=True):
        size = int(1e6 * weight) + 200
        counts, who, now = np.zeros(size), np.arange(size), np.zeros(size)
        while len(who):
            now = now + (rng.exponential(size=len(who)) / np.exp(frailty)) ** (1 / 0.6)
            who, now = who[now <= 2], now[now <= 2]
            counts[who] += 1
        expected += weight * counts.mean()
        variance += weight**2 * counts.var() / size
    assert estimand.jets(theta)[0, 0] == pytest.approx(expected, abs=3 * variance**0.5)
    assert_gradient(estimand, theta)


@pytest.mark.long
def test_each_stratum_has_its_own_steps_on_gap_time(tmp_path):
    relapse = RELAPSE | {"timescale": "gap", "formula": "~ 1", "strata": "arm"}
    relapse |= {"baseline": {"kind": "piecewise", "knots": [0.5]}}
    count = {"kind": "risk", "times": [2]}
    logs, names = np.array([[0.3, -0.7], [-1.0, 0.2]]), "relapse.baseline{}[arm={}]"
    values = {names.format(k + 1, arm): x for (arm, k), x in np.ndenumerate(logs)}
    spec = study(tmp_path, relapse=relapse, estimands={"n": count})
    estimand, theta = estimand_at(spec, values | {"sd(relapse.frailty)": 0.5})
    counts = [
        dense_count(
            lambda t, own=own: np.interp(t, [0, 0.5, 2.5], np.cumsum([0, own[0] / 2, 2 * own[1]])),
            lambda t: np.exp(0.5 * Z + 0 * t),
            lambda t: 0 * Z * t,
            2,
            on_gap_time=True,
            steps=400,
        )
        for own in np.exp(logs)
    ]
    assert estimand.jets(theta)[0, 0] == pytest.approx(np.mean(counts, axis=0) @ W, rel=1e-3)
    assert_gradient(estimand, theta)


def test_death_follows_the_frailty_and_owes_nothing_to_the_relapses_treatment(tmp_path):
    risk = COUNT | {"event": "death", "times": [2]}
    spec = study(tmp_path, {"death": FRAIL_DEATH | {"formula": "~ 1"}}, estimands={"n": risk})
    values = {"death.Intercept": -1.5, "death.frailty(relapse)": 1.2, "sd(relapse.frailty)": 0.9}
    estimand, theta = estimand_at(spec, values | {"relapse.arm": -1.0})
    found, expected = by_row(estimand, theta), -np.expm1(-2 * np.exp(-1.5 + 1.08 * Z)) @ W
    assert found[2, "0", "value"] == pytest.approx(expected, abs=1e-4)
    assert found[2, "1", "difference"] == 0
    assert not estimand.design.through_hazards
    assert_gradient(estimand, theta)


def test_a_factor_on_the_leavers_hazard_adds_that_share_of_their_expected_count(tmp_path):
    sections = {"estimands": {"n": COUNT}}
    sections |= {"tipping_points": {"t": {"estimand": "n", "level": 1, "shifts": [3]}}}
    results = analysed(study(tmp_path, relapse=PLAIN, **sections)).results
    level, effect, sd = (
        next(each.estimate for each in results.fit.estimates if each.parameter == name)
        for name in ("relapse.Intercept", "relapse.arm", "sd(relapse.frailty)")
    )
    given = tables()
    arm = given["subjects"].query("arm == 1")
    counts, end = np.bincount(given["relapses"].id, minlength=60)[arm.id], arm.end.to_numpy()
    frailty = np.linspace(-8, 8, 801)
    rates = np.exp(level + effect + sd * frailty)
    weights = rates ** counts[:, None] * np.exp(-end[:, None] * rates - frailty**2 / 2)
    to_come = np.maximum(2.5 - end, 0) * (weights @ rates) / weights.sum(axis=1)
    rows = {row.shift: row.estimate for row in results.tipping_points[0].rows}
    assert rows[3] - rows[1] == pytest.approx(2 * to_come.mean(), rel=2e-3)
    assert results.estimands[0].is_count
    assert not results.estimands[0].is_chance


def test_an_event_in_an_interval_is_no_leaver(tmp_path):
    risk = {"kind": "risk", "treatment": "arm", "times": [1.2]}
    sections = {"estimands": {"n": risk}}
    sections |= {"tipping_points": {"t": {"estimand": "n", "level": 1, "shifts": [3]}}}
    events = {"progression": PROGRESSION | {"baseline": "exponential"}}
    results = analysed(study(tmp_path, events, None, **sections)).results
    rate = np.exp(sum(each.estimate for each in results.fit.estimates))
    left = 1.2 - tables()["subjects"].query("arm == 1 and status == 'death' and end < 1.2").end
    rows = {row.shift: row.estimate for row in results.tipping_points[0].rows}
    expected = np.sum(np.exp(-rate * left) - np.exp(-3 * rate * left)) / 30
    assert rows[3] - rows[1] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("estimand", "sections", "words"),
    [
        ({"kind": "rmst", "times": [1]}, {}, "only recurrent ones"),
        (
            {"kind": "mean", "times": [1], "among": "event_free"},
            {"endpoints": MARKER},
            "only recurrent ones",
        ),
        (COUNT, {"tipping_points": {"t": {"estimand": "n", "level": 1}}}, "is on gap time"),
    ],
)
def test_what_has_no_meaning_is_refused(tmp_path, estimand, sections, words):
    relapse = RELAPSE | {"timescale": "gap"}
    with pytest.raises(jmreport.InputError, match=words):
        plan(study(tmp_path, relapse=relapse, estimands={"n": estimand}, **sections))


def test_the_second_of_two_events_is_counted_from_a_late_time_among_survivors(tmp_path):
    count = {"kind": "risk", "event": "again", "times": [2.5], "since": 1}
    sections = {"estimands": {"n": count}, "recurrent": {"relapse": PLAIN, "again": PLAIN}}
    spec = study(tmp_path, {"death": FRAIL_DEATH}, None, **sections)
    values = {"again.Intercept": 0.2, "death.Intercept": -1.0, "death.frailty(relapse)": 1.0}
    values |= {"sd(relapse.frailty)": 0.8, "sd(again.frailty)": 0.5}
    estimand, theta = estimand_at(spec, values | {"cor(relapse.frailty,again.frailty)": 0.6})
    dying, rate = np.exp(0.8 * Z - 1), np.exp(0.2 + 0.3 * Z + 0.4**2 / 2)
    counted = rate * (np.exp(-dying) - np.exp(-2.5 * dying)) / dying
    expected = counted @ W / (np.exp(-dying) @ W)
    assert estimand.jets(theta)[0, 0] == pytest.approx(expected, rel=3e-4)
    assert_gradient(estimand, theta)
