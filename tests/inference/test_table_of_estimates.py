"""Robust SEs, p-values and hazard ratios, against their closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import jmreport
from tests.studies import own_study


def sandwich(x, weights, residuals, subjects):
    bread = np.linalg.inv(x.T @ (x * weights[:, None]))
    scores = pd.DataFrame(x * residuals[:, None]).groupby(subjects).sum().to_numpy()
    return np.sqrt(np.diag(bread @ scores.T @ scores @ bread))


def clustered(folder, family, draw):
    rng = np.random.default_rng(1)
    who = np.repeat(np.arange(120), rng.integers(1, 6, 120))
    t = pd.Series(who).groupby(who).cumcount().to_numpy()
    arm = who % 2
    y = draw(rng, 0.5 + 0.1 * t + 0.4 * arm + rng.normal(size=120)[who] * (0.4 + 0.4 * arm))
    tables = {"visits": {"id": who, "t": t, "arm": arm, "y": y}}
    spec = own_study(folder, tables, endpoints={"y": {"family": family, "formula": "y ~ t + arm"}})
    x = np.column_stack([np.ones(len(t)), t, arm])
    return jmreport.fit(spec).estimates.loc[["y.Intercept", "y.t", "y.arm"]], x, y, who


def test_least_squares_has_the_clustered_hc0_errors(tmp_path):
    found, x, y, who = clustered(tmp_path, "gaussian", lambda rng, m: rng.normal(m, 0.3))
    residuals = y - x @ np.linalg.lstsq(x, y)[0]
    expected = sandwich(x, np.ones(len(y)), residuals, who)
    assert found.se_robust.to_numpy() == pytest.approx(expected, rel=1e-3)


def test_overdispersed_counts_have_the_poisson_sandwich(tmp_path):
    found, x, y, who = clustered(tmp_path, "poisson", lambda rng, m: rng.poisson(np.exp(m)))
    mean = np.exp(x @ found.estimate.to_numpy())
    assert found.se_robust.to_numpy() == pytest.approx(sandwich(x, mean, y - mean, who), rel=1e-3)
    assert found.se_robust["y.arm"] > 2 * found.se["y.arm"]
    assert found.hazard_ratio.isna().all()


def test_two_exponential_arms_have_the_ratio_of_their_rates_and_the_table_imports(tmp_path):
    rng, arm = np.random.default_rng(2), np.arange(200) % 2
    time = np.minimum(rng.exponential(np.exp(0.4 * arm)), 1.5)
    dead = 1 * (time < 1.5)
    tables = {"subjects": {"id": range(200), "arm": arm, "time": time, "dead": dead}}
    death = {"status": [1], "formula": "~ arm", "baseline": "exponential"}
    survival = {"time": "time", "status": "dead", "censored": [0], "events": {"death": death}}
    spec = own_study(tmp_path, tables, survival=survival)
    run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html")
    table = pd.read_csv(run.folder / "tables/estimates.csv", index_col="parameter")

    events = np.bincount(arm, dead)
    rates, se = events / np.bincount(arm, time), np.sqrt(np.sum(1 / events))
    ratio, row = rates[1] / rates[0], table.loc["death.arm"]
    ends = ratio * np.exp(norm.ppf([0.025, 0.975]) * se)
    assert list(table)[:2] == ["estimate", "se"]
    assert row.hazard_ratio == pytest.approx(ratio, rel=1e-4)
    assert [row.hazard_ratio_lower, row.hazard_ratio_upper] == pytest.approx(ends, rel=1e-3)
    assert row.p_value == pytest.approx(2 * norm.sf(abs(np.log(ratio)) / se), rel=0.01)
    assert table.loc["death.Intercept", ["p_value", "hazard_ratio"]].isna().all()
    assert f"HR {ends[0]:.3f} to {ends[1]:.3g}" in run.reports["html"].read_text("utf-8")

    estimates = {"file": "run/tables/estimates.csv"}
    again = jmreport.fit(own_study(tmp_path, tables, survival=survival, estimates=estimates))
    same = ["estimate", "se", "p_value", "hazard_ratio_upper"]
    pd.testing.assert_frame_equal(again.estimates[same], table[same])
    assert again.estimates.se_robust.isna().all()
