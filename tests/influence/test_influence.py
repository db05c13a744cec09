import numpy as np
import pandas as pd
import pytest

from tests.studies import analysed, own_study, variant

KINDS = ("conditional", "full", "risk_set")
SURVIVAL = {
    "time": "time",
    "status": "died",
    "censored": [0],
    "events": {"death": {"status": [1], "formula": "~ x"}},
}


def shifts(analysis, name, column="shift"):
    table = analysis.tables[f"deletions.{name}"]
    return table.pivot(index=table.columns[0], columns="parameter", values=column)


def survival_study(folder, table, **settings):
    deletions = {kind: {"kind": kind} | settings for kind in KINDS}
    return analysed(own_study(folder, {"subjects": table}, survival=SURVIVAL, deletions=deletions))


def cohort(n=120):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    time = rng.exponential(np.exp(-0.3 * x))
    table = {"id": range(n), "x": x, "time": np.minimum(time, 2), "died": 1 * (time < 2)}
    return pd.DataFrame(table).assign(site=np.arange(n) % 6)


def test_a_full_deletion_equals_a_fresh_run_without_that_subject_or_site(tmp_path):
    def with_sites(name, table):
        return table.assign(site=table.id % 8) if name == "subjects" else table

    deletions = {"one": {"kind": "full"}, "site": {"kind": "full", "unit": "site"}}
    whole = analysed(variant("pbc-bilirubin", tmp_path / "whole", with_sites, deletions=deletions))
    before = whole.tables["estimates"].set_index("parameter")
    for name, unit, kept in [
        ("one", "93", "id != 93"),
        ("one", "253", "id != 253"),
        ("site", "3", "id % 8 != 3"),
    ]:
        spec = variant("pbc-bilirubin", tmp_path / unit, lambda _, t, kept=kept: t.query(kept))
        after = analysed(spec).tables["estimates"].set_index("parameter")
        expected = (after.estimate - before.estimate) / before.se
        assert (shifts(whole, name).loc[unit] - expected).abs().max(skipna=False) < 0.003


def test_leverage_and_not_the_residual_makes_a_subject_influential(tmp_path):
    table = cohort()
    table.loc[0, ["x", "time", "died"]] = 15, 0.1, 0
    table.loc[1, ["x", "time", "died"]] = -0.2, 5, 0
    analysis = survival_study(tmp_path, table)
    residuals = analysis.tables["martingale"].set_index("subject").martingale.abs()
    assert residuals.idxmax() == "1"
    assert residuals["0"] < 1
    for deletion in analysis.results.deletions:
        assert deletion.leaders[0] == "0"
        effect = shifts(analysis, deletion.kind)["death.x"].abs()
        assert effect.idxmax() == "0"
        assert effect["1"] < 0.2
    card = analysis.results.cases[0]
    assert (card.subject, card.covariates) == ("0", {"x": 15})
    assert len(card.risk_sets[0].times) == np.sum((table.died == 1) & (table.time <= 0.1))
    assert card.risk_sets[0].sizes[0] == 120


def test_deleting_a_levels_only_event_is_a_failed_refit_that_stops_nothing(tmp_path):
    table = cohort().assign(x=0)
    table.loc[:2, ["x", "time", "died"]] = [[1, 0.5, 1], [1, 1, 0], [1, 1.5, 0]]
    analysis = survival_study(tmp_path, table)
    assert analysis.results.complete
    for deletion in analysis.results.deletions:
        (failed,) = deletion.failed_refits
        assert (failed.unit, failed.cause) == ("0", "death.x runs off to infinity")
        rows = analysis.tables[deletion.id].set_index("subject")
        assert rows.loc[["0"], "shift"].isna().all()
        assert not rows.loc[["0"], "converged"].any()
        assert rows.drop("0")["shift"].notna().all()
        assert "0" not in [s.largest_unit for s in deletion.shifts]


def test_deleting_a_levels_only_subject_leaves_no_information(tmp_path):
    table = cohort().assign(x=0)
    table.loc[0, ["x", "time", "died"]] = 1, 0.5, 1
    for deletion in survival_study(tmp_path, table, refit=1).results.deletions:
        assert [failed.unit for failed in deletion.failed_refits] == ["0"]


def test_only_the_largest_one_step_shifts_are_refitted(tmp_path):
    analysis = survival_study(tmp_path, cohort(), refit=4)
    for kind in KINDS:
        largest = shifts(analysis, kind, "shift_one_step").abs().max(axis=1).nlargest(4).index
        assert set(shifts(analysis, kind).dropna().index) == set(largest)
        assert shifts(analysis, kind, "converged").drop(largest).isna().all(axis=None)


def test_one_step_values_of_sites_are_near_their_exact_shifts(tmp_path):
    analysis = survival_study(tmp_path, cohort(), unit="site")
    for kind in KINDS:
        exact = shifts(analysis, kind)
        assert list(exact.index) == list("012345")
        assert exact.abs().max(axis=None) > 0.3
        np.testing.assert_allclose(
            shifts(analysis, kind, "shift_one_step"), exact, atol=0.02, rtol=0.1
        )


def test_an_interval_carried_across_zero_is_listed(tmp_path):
    table = cohort(64)
    analysis = survival_study(tmp_path, table)

    def excludes_zero(rows, name):
        spec = own_study(tmp_path / name, {"subjects": rows}, survival=SURVIVAL)
        x = analysed(spec).tables["estimates"].set_index("parameter").loc["death.x"]
        return abs(x.estimate / x.se) > 1.959964

    before = excludes_zero(table, "all")
    expected = {str(i) for i in table.id if excludes_zero(table.drop(i), str(i)) != before}
    for deletion in analysis.results.deletions[:2]:
        assert {crossing.unit for crossing in deletion.crossings} == expected != set()


def test_a_conditional_deletion_moves_only_the_survival_parameters(tmp_path):
    deletions = {
        "record": {"kind": "conditional", "refit": 2},
        "cox": {"kind": "risk_set", "refit": 2},
    }
    analysis = analysed(variant("pbc-bilirubin", tmp_path, deletions=deletions))
    assert all(name.startswith("death.") for name in shifts(analysis, "record"))
    assert (
        shifts(analysis, "record", "shift_one_step")["death.value(bilirubin)"].abs().idxmax()
        == "93"
    )
    scores = analysis.tables["deletions.cox"].groupby("parameter").score_residual
    assert scores.sum().to_numpy() == pytest.approx(0, abs=1e-2)
