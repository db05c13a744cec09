import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jmreport
from tests.studies import analysed, own_study, reference, variant

AT_FIVE = {"landmarks": [5], "window": 3}
SURVIVAL = {"time": "time", "status": "died", "censored": 0}


def with_given_draws(folder, draws, tables, new, landmark, window, **sections):
    """The predictions for new patients, under a posterior that is just these draws."""
    folder.mkdir(exist_ok=True)
    pd.DataFrame(draws).to_csv(folder / "draws.csv", index=False)
    sources = {}
    for name, table in new.items():
        pd.DataFrame(table).to_csv(folder / f"new_{name}.csv", index=False)
        sources[name] = {"file": f"new_{name}.csv", "id": "id"}
        sources[name] |= {"time": "t"} if name == "visits" else {}
    prediction = {"landmarks": [landmark], "window": window, "data": sources}
    spec = own_study(
        folder, tables, posterior={"file": "draws.csv"}, predictions={"p": prediction}, **sections
    )
    return analysed(spec).tables["predictions.p"].set_index("subject")


def test_risks_at_the_estimates_agree_with_an_independent_program(tmp_path):
    predictions = {"p": AT_FIVE | {"parameters": "estimates"}}
    table = analysed(variant("pbc-bilirubin", tmp_path, predictions=predictions)).tables
    found, expected = table["predictions.p"], reference("pbc-bilirubin.risks_at_estimates")
    assert list(found.subject) == list(expected.subject)
    np.testing.assert_allclose(found.risk, expected.risk, atol=0.002)
    assert set(found["sample"]) == {"in_sample"}
    assert table["accuracy"].empty


@pytest.mark.parametrize(
    ("landmark", "expected"),
    [
        # Equal weights. The risks are 0.1813, 0.5507 and 0.9592; the mean log hazard is log 0.4;
        # and the mean hazard is 0.7.
        (0, (0.56373, 0.55067, 0.75340)),
        # Surviving a year weights the draws by exp(−hazard): 0.5092, 0.3772 and 0.1136.
        (1, (0.40896, 0.37019, 0.53568)),
    ],
)
def test_three_constant_hazards_by_hand(tmp_path, landmark, expected):
    draws = {"death.Intercept": np.log([0.1, 0.4, 1.6]), "death.shape": 1}
    study = {"subjects": {"id": range(4), "time": [1, 2, 3, 4], "died": [1, 1, 0, 1]}}
    survival = SURVIVAL | {"events": {"death": {"status": 1}}}
    new = {"subjects": {"id": ["A"]}}
    row = with_given_draws(tmp_path, draws, study, new, landmark, 2, survival=survival).loc["A"]
    assert (row.risk, row.plug_in, row.mean_hazard) == pytest.approx(expected, abs=1e-4)
    assert row.inconclusive == "chain_not_mixed"


def test_each_effect_is_drawn_under_its_own_parameters_and_given_survival(tmp_path):
    """Two opposite means for the marker, so that an effect is far out under the other one."""
    rng = np.random.default_rng(0)
    study = {
        "subjects": {"id": range(20), "time": rng.uniform(4, 9, 20), "died": [0, 1] * 10},
        "visits": {"id": np.repeat(range(20), 2), "t": [0, 1] * 20, "y": rng.normal(size=40)},
    }
    means = np.array([-1.5, 1.5])
    fixed = {"y.sigma": 1, "sd(y.Intercept)": 1.5, "death.Intercept": -1.5, "death.shape": 1}
    draws = {"y.Intercept": rng.permutation(np.repeat(means, 1000)), "death.value(y)": 1} | fixed
    row = with_given_draws(
        tmp_path,
        draws,
        study,
        {"visits": {"id": ["A", "A"], "t": [0, 4.5], "y": [1.0, 9.0]}},
        4,
        2,
        endpoints={"y": {"family": "gaussian", "formula": "y ~ 1", "random": "~ 1"}},
        survival=SURVIVAL | {"events": {"death": {"status": 1, "association": {"y": "value"}}}},
    ).loc["A"]

    b = np.linspace(-9, 9, 1801)
    marker = means[:, None] + b
    hazard = np.exp(-1.5 + marker)
    risks, measured = 1 - np.exp(-2 * hazard), stats.norm.pdf(b, 0, 1.5) * stats.norm.pdf(marker, 1)
    joint = measured * np.exp(-4 * hazard)
    joint /= joint.sum()
    right = np.sum(joint * risks)
    without_survival = np.sum(measured * risks) / measured.sum()
    unpaired = joint.sum(axis=1) @ risks @ joint.sum(axis=0)
    assert row.risk == pytest.approx(right, abs=4 * row.mcse)
    assert min(abs(without_survival - right), abs(unpaired - right)) > 12 * row.mcse


