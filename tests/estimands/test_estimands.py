"""Estimands through a whole analysis, in the cases whose answer is plain."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jmreport
from tests.estimands.trials import BY_ARM, DEATH, JOINT, MARKER, SURVIVAL, row_of, trial
from tests.studies import analysed, own_study

Z = stats.norm.ppf(0.975)
RISK = BY_ARM | {"kind": "risk", "times": [1, 3]}
MEAN = BY_ARM | {"kind": "mean", "times": 2}


def table_of(folder, tables, **sections):
    return analysed(own_study(folder, tables, **sections)).tables["estimands"]


def test_two_means_are_those_of_the_arms_and_the_sandwich_is_welch_s(tmp_path):
    rng, arm = np.random.default_rng(0), np.repeat(["placebo", "active"], [90, 30])
    y = rng.normal(arm == "active", np.where(arm == "active", 3, 1))
    table = table_of(
        tmp_path,
        {"subjects": {"id": range(120), "arm": arm, "y": y}},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ arm"}},
        estimands={"e": BY_ARM | {"kind": "mean"}},
    )
    placebo, active, difference = y[:90], y[90:], row_of(table, "e")
    pooled = (90 * placebo.var() + 30 * active.var()) / 120
    assert table.quantity.tolist() == ["value", "value", "difference"]
    assert table.estimate[:2].tolist() == pytest.approx([placebo.mean(), active.mean()], abs=1e-4)
    assert difference.se == pytest.approx(np.sqrt(pooled * (1 / 90 + 1 / 30)), rel=2e-3)
    welch = np.sqrt(placebo.var() / 90 + active.var() / 30)
    assert difference.se_robust == pytest.approx(welch, rel=2e-3)
    assert difference.upper == pytest.approx(difference.estimate + Z * difference.se)
    assert difference.p_value == pytest.approx(
        2 * stats.norm.sf(difference.estimate / difference.se)
    )
    assert table.p_value[:2].isna().all()


def test_two_proportions_have_their_textbook_intervals(tmp_path):
    subjects = {"id": range(100), "arm": np.repeat(["no", "yes"], 50)}
    subjects["y"] = np.concatenate([np.arange(50) < 2, np.arange(50) < 10]) * 1
    table = table_of(
        tmp_path,
        {"subjects": subjects},
        endpoints={"y": {"family": "bernoulli", "formula": "y ~ arm"}},
        estimands={"e": {"kind": "mean", "treatment": "ARM", "reference": "No"}},
    )
    low, ratio = row_of(table, "e", "value", level="No"), row_of(table, "e", "ratio")
    on_logits = special.expit(np.log(2 / 48) + np.array([-Z, Z]) * np.sqrt(1 / 2 + 1 / 48))
    assert [low.lower, low.upper] == pytest.approx(on_logits, rel=3e-3)
    katz = 5 * np.exp(np.array([-Z, Z]) * np.sqrt(1 / 2 + 1 / 10 - 2 / 50))
    assert [ratio.lower, ratio.upper] == pytest.approx(katz, rel=5e-3)
    assert ratio.level == "Yes"


def test_a_constant_hazard_gives_events_over_time_at_risk(tmp_path):
    subjects = trial()["subjects"]
    death = {"status": "death", "formula": "~ arm", "baseline": "exponential"}
    table = table_of(
        tmp_path,
        {"subjects": subjects},
        survival=SURVIVAL | {"events": {"death": death}},
        estimands={"risk": RISK | {"times": [3, 4]}, "life": RISK | {"kind": "rmst"}},
    )
    own = subjects[subjects.arm == "active"]
    deaths = (own.status == "death").sum()
    rate, risk = deaths / own.end.sum(), row_of(table, "risk", "value", level="active", time=3)
    assert risk.estimate == pytest.approx(-np.expm1(-3 * rate), rel=1e-3)
    assert risk.se == pytest.approx(3 * rate * np.exp(-3 * rate) / np.sqrt(deaths), rel=3e-3)
    life = row_of(table, "life", "value", level="active", time=3)
    assert life.estimate == pytest.approx(-np.expm1(-3 * rate) / rate, rel=1e-3)
    assert (
        row_of(table, "risk", "direct", time=3).estimate == row_of(table, "risk", time=3).estimate
    )
    assert row_of(table, "risk", "indirect", time=3).estimate == 0
    assert table.extrapolated.tolist() == (table.time == 4).tolist()


def test_a_contrast_of_a_linear_model_is_its_difference_of_means_under_any_seed(tmp_path):
    weights = {"y.arm[placebo]": -1, "y.t:arm[placebo]": -2}
    asked = {"mean": MEAN, "sum": {"kind": "contrast", "weights": weights}, "risk": RISK}
    first, second = (
        table_of(tmp_path / str(seed), trial(), estimands=asked, seeds={"master": seed}, **JOINT)
        for seed in (1, 2)
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    numbers = ["estimate", "se", "se_robust", "lower", "upper", "p_value"]
    contrast = row_of(first, "sum", "value")[numbers].tolist()
    assert row_of(first, "mean")[numbers].tolist() == pytest.approx(contrast, rel=1e-6)


def test_the_coding_of_the_treatment_and_of_time_changes_nothing(tmp_path):
    tables = trial()
    plain = table_of(tmp_path / "a", tables, estimands={"risk": RISK, "mean": MEAN}, **JOINT)
    tables["subjects"] = tables["subjects"].assign(
        arm=lambda s: 10 * (s.arm == "active"), end=lambda s: 12 * s.end
    )
    tables["visits"] = tables["visits"].assign(t=lambda v: 12 * v.t)
    asked = {"risk": RISK | {"times": [12, 36]}, "mean": MEAN | {"times": 24}}
    recoded = table_of(
        tmp_path / "b",
        tables,
        estimands={name: each | {"reference": 0} for name, each in asked.items()},
        endpoints={"y": MARKER | {"formula": "y ~ t * I(arm > 5) + age"}},
        survival=SURVIVAL | {"events": {"death": DEATH | {"formula": "~ log(1 + arm) + age"}}},
    )
    assert set(recoded.level) == {"0", "10"}
    assert ((recoded.estimate - plain.estimate).abs() < 0.01 * plain.se).all()
    assert recoded.se.tolist() == pytest.approx(plain.se.tolist(), rel=5e-3)


def test_a_dose_may_be_set_to_levels_that_nobody_had(tmp_path):
    tables = trial()
    asked = MEAN | {"treatment": "age", "reference": 0, "levels": [0.25, 1.05]}
    analysis = analysed(
        own_study(tmp_path, tables, endpoints={"y": MARKER}, estimands={"e": asked})
    )
    slope = analysis.tables["estimates"].set_index("parameter").estimate["y.age"]
    differences = analysis.tables["estimands"].query("quantity == 'difference'")
    assert differences.estimate.tolist() == pytest.approx([0.25 * slope, 1.05 * slope])


def test_a_subject_with_no_measurement_counts_if_the_model_covers_its_covariates(tmp_path):
    tables = trial()
    tables["visits"] = tables["visits"].query("id > 2")
    subjects = tables["subjects"].assign(sex=np.tile(["f", "f", "m", "m"], 30))
    subjects.loc[0, "age"], subjects.loc[1, "sex"], subjects.loc[2, "age"] = np.nan, "other", 30
    marker = MARKER | {"formula": "y ~ arm + age + sex"}
    analysis = analysed(
        own_study(
            tmp_path,
            tables | {"subjects": subjects},
            endpoints={"y": marker},
            estimands={"e": MEAN},
        )
    )
    p, known = analysis.tables["estimates"].set_index("parameter").estimate, subjects[2:]
    mean = p["y.Intercept"] + (p["y.age"] * known.age + p["y.sex[m]"] * (known.sex == "m")).mean()
    assert analysis.results.estimands[0].subjects == 118
    found = row_of(analysis.tables["estimands"], "e", "value", level="active")
    assert found.estimate == pytest.approx(mean)


def test_imported_estimates_give_values_and_no_intervals(tmp_path):
    asked = {"estimands": {"risk": RISK}} | JOINT
    fitted = analysed(own_study(tmp_path, trial(), **asked)).tables
    fitted["estimates"].to_csv(tmp_path / "given.csv", index=False)
    imported = analysed(own_study(tmp_path, trial(), estimates={"file": "given.csv"}, **asked))
    table = imported.tables["estimands"]
    assert table.estimate.tolist() == pytest.approx(fitted["estimands"].estimate.tolist(), rel=1e-4)
    assert table[["se", "se_robust", "lower", "p_value"]].isna().all().all()
    assert imported.results.overturning == ()


def test_a_fitted_model_has_the_estimands_of_a_run(tmp_path):
    doubled = {"kind": "contrast", "weights": {"death.age": 2}}
    spec = own_study(tmp_path, trial(), estimands={"doubled": doubled, "deaths": RISK}, **JOINT)
    fitted = jmreport.fit(spec)
    table, age = fitted.estimands, fitted.estimates.loc["death.age"]
    assert [table.estimate[0], table.se[0]] == pytest.approx([2 * age.estimate, 2 * age.se])
    pd.testing.assert_frame_equal(table, analysed(spec).tables["estimands"].drop(columns="model"))


def test_a_fitted_model_without_estimands_says_how_to_get_them(tmp_path):
    fitted = jmreport.fit(own_study(tmp_path, trial(40), endpoints={"y": MARKER}))
    with pytest.raises(jmreport.InputError, match="Add an `estimands` section"):
        _ = fitted.estimands
