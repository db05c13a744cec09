"""The ranking against plain cases, and what is said of each repair."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import jmreport
from jmreport.alternatives.fitted import Fitted
from jmreport.engine import plan
from jmreport.repairs import search, trials
from jmreport.repairs.shifts import answers_of, shifts
from jmreport.results.answer.estimands import EstimandRow
from jmreport.results.answer.repairs import Shift
from tests.repairs.trials import planted
from tests.studies import STUDIES, analysed, own_study, variant
from validation.repairs import PLANTED

N = 80


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    """One lognormal value a subject, so that least squares gives every number."""
    rng = np.random.default_rng(3)
    arm, x = np.arange(N) % 2, rng.normal(size=N)
    table = pd.DataFrame({"id": range(N), "arm": arm, "x": x + arm})
    table["y"] = np.exp(2 + 0.3 * table.x + 0.25 * rng.normal(size=N))
    spec = own_study(
        tmp_path_factory.mktemp("regression"),
        {"subjects": table},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ arm"}},
        residuals={"all": {"against": ["x"], "replicates": 99}},
    )
    return table, jmreport.run(spec, spec.parent / "run", 1, "html")


def least_squares(y, *columns):
    design = np.column_stack([np.ones(len(y)), *columns])
    beta = np.linalg.lstsq(design, y)[0]
    sd = np.std(y - design @ beta)
    errors = sd * np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    return stats.norm.logpdf(y, design @ beta, sd).sum(), beta[1], errors[1]


def row_of(run, does):
    return run.tables["repairs"].set_index("does").loc[does]


def test_gain_bic_and_p_are_those_of_least_squares(regression):
    table, run = regression
    gain = least_squares(table.y, table.arm, table.x)[0] - least_squares(table.y, table.arm)[0]
    row, n_tried = row_of(run, "add x"), len(run.tables["repairs"])
    assert (row["rank"], row.kind, row.parameters, row.proposed) == (1, "covariate", 1, True)
    assert row.gain == pytest.approx(gain, abs=1e-3)
    assert row.bic_change == pytest.approx(np.log(N) - 2 * gain, abs=2e-3)
    assert row.p_adjusted == pytest.approx(n_tried * stats.chi2.sf(2 * gain, 1), rel=1e-2)
    assert yaml.safe_load(row.change) == {"endpoints": {"y": {"formula": "y ~ arm + x"}}}


def test_a_transformation_pays_its_jacobian(regression):
    table, run = regression
    logged = least_squares(np.log(table.y), table.arm)[0] - np.log(table.y).sum()
    gain = logged - least_squares(table.y, table.arm)[0]
    assert row_of(run, "model log(y)").gain == pytest.approx(gain, abs=1e-3)


def test_a_confounder_is_said_to_change_the_conclusion(regression):
    table, run = regression
    (_, before, se), (_, after, _) = (
        least_squares(table.y, table.arm, *x) for x in ([], [table.x])
    )
    best = run.results.repairs.leaders[0]
    assert best.largest_shift.in_se == pytest.approx((after - before) / se, abs=0.01)
    assert best.largest_shift.changes_conclusion
    assert "changes the conclusion" in run.reports["html"].read_text()


def test_a_trend_is_cleared_only_once_its_covariate_is_in_the_model(regression):
    repairs = regression[1].results.repairs
    [trend] = [f for f in repairs.flags if (f.label.kind, f.label.against) == ("trend", "x")]
    assert [each.kind for each in repairs.mended[:2]] == ["covariate", "transformation"]
    assert trend in repairs.together.clears
    assert trend not in repairs.mended[1].clears


def test_a_repair_that_would_lose_a_row_is_listed_as_failed(tmp_path):
    y, z, x = np.random.default_rng(5).normal(size=(3, 30))
    table = {"id": range(30), "y": y + x, "z": [np.nan, *z[1:]], "x": [np.nan, *x[1:]]}
    formulas = {"y": "y ~ 1", "z": "z ~ x"}
    endpoints = {name: {"family": "gaussian", "formula": text} for name, text in formulas.items()}
    spec = own_study(tmp_path, {"subjects": table}, endpoints=endpoints, repairs="always")
    row = row_of(analysed(spec), "add x")
    assert row.failure
    assert not row.proposed
    assert np.isnan(row.gain)


def test_a_run_folder_alone_repeats_its_repairs(regression):
    assert jmreport.verify(regression[1].folder, rerun=True, jobs=1).passed


def test_a_floor_is_weighed_against_the_chance_of_a_rounded_value(tmp_path):
    y = np.maximum(np.random.default_rng(4).normal(2, 4, 200).round(), 0)
    endpoints = {"y": {"family": "gaussian", "formula": "I(y / 10) ~ 1"}}
    spec = own_study(
        tmp_path, {"subjects": {"id": range(200), "y": y}}, endpoints=endpoints, repairs="always"
    )
    law = stats.norm(*stats.norm.fit(stats.CensoredData.left_censored(y, y == 0)))
    censored = np.where(y == 0, law.logcdf(0), law.logpdf(y)).sum()
    best = analysed(spec).results.repairs.tried[0]
    assert best.kind == "limit"
    assert best.gain == pytest.approx(
        censored - stats.norm.logpdf(y, y.mean(), y.std()).sum(), abs=0.01
    )


def test_a_right_model_gets_no_proposal_and_an_unflagged_one_no_search(tmp_path):
    repairs = analysed(planted(tmp_path / "a", "count", {})).results.repairs
    assert len(repairs.tried) > 5
    assert (repairs.leaders, repairs.together) == ((), None)
    assert analysed(planted(tmp_path / "b", "count", {}, repairs="auto")).results.repairs is None


def test_screening_gives_nearly_the_gains_of_full_fits(tmp_path, monkeypatch):
    spec = planted(tmp_path, "count", {"overdispersion": 0.3})
    full = analysed(spec).results.repairs
    monkeypatch.setattr(search, "MANY_EDITS", 0)
    screened = analysed(spec).results.repairs
    assert any(each.screened for each in screened.tried)
    assert screened.leaders[0] == full.leaders[0]
    gains = {each.does: each.gain for each in full.tried}
    assert {e.does: e.gain for e in screened.tried} == pytest.approx(gains, abs=1, rel=0.05)


def test_a_fit_that_stops_on_an_error_is_listed_and_the_rest_stand(tmp_path, monkeypatch):
    fit = trials.fit

    def failing(model, data):
        if "negative" in model.structure.endpoints[0].family.name:
            raise ArithmeticError
        return fit(model, data)

    monkeypatch.setattr(trials, "fit", failing)
    tried = analysed(planted(tmp_path, "count", {})).results.repairs.tried
    assert [each.kind for each in tried if each.failure] == ["overdispersion"] == [tried[-1].kind]


def test_a_coefficient_has_no_shift_once_it_changes_with_time(tmp_path):
    spec = planted(tmp_path, "deaths", {"changing_effect": 1.5}, endpoints={}, estimands={})
    best = analysed(spec).results.repairs.leaders[0]
    assert best.kind == "changing_effect"
    assert (best.largest_shift.name, best.largest_shift.matters) == ("death.arm", None)


@pytest.mark.parametrize(
    ("before", "after", "formula", "has_shift"),
    [
        (["value"], ["value", "value:arm"], "y ~ t", False),
        ([], ["value"], "y ~ t * arm", False),
        ([], ["value"], "y ~ t", True),
    ],
)
def test_a_hazard_ratio_has_no_shift_once_a_link_carries_part_of_it(
    before, after, formula, has_shift, tmp_path
):
    def fitted(name, forms):
        death = {"status": [1], "formula": "~ arm", "association": {"y": forms} if forms else {}}
        survival = {"time": "years", "status": "died", "censored": [0], "events": {"death": death}}
        y = {"y": {"family": "gaussian", "formula": formula, "random": "~ 1"}}
        sections = {"endpoints": y, "survival": survival, "estimands": {}}
        planned = plan(planted(tmp_path / name, "deaths", {}, **sections))
        return Fitted(planned.spec_file.spec, planned.cohort, planned.fitted().fit)

    old = fitted("old", before)
    found = {s.name: s for s in shifts(old, answers_of(old, old), fitted("new", after))}
    assert (found["death.arm"].in_se is not None) == has_shift


def test_the_first_page_names_a_lone_repair_that_would_change_the_conclusion(tmp_path):
    # A random slope alone takes the arms' difference from baseline, where there is none.
    rng, t = np.random.default_rng(1), np.arange(5.0)
    arm = np.arange(60) % 2
    slope = arm + rng.normal(0, 0.6, 60)
    y = rng.normal(size=(60, 1)) + np.outer(slope, t) + rng.normal(0, 0.3, (60, 5))
    visits = {"id": np.repeat(range(60), 5), "t": np.tile(t, 60), "y": y.ravel()}
    spec = own_study(
        tmp_path,
        {"visits": visits | {"arm": np.repeat(arm, 5)}},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ t + arm", "random": "~ 1"}},
        estimands={"effect": {"kind": "mean", "treatment": "arm", "times": [4]}},
        repairs="always",
    )
    html = " ".join(
        jmreport.run(spec, tmp_path / "run", 1, "html").reports["html"].read_text().split()
    )
    assert "the conclusion changes under a repair" in html
    assert "stays as it is. One of those repairs, on its own, moves" in html


@pytest.mark.parametrize(
    ("after", "scale", "in_se", "changes"),
    [(2.2, "same", 0.1, False), (4.2, "same", 1.1, True), (-30, "decreasing", 14, True)],
)
def test_a_shift_is_in_the_first_models_errors(after, scale, in_se, changes):
    def row(value):
        return EstimandRow(estimate=value, se=2, lower=value - 3.92, upper=value + 3.92, p_value=0)

    shift = Shift(name="effect", before=row(2), after=row(after), scale=scale)
    assert shift.in_se == pytest.approx(in_se)
    assert shift.changes_conclusion == shift.matters == changes


@pytest.mark.long
@pytest.mark.parametrize("kind", PLANTED)
def test_a_plain_misfit_leads_under_its_own_kind(kind, tmp_path):
    design, size = PLANTED[kind]
    checks = (
        {"residuals": {"all": {"against": ["age"], "replicates": 1}}} if design == "marker" else {}
    )
    spec = planted(tmp_path, design, {kind: 1.5 * size}, **checks)
    assert analysed(spec).results.repairs.leaders[0].kind == kind


@pytest.mark.long
def test_the_number_of_workers_changes_nothing(tmp_path):
    spec = planted(tmp_path, "marker", {"time_trend": 0.2, "spread": 0.2})
    one, two = (analysed(spec, jobs).results.repairs for jobs in (1, 2))
    assert one == two
    assert {each.kind for each in one.mended} == {"time_trend", "spread"}


@pytest.mark.long
def test_a_rough_fit_that_is_far_out_proposes_no_further_random_effect(tmp_path):
    slopes = yaml.safe_load((STUDIES / "toenail/slopes.yaml").read_text())["endpoints"]
    repairs = analysed(
        variant("toenail", tmp_path, endpoints=slopes, repairs="always")
    ).results.repairs
    [curve] = [each for each in repairs.tried if each.kind == "random_slope"]
    assert repairs.rough_error > curve.gain / 2 > 3
    assert not curve.proposed
