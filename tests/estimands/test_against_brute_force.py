"""Standardized values against simulated subjects, followed on a fine grid of time."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, interpolate, stats

from jmreport.model.families import FAMILIES
from jmreport.model.hazards.associations import ASSOCIATIONS
from jmreport.model.hazards.baselines import BASELINES
from tests.engine.test_everything_crossed import OWN
from tests.estimands.trials import BY_ARM, JOINT, SURVIVAL, by_row, trial, unfitted
from tests.textbook import law

N, KNOTS, TIMES = 48, [1.0, 2.0], [1.25, 3.0]
FORMS = ["value", "slope", "area", "random_effects", "value:arm"]
EDGES = np.union1d(np.linspace(0, 1, 61) ** 3, np.linspace(1, 3, 81))
MIDDLES = (EDGES[1:] + EDGES[:-1]) / 2
POINTS = stats.qmc.Sobol(3, rng=1).random(2**13)
CASES = [(name, link) for name, family in FAMILIES.items() for link in family.links]


def tables_of(family="gaussian"):
    rng, tables = np.random.default_rng(2), trial(N)
    subjects, visits = tables["subjects"], tables["visits"]
    subjects["end"] = np.tile([0.6, 1.4, 2.5, 3.0], N // 4).reshape(-1, 4).T.ravel()
    subjects["status"] = np.tile(["a", "a", "b", "b", "a", "a"], N // 6)
    subjects["n"] = 4 + np.arange(N) % 3
    visits = visits[visits.t <= subjects.end[visits.id].to_numpy()]
    level, own = OWN[family]
    eta, trials = rng.normal(level, 0.5, len(visits)), subjects.n[visits.id]
    y = law(family, FAMILIES[family].links[0], eta, np.array(own), trials).ppf(rng.random(len(eta)))
    return {"subjects": subjects, "visits": visits.assign(y=y)}


class Simulated:
    """Each point is one of the study's subjects, with new random effects."""

    def __init__(self, p, subjects, baseline="weibull"):
        self.p, self.baseline = p, baseline
        self.who = subjects.iloc[(POINTS[:, 0] * len(subjects)).astype(int)]
        first, second = stats.norm.ppf(POINTS[:, 1:]).T[:, :, None]
        cor, self.age = p["cor(y.Intercept,y.t)"], self.who.age.to_numpy()[:, None]
        self.b0 = p["sd(y.Intercept)"] * first
        self.b1 = p["sd(y.t)"] * (cor * first + np.sqrt(1 - cor**2) * second)

    def line(self, placebo):
        p = self.p
        level = p.get("y.Intercept", 0) + p["y.arm[placebo]"] * placebo + p["y.age"] * self.age
        return level + self.b0, p["y.t"] + p["y.t:arm[placebo]"] * placebo + self.b1

    def cumulative_baseline(self, event, kind, stratum=""):
        """In each cell of the grid."""

        def own(name):
            return self.p[f"{event}.{name}{stratum}"]

        if kind in ("weibull", "exponential"):
            shape = own("shape") if kind == "weibull" else 1
            return np.exp(own("Intercept")) * np.diff(EDGES**shape)
        if kind == "piecewise":
            logs = [own(f"baseline{1 + (t > 1) + (t > 2)}") for t in MIDDLES.tolist()]
        else:
            weights = [own(f"baseline{k}") for k in range(1, 7)]
            logs = interpolate.splev(MIDDLES, ([0] * 4 + KNOTS + [3] * 4, weights, 3))
        return np.exp(logs) * np.diff(EDGES)

    def curves(self, in_marker, in_hazard):
        """Survival and the risk of `a`, as (points, edges). Placebo is 1."""
        p, t, (level, rise) = self.p, MIDDLES, self.line(in_marker)
        terms = {
            "age": self.age,
            "value(y)": level + rise * t,
            "value(y):arm[placebo]": (level + rise * t) * in_hazard,
            "slope(y)": rise,
            "area(y)": level * t + rise * t**2 / 2,
            "random_effects(y.Intercept)": self.b0,
            "random_effects(y.t)": self.b1,
            "arm[placebo]": in_hazard,
        }

        def relative(event):
            return np.exp(sum(p.get(f"{event}.{name}", 0) * x for name, x in terms.items()))

        a, b = relative("a") * self.cumulative_baseline("a", self.baseline), 0
        if "b.slope(y)" in p:
            stratum = f"[arm={'placebo' if in_hazard else 'active'}]"
            b = relative("b") * self.cumulative_baseline("b", "weibull", stratum)
        survival = np.exp(-np.cumsum(np.pad(a + b, ((0, 0), (1, 0))), axis=1))
        falls = -np.diff(survival) * a / (a + b)
        return survival, np.cumsum(np.pad(falls, ((0, 0), (1, 0))), axis=1)


