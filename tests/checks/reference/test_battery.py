"""Checks on whole studies, where the answer is known."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from jmreport.inference.optimize import NotConverged
from tests.studies import analysed, own_study, spec_path, variant

MINERS = yaml.safe_load(spec_path("miners").read_text())["discrepancies"]


def only(analysis, check_id):
    (statistic,) = analysis.results.check(check_id).statistics
    return statistic


def miners(folder, dependence):
    checks = {name: settings | {"replicates": 59} for name, settings in MINERS.items()}
    return analysed(variant("miners", folder, dependence=dependence, discrepancies=checks))


def test_the_miners_counts_are_matched_by_the_copula(tmp_path):
    analysis = miners(tmp_path, "copula")
    assert {only(analysis, f"discrepancies.{name}").reason for name in MINERS} == {"matched_by_fit"}


def test_separate_regressions_miss_the_miners_joint_counts_but_not_their_margins(tmp_path):
    analysis = miners(tmp_path, "independent")
    found = {name: only(analysis, f"discrepancies.{name}") for name in MINERS}
    assert {name for name in found if found[name].verdict == "flagged"} == {"both", "either"}
    assert found["both"].observed == 1827
    assert found["both"].expected == pytest.approx(742, abs=15)


def two_signs(folder, **sections):
    rng = np.random.default_rng(0)
    table = {"id": range(400), "a": rng.integers(0, 2, 400), "b": rng.integers(0, 2, 400)}
    endpoints = {name: {"family": "bernoulli", "formula": f"{name} ~ 1"} for name in "ab"}
    return analysed(own_study(folder, {"subjects": table}, endpoints=endpoints, **sections))


def test_a_refitted_count_is_centred_on_its_own_fit(tmp_path):
    """Given both margins the count has variance n/16, not the binomial 3n/16."""
    both = {"statistic": "count(a == 1 and b == 1)", "replicates": 400}
    checks = {"refit": both, "fixed": both | {"reference": "fixed"}}
    analysis = two_signs(tmp_path, discrepancies=checks)
    variance = {k: np.var(only(analysis, f"discrepancies.{k}").replicate_values) for k in checks}
    assert variance["fixed"] == pytest.approx(75, rel=0.2)
    assert variance["refit"] == pytest.approx(25 + 75 / 20, rel=0.2)


def test_statistics_are_averaged_over_randomizations_and_residuals_are_not(tmp_path):
    """Averaged residuals of a fair coin would have variance 2/π."""
    analysis = two_signs(tmp_path, residuals={"r": {"replicates": 39}})
    found = {s.label.name: s for s in analysis.results.check("residuals.r").statistics}
    assert found["dispersion(a)"].observed == pytest.approx(1, abs=0.05)
    assert found["dispersion(a)"].randomization_sd == pytest.approx((2 / 400) ** 0.5, rel=0.4)
    table = analysis.tables["residuals.r"]
    share = table.query("endpoint == 'a'").observed.mean()
    assert table.query("endpoint == 'a' and observed == 1").pit_lower.iloc[0] == pytest.approx(
        1 - share
    )
    assert pd.Series(stats.norm.cdf(table.residual)).between(table.pit_lower, table.pit_upper).all()


def test_subgroups_of_two_columns_with_the_same_levels_stay_apart(tmp_path):
    rng = np.random.default_rng(0)
    arm, site = rng.integers(0, 2, (2, 200))
    spec = own_study(
        tmp_path,
        {"subjects": {"id": range(200), "arm": arm, "site": site, "y": rng.normal(2.0 * site)}},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ arm"}},
        residuals={"r": {"by": ["arm", "site"], "replicates": 39}},
    )
    found = analysed(spec).tables["checks"].query("statistic == 'mean(y)'").set_index("group")
    assert found.verdict.to_dict() == {
        "arm=0": "inconclusive",
        "arm=1": "inconclusive",
        "site=0": "flagged",
        "site=1": "flagged",
    }


def test_a_population_correlation_is_centred_on_its_own_fit(tmp_path):
    """With two visits a subject, a random intercept reproduces the serial correlation."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=(150, 1)) + rng.normal(size=(150, 2))
    visits = {"id": np.repeat(range(150), 2), "t": np.tile([0, 1], 150), "y": y.ravel()}
    spec = own_study(
        tmp_path,
        {"visits": visits},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ t", "random": "~ 1"}},
        residuals={"r": {"replicates": 59}},
    )
    found = {s.label.name: s for s in analysed(spec).results.check("residuals.r").statistics}
    assert found["serial_correlation(y)"].observed == pytest.approx(np.corrcoef(y.T)[0, 1])
    assert found["serial_correlation(y)"].reason == "matched_by_fit"
    assert found["dispersion(y)"].reason == "matched_by_fit"
    assert found["qq(y)"].verdict == "not flagged"


def test_a_replicate_without_a_rare_level_has_not_failed(tmp_path):
    grade = np.repeat([0, 1, 2, 3], [30, 1, 30, 1])
    spec = own_study(
        tmp_path,
        {"subjects": {"id": range(62), "grade": grade, "x": np.arange(62) % 5}},
        endpoints={"g": {"family": "ordinal", "levels": [0, 1, 2, 3], "formula": "grade ~ x"}},
        residuals={"r": {"replicates": 39}},
        discrepancies={"rare": {"statistic": "count(g == 1)", "replicates": 39}},
    )
    for check in analysed(spec).results.checks:
        assert check.failed_replicates == {}
        assert {statistic.replicates_used for statistic in check.statistics} == {39}


def test_failed_refits_are_counted_and_leave_no_verdict(tmp_path, monkeypatch):
    def failing(fit, data):
        if data.measurements[0].y[0]:
            raise NotConverged("a cause", fit.theta)
        return fit

    monkeypatch.setattr("jmreport.checks.reference.simulation.refitted", failing)
    check = two_signs(tmp_path, residuals={"r": {"replicates": 100}}).results.check("residuals.r")
    assert 30 < check.failed_replicates["a cause"] < 70
    assert {(s.verdict, s.reason) for s in check.statistics} == {
        ("inconclusive", "too_many_failures")
    }


@pytest.mark.parametrize("threshold", [1.0, np.inf])
def test_leaving_after_a_high_value_puts_the_other_verdicts_in_doubt(tmp_path, threshold):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(150, 1)) + rng.normal(size=(150, 4))
    leaves = (y > threshold) | (rng.random(y.shape) < 0.1)
    subject, visit = np.nonzero(np.cumsum(leaves, axis=1) - leaves == 0)
    spec = own_study(
        tmp_path,
        {"visits": {"id": subject, "t": visit, "y": y[subject, visit]}},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ t", "random": "~ 1"}},
        discrepancies={
            "high": {"statistic": "mean(y > 2)", "replicates": 39, "prespecified": False}
        },
        automatic_checks={"replicates": 39},
    )
    analysis = analysed(spec)
    assert (only(analysis, "dropout.outcomes").verdict == "flagged") == (threshold == 1)
    row = analysis.tables["checks"].set_index("check").loc["discrepancies.high"]
    assert (row.in_doubt, row.prespecified) == (threshold == 1, False)