@pytest.mark.long
def test_data_after_the_landmark_do_not_reach_the_risk(tmp_path):
    rng = np.random.default_rng(2)
    level = np.append(0.5, rng.normal(size=24))
    time = np.minimum(rng.exponential(4 * np.exp(-0.7 * level)), 6)
    noise = rng.normal(0, 0.6, (25, 6))
    chosen = {"landmarks": [1], "window": 3, "subjects": ["0"]}

    def risks(end, died, change):
        time[0] = end
        who, t = np.nonzero(time[:, None] > np.arange(6) / 2)
        y = level[who] + noise[who, t] + change * (who == 0) * (t > 2)
        tables = {
            "subjects": {"id": range(25), "time": time, "died": [died, *(1 * (time[1:] < 6))]},
            "visits": {"id": who, "t": t / 2, "y": y},
        }
        spec = own_study(
            tmp_path / str(end),
            tables,
            endpoints={"y": {"family": "gaussian", "formula": "y ~ 1", "random": "~ 1"}},
            survival=SURVIVAL | {"events": {"death": {"status": 1, "association": {"y": "value"}}}},
            posterior={"chains": 2},
            predictions={"p": chosen, "leaky": chosen | {"parameters": "estimates"}},
        )
        found = analysed(spec).tables
        return found["predictions.p"].iloc[0], found["predictions.leaky"].risk[0]

    (one, leaky), (other, other_leaky) = risks(1.6, 1, -0.5), risks(6, 0, 0.7)
    error = np.hypot(one.mcse, other.mcse)
    assert abs(one.risk - other.risk) < 4 * error
    # The change is large enough to show: it does reach a risk at the estimates.
    assert abs(leaky - other_leaky) > 6 * error


def test_folds_treat_each_subject_as_new_and_a_late_window_is_extrapolated(tmp_path):
    settings = {"landmarks": [5, 13], "window": 3, "parameters": "estimates", "folds": 2}
    analysis = analysed(variant("pbc-bilirubin", tmp_path, predictions={"p": settings}))
    early, late = analysis.results.predictions[0].landmarks
    assert (early.extrapolated, late.extrapolated) == (False, True)
    assert early.events[0].accuracy.auc.lower > 0.7
    in_sample = reference("pbc-bilirubin.risks_at_estimates").risk
    assert 0.002 < np.abs(np.array(early.events[0].risk) - in_sample).mean() < 0.08


@pytest.mark.parametrize("baseline", ["weibull", {"kind": "piecewise", "knots": [0.08]}])
def test_competing_risks_with_a_hazard_that_comes_early(tmp_path, baseline):
    rng = np.random.default_rng(0)
    times = np.array([8 * rng.weibull(0.3, 200), rng.exponential(1.5, 200), np.full(200, 5)])
    study = {"id": range(200), "time": times.min(axis=0), "died": (times.argmin(axis=0) + 1) % 3}
    events = {
        "a": {"status": 1, "baseline": baseline},
        "b": {"status": 2, "baseline": "exponential"},
    }
    prediction = {"landmarks": 0, "window": 4, "parameters": "estimates", "subjects": "0"}
    sections = {"survival": SURVIVAL | {"events": events}, "predictions": {"p": prediction}}
    tables = analysed(own_study(tmp_path, {"subjects": study}, **sections)).tables
    p, t = tables["estimates"].set_index("parameter").estimate, np.linspace(0, 4**0.2, 100001) ** 5
    if baseline == "weibull":
        first = np.exp(p["a.Intercept"]) * t ** p["a.shape"]
    else:
        early = np.minimum(t, 0.08)
        first = np.exp(p["a.baseline1"]) * early + np.exp(p["a.baseline2"]) * (t - early)
    expected = np.trapezoid(np.exp(-first - np.exp(p["b.Intercept"]) * t), first)
    row = tables["predictions.p"].iloc[0]
    assert [row.risk, row.plug_in, row.mean_hazard] == pytest.approx([expected] * 3, abs=5e-4)


def test_no_risk_rests_on_a_later_or_absurd_covariate(tmp_path):
    new = {"id": ["early", "late", "days"], "drug": 1, "age": [50, 50, 18000]}
    visits = {"id": ["early", "late", "days"], "year": [1, 3, 1], "bili": 2, "albumin": 3.5}
    data = {"subjects": {"file": "s.csv", "id": "id"}}
    data["visits"] = {"file": "v.csv", "id": "id", "time": "year"}
    marker = {"family": "gaussian", "formula": "log(bili) ~ year + albumin", "random": "~ 1"}
    prediction = {"landmarks": 2, "window": 3, "parameters": "estimates", "data": data}
    spec = variant(
        "pbc-bilirubin", tmp_path, endpoints={"bilirubin": marker}, predictions={"p": prediction}
    )
    pd.DataFrame(new).to_csv(tmp_path / "s.csv", index=False)
    pd.DataFrame(visits).to_csv(tmp_path / "v.csv", index=False)
    run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html")
    assert "first recorded after the landmark" in run.reports["html"].read_text()
    found = run.tables["predictions.p"].set_index("subject")
    assert list(found.risk.dropna().index) == ["early"]
    doubts = found.inconclusive.dropna().to_dict()
    assert doubts == {"late": "covariate_unknown", "days": "covariate_far_out"}