def at(curve, time):
    return curve[..., np.searchsorted(EDGES, time - 1e-9)]


def joint(family="gaussian", link="identity", baseline="weibull", forms=FORMS, competing=True):
    own = {"trials": "n"} if family == "binomial" else {}
    own |= {"levels": [0, 1, 2]} if family == "ordinal" else {}
    marker = JOINT["endpoints"]["y"] | {"family": family, "link": link} | own
    knots = {"knots": KNOTS} if baseline in ("piecewise", "spline") else {}
    events = {"a": {"status": "a", "formula": "~ arm + age", "association": {"y": forms}}}
    events["a"]["baseline"] = {"kind": baseline} | knots
    if competing:
        events["b"] = {"status": "b", "strata": "arm", "association": {"y": "slope"}}
    survival = SURVIVAL | {"censored": "none" if competing else "b", "events": events}
    return {"endpoints": {"y": marker}, "survival": survival}


def assert_exact_derivatives(estimand, theta):
    # A longer step can straddle a change in the number of nodes, where values jump by about 1e-5.
    way = 1e-7 * np.random.default_rng(0).normal(size=len(theta))
    rise = (estimand.jets(theta + way) - estimand.jets(theta - way))[:, 0] / 2
    slopes = estimand.jets(theta)[:, 1 : 1 + len(theta)]
    assert slopes @ way == pytest.approx(rise, abs=2e-3 * np.abs(rise).max())


def test_the_cases_hold_every_association():
    of_endpoints = {name for name, kind in ASSOCIATIONS.items() if not kind.of_recurrent}
    assert {form.split(":")[0] for form in FORMS} == of_endpoints


@pytest.mark.parametrize(
    ("baseline", "competing"), [*((kind, True) for kind in BASELINES), ("weibull", False)]
)
def test_risks_and_restricted_means_with_their_parts(tmp_path, baseline, competing):
    tables, by_time = tables_of(), BY_ARM | {"times": TIMES}
    estimands, theta, p = unfitted(
        tmp_path,
        tables,
        estimands={
            "risk": by_time | {"kind": "risk", "event": "a"},
            "life": by_time | {"kind": "rmst"},
            "later": by_time | {"kind": "risk", "event": "a", "since": 1},
        },
        **joint(baseline=baseline, competing=competing),
    )
    simulated, found = Simulated(p, tables["subjects"], baseline), {}
    for arms in ((1, 1), (1, 0), (0, 0)):
        survival, risk = (curve.mean(axis=0) for curve in simulated.curves(*arms))
        found["risk", arms], found["later", arms] = risk, (risk - at(risk, 1)) / at(survival, 1)
        found["life", arms] = integrate.cumulative_trapezoid(survival, EDGES, initial=0)
    for name, estimand in estimands.items():
        ours, tolerance = by_row(estimand, theta), 1e-3 * (2 if name == "life" else 1)
        for time in TIMES:
            placebo, between, active = (at(found[name, k], time) for k in ((1, 1), (1, 0), (0, 0)))
            expected = {"value": active, "difference": active - placebo}
            expected |= {"direct": between - placebo, "indirect": active - between}
            assert ours[time, "placebo", "value"] == pytest.approx(placebo, abs=tolerance)
            assert ours[time, "active", "ratio"] == pytest.approx(active / placebo, rel=5e-3)
            for quantity, value in expected.items():
                assert ours[time, "active", quantity] == pytest.approx(value, abs=tolerance)
        assert_exact_derivatives(estimand, theta)


