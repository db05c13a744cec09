"""Checks on whole studies, where the answer is known."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from jmreport.inference.optimize import NotConverged
from tests.report.examples import wording
from tests.studies import analysed, own_study, spec_path, variant

MINERS = yaml.safe_load(spec_path("miners").read_text())["discrepancies"]


def only(analysis, check_id):
    (statistic,) = analysis.results.check(check_id).statistics
    return statistic


def miners(folder, dependence):
    checks = {name: settings | {"replicates": 59} for name, settings in MINERS.items()}
    return analysed(variant("miners", folder, dependence=dependence, discrepancies=checks))


@pytest.mark.long
def test_the_miners_counts_are_matched_by_the_copula(tmp_path):
    analysis = miners(tmp_path, "copula")
    assert {only(analysis, f"discrepancies.{name}").reason for name in MINERS} == {"matched_by_fit"}


@pytest.mark.long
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


def with_leaving(folder, leaves, **sections):
    """A right model, whose subjects leave after a visit by `leaves(values, arm)`."""
    rng = np.random.default_rng(0)
    y, arm = rng.normal(size=(300, 1)) + rng.normal(size=(300, 4)), np.arange(300) % 2
    gone = leaves(y, arm[:, None]) | (rng.random(y.shape) < 0.05)
    who, visit = np.nonzero(np.cumsum(gone, axis=1) - gone == 0)
    spec = own_study(
        folder,
        {"visits": {"id": who, "t": visit, "y": y[who, visit], "arm": arm[who]}},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ t + arm", "random": "~ 1"}},
        residuals={
            target: {"target": target, "replicates": 59} for target in ("population", "sequential")
        },
        automatic_checks={"replicates": 59},
        **sections,
    )
    return analysed(spec).results


def test_leaving_after_a_high_value_raises_neither_flag_nor_doubt(tmp_path):
    late = {"statistic": "mean(y)", "reference": "fixed", "replicates": 59}
    results = with_leaving(tmp_path, lambda y, arm: y > 1, discrepancies={"level": late})
    assert results.observation.dependences[0].decision == "leaving"
    assert results.check("discrepancies.level").follow_up == "simulated"
    assert not results.multiplicity.flagged_after_adjustment
    assert not any(check.in_doubt for check in results.checks)
    (trend,) = [
        s
        for s in results.check("residuals.population").statistics
        if s.label.name == "trend(y, time)"
    ]
    assert trend.curve.observed[-1] < -0.25, "those who stay are low, and the replicates know it"
    assert "whether the subject leaves depends on the last value of y" in wording(results)


@pytest.mark.long
def test_a_rule_beyond_the_process_puts_only_what_rests_on_it_in_doubt(tmp_path):
    results = with_leaving(tmp_path, lambda y, arm: y * (2 * arm - 1) > 1)
    assert [check.id for check in results.checks if check.in_doubt] == ["residuals.population"]


@pytest.mark.parametrize("responds", [True, False])
@pytest.mark.long
def test_a_covariate_that_responds_to_the_values_puts_population_checks_in_doubt(
    tmp_path, responds
):
    rng = np.random.default_rng(0)
    y, rescue = rng.normal(size=(200, 1)) + rng.normal(size=(200, 5)), np.zeros((200, 5))
    for k in range(1, 5):
        starts = y[:, k - 1] > 1 if responds else rng.random(200) < 0.2
        rescue[:, k] = np.maximum(rescue[:, k - 1], starts)
        y[:, k] -= rescue[:, k]
    who, t = np.indices(y.shape).reshape(2, -1)
    spec = own_study(
        tmp_path,
        {"visits": {"id": who, "t": t, "y": y.ravel(), "rescue": rescue.ravel()}},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ t + rescue", "random": "~ 1"}},
        residuals={
            target: {"target": target, "replicates": 59} for target in ("population", "sequential")
        },
        automatic_checks={"replicates": 59},
    )
    results = analysed(spec).results
    assert [check.id for check in results.checks if check.in_doubt] == [
        "residuals.population"
    ] * responds
    assert ("such as rescue medication" in wording(results)) == responds


def steady(folder, formula="y ~ t", random="~ 1", seed=0):
    rng = np.random.default_rng(seed)
    y, (who, t) = rng.normal(size=(80, 1)) + rng.normal(size=(80, 4)), np.indices((80, 4))
    visits = {"id": who.ravel(), "t": t.ravel(), "y": y.ravel(), "arm": who.ravel() % 2}
    endpoints = {"y": {"family": "gaussian", "formula": formula, "random": random}}
    return analysed(
        own_study(
            folder, {"visits": visits}, endpoints=endpoints, residuals={"r": {"replicates": 39}}
        )
    ).results


@pytest.mark.parametrize(
    ("formula", "axes"), [("y ~ t", 1), ("y ~ log(5 - t)", 1), ("y ~ t + arm", 2)]
)
def test_an_axis_with_the_ranks_of_another_counts_once(tmp_path, formula, axes):
    trends = [
        s.label.against
        for s in steady(tmp_path, formula).checks[0].statistics
        if s.label.kind == "trend"
    ]
    assert trends == ["time", "fitted"][:axes]


def test_a_slope_without_variance_keeps_its_note_and_gets_verdicts(tmp_path):
    results = next(
        r for seed in range(9) if (r := steady(tmp_path, random="~ t", seed=seed)).fit.boundaries
    )
    assert results.checks[0].count("not flagged")
    assert "fit_on_boundary" not in {s.reason for s in results.checks[0].statistics}
    assert "The fit lies on a boundary" in wording(results)
