"""Deletions, overturning sets and bias, against analyses that really lack those subjects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jmreport.estimands import overturning
from tests.estimands.trials import BY_ARM, JOINT, row_of, trial
from tests.studies import analysed, own_study

RISK = BY_ARM | {"kind": "risk", "times": [1, 3]}
ASKED = {"deaths": RISK, "marker": BY_ARM | {"kind": "mean", "times": 2}}
ASKED |= {"overall": {"kind": "risk", "times": 3}}
MEANS = {
    "endpoints": {"y": {"family": "gaussian", "formula": "y ~ arm"}},
    "estimands": {"e": BY_ARM | {"kind": "mean"}},
}


def without(folder, column, values):
    tables = trial()
    gone = tables["subjects"].id[tables["subjects"][column].isin(list(map(int, values)))]
    tables = {name: table[~table.id.isin(gone)] for name, table in tables.items()}
    return analysed(own_study(folder, tables, estimands=ASKED, **JOINT)).tables["estimands"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    deletions = {"one": {"kind": "full", "refit": 10}, "site": {"kind": "full", "unit": "site"}}
    deletions |= {"record": {"refit": 2}, "cox": {"kind": "risk_set", "refit": 0}}
    folder = tmp_path_factory.mktemp("whole")
    return analysed(own_study(folder, trial(), estimands=ASKED, deletions=deletions, **JOINT))


@pytest.mark.parametrize(
    ("deletion", "unit", "column"), [(0, "subject", "id"), (1, "site", "site")]
)
def test_a_shift_is_that_of_a_study_without_the_unit(tmp_path, whole, deletion, unit, column):
    result = whole.results.deletions[deletion]
    shifts = whole.tables[result.id].set_index([unit, "parameter"])
    for leader in (result.leaders[0], result.leaders[2]):
        left = without(tmp_path / leader, column, [leader])
        # One site moves a variance by 2 SE, and one Newton step then overshoots it by 40%.
        is_near = leader == result.leaders[0] or shifts["shift"][leader].abs().max() < 2
        for name, estimand, keys in (
            ("deaths[difference, active, at 3]", "deaths", {"time": 3}),
            ("marker[difference, active, at 2]", "marker", {}),
            ("overall[value, at 3]", "overall", {"quantity": "value"}),
        ):
            before, after = (row_of(t, estimand, **keys) for t in (whole.tables["estimands"], left))
            expected = (after.estimate - before.estimate) / before.se
            assert shifts["shift"][leader, name] == pytest.approx(expected, abs=0.01)
            if is_near:
                assert shifts.shift_one_step[leader, name] == pytest.approx(
                    expected, rel=0.25, abs=0.03
                )


@pytest.mark.parametrize(("deletion", "unit"), [("one", "subject"), ("site", "site")])
def test_a_linear_estimand_takes_the_one_step_of_its_coefficients(whole, deletion, unit):
    table, errors = whole.tables[f"deletions.{deletion}"], whole.tables["estimates"]
    steps = table.pivot(index=unit, columns="parameter", values="shift_one_step")
    moves = steps * errors.set_index("parameter").se
    expected = -moves["y.arm[placebo]"] - 2 * moves["y.t:arm[placebo]"]
    expected /= row_of(whole.tables["estimands"], "marker").se
    found = steps["marker[difference, active, at 2]"]
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-6)


def test_the_primary_estimand_leads_and_a_deletion_follows_only_what_it_can_move(whole):
    full, _, record, cox = whole.results.deletions
    assert full.shifts[0].parameter == "deaths[difference, active, at 3]"
    assert full.leaders[0] == full.shifts[0].largest_unit
    assert {each.estimand for each in record.shifts} == {"deaths", "overall", ""}
    assert {each.estimand for each in cox.shifts} == {""}


def test_an_overturning_set_does_overturn_and_needs_its_last_unit(tmp_path, whole):
    before = whole.results.estimands[0].leading
    assert [each.unit for each in whole.results.overturning] == ["subject", "site"]
    for found, column in zip(whole.results.overturning, ("id", "site"), strict=True):
        after, short = (
            row_of(without(tmp_path / f"{column}{len(units)}", column, units), "deaths", time=3)
            for units in (found.removed, found.removed[:-1])
        )
        assert (after.p_value < 0.05) != (before.p_value < 0.05) == (short.p_value < 0.05)
        assert found.after.upper == pytest.approx(after.upper, abs=0.02 * after.se)


@pytest.mark.parametrize("seed", range(2))
def test_a_search_on_a_coarser_rule_finds_the_same_count(tmp_path, monkeypatch, seed):
    rng, who = np.random.default_rng(seed), np.repeat(range(120), 5)
    y = 1 * (2 * (who % 2) + rng.normal(-2, 3, 120)[who] + rng.logistic(size=600) > 0)
    visits = {"id": who, "t": np.tile(range(5), 120), "y": y}
    visits["arm"] = np.where(who % 2, "active", "placebo")
    sections = MEANS | {"automatic_checks": {"reference": "none"}}
    sections["endpoints"] = {"y": {"family": "bernoulli", "formula": "y ~ arm", "random": "~ 1"}}
    sections["estimands"] = {"e": BY_ARM | {"kind": "mean", "times": 2}}
    spec = own_study(tmp_path, {"visits": visits}, **sections)
    usual = analysed(spec).results
    monkeypatch.setattr(overturning, "SEARCH_NODES", 0)
    (found,) = analysed(spec).results.overturning
    assert usual.fit.integration.nodes[0] >= 14
    assert len(found.removed) == len(usual.overturning[0].removed) > 1
    assert found.after.lower <= 0 <= found.after.upper


def two_arms(effect, outliers=0):
    quantiles = stats.norm.ppf((np.arange(100) + 0.5) / 100)
    y = np.append(quantiles, quantiles + effect)
    y[len(y) - outliers :] += 12
    return {"subjects": {"id": range(200), "arm": np.repeat(["placebo", "active"], 100), "y": y}}


def test_a_finding_that_rests_on_outliers_falls_sooner_than_a_right_model_s(tmp_path):
    (sound,), (frail,) = (
        analysed(own_study(tmp_path / str(k), two_arms(*case), **MEANS)).results.overturning
        for k, case in enumerate([(0.55, 0), (0.0, 7)])
    )
    assert sound.right_model[0] <= sound.one_step <= sound.right_model[2]
    assert set(frail.removed) <= set(map(str, range(193, 200)))
    assert frail.one_step < frail.right_model[0]


def test_an_overwhelming_effect_has_no_overturning_set(tmp_path):
    (found,) = analysed(own_study(tmp_path, two_arms(9), **MEANS)).results.overturning
    assert (found.removed, found.after, found.one_step, found.failure) == ((), None, None, None)
    assert found.searched == 100


@pytest.mark.long
def test_the_replicates_find_the_known_bias_and_coverage_of_a_small_study(tmp_path):
    """With n subjects, the variance's estimate is (n − 2)/n of it, and z is √(n/(n − 2)) t."""
    subjects = pd.DataFrame(two_arms(1)["subjects"])[12::25]
    weights = {"kind": "contrast", "weights": {"y.sigma": 1}}
    sections = MEANS | {"discrepancies": {"d": {"statistic": "sd(y)", "replicates": 600}}}
    sections["estimands"] = MEANS["estimands"] | {"spread": weights}
    table = analysed(own_study(tmp_path, {"subjects": subjects}, **sections)).tables["bias"]
    difference, spread = (
        table.set_index("name").loc[n] for n in ("y.arm[placebo]", "spread[value]")
    )
    coverage = 2 * stats.t(6).cdf(1.96 * np.sqrt(6 / 8)) - 1
    assert difference.coverage == pytest.approx(coverage, abs=0.035)
    assert abs(difference.bias) < 3 * difference.bias_error
    known = spread.truth * (stats.chi(6).mean() / np.sqrt(8) - 1)
    assert spread.bias == pytest.approx(known, abs=3 * spread.bias_error)
    assert table.set_index("name").coverage["e[difference, active]"] == difference.coverage