@pytest.mark.parametrize(("family", "link"), CASES)
def test_each_family_s_mean_and_the_risk_that_follows_it(tmp_path, family, link):
    tables, mean = tables_of(family), BY_ARM | {"kind": "mean", "times": 1.25}
    estimands, theta, p = unfitted(
        tmp_path,
        tables,
        estimands={
            "everyone": mean,
            "event_free": mean | {"among": "event_free"},
            "risk": mean | {"kind": "risk"},
        },
        **joint(family, link, forms="value", competing=False),
    )
    simulated = Simulated(p, tables["subjects"])
    (level, rise), (survival, risk) = simulated.line(0), simulated.curves(0, 0)
    names = FAMILIES[family](link, 3 * (family == "ordinal")).parameters
    own = [np.log(p[f"y.{a.name}"]) if a.positive else p[f"y.{a.name}"] for a in names]
    values = law(family, link, (level + 1.25 * rise)[:, 0], np.array(own), simulated.who.n)
    if family == "ordinal":
        means = {("1",): 1 - values.cumulative[0], ("2",): 1 - values.cumulative[1]}
    else:
        # SciPy has no beta law whose mean has been rounded to 1.
        means = {(): np.nan_to_num(values.mean(), nan=1)}
    key = 1.25, "active", "value"
    for name, weights in (("everyone", None), ("event_free", at(survival, 1.25))):
        ours = by_row(estimands[name], theta)
        for category, each in means.items():
            expected = np.average(each, weights=weights)
            assert ours[*key, *category] == pytest.approx(expected, rel=4e-3, abs=1e-3)
        assert_exact_derivatives(estimands[name], theta)
    assert by_row(estimands["risk"], theta)[key] == pytest.approx(at(risk, 1.25).mean(), abs=1e-3)


@pytest.mark.parametrize(("shape", "time"), [(0.4, 3), (1, 3), (4, 3), (1, 200), (0.5, 0.01)])
def test_a_plain_weibull_has_its_textbook_values(tmp_path, shape, time):
    survival = SURVIVAL | {"events": {"death": {"status": "death"}}}
    asked = {"risk": {"kind": "risk", "times": time}, "life": {"kind": "rmst", "times": time}}
    estimands, _, _ = unfitted(
        tmp_path, {"subjects": trial()["subjects"]}, survival=survival, estimands=asked
    )
    model, weibull = estimands["risk"].model, stats.weibull_min(shape, scale=2)
    theta = model.internal({"death.Intercept": -shape * np.log(2), "death.shape": shape})
    expected = {"risk": weibull.cdf(time), "life": integrate.quad(weibull.sf, 0, time)[0]}
    for name, estimand in estimands.items():
        assert estimand.settled(theta).jets(theta)[0, 0] == pytest.approx(expected[name], rel=6e-4)


@pytest.mark.parametrize("sd", [0.1, 1, 2.5, 6])
def test_wide_random_effects_are_integrated_and_never_put_at_zero(tmp_path, sd):
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"id": np.arange(60) // 3, "t": np.arange(60) % 3})
    visits = visits.assign(sign=rng.integers(2, size=60), count=rng.poisson(2, 60))
    endpoints = {
        name: {"family": family, "formula": f"{name} ~ 1", "random": "~ 1"}
        for name, family in (("sign", "bernoulli"), ("count", "poisson"))
    }
    asked = {name: {"kind": "mean", "endpoint": name, "times": 1} for name in endpoints}
    estimands, _, _ = unfitted(tmp_path, {"visits": visits}, endpoints=endpoints, estimands=asked)
    p = {"sign.Intercept": -3, "sd(sign.Intercept)": sd, "count.Intercept": -1}
    p |= {"sd(count.Intercept)": min(sd, 3), "cor(sign.Intercept,count.Intercept)": 0.5}
    theta = estimands["sign"].model.internal(p)
    chance = stats.norm(-3, sd).expect(stats.logistic.cdf)
    assert estimands["sign"].jets(theta)[0, 0] == pytest.approx(chance, rel=1e-4)
    lognormal = np.exp(-1 + min(sd, 3) ** 2 / 2)
    assert estimands["count"].jets(theta)[0, 0] == pytest.approx(lognormal, rel=1e-4)
