"""Which edits a model is offered, and what each does to its spec."""

import pytest

from jmreport.engine import plan
from jmreport.repairs.menu import MENU
from jmreport.repairs.search import menu_for
from jmreport.spec.syntax.formula import parse_formula, with_variable
from tests.repairs.trials import planted
from tests.studies import STUDIES, variant
from validation.repairs import PLANTED


def offered(spec):
    planned = plan(spec)
    return list(menu_for(planned.spec_file, planned.cohort))


def test_each_kind_has_a_row_in_the_validation_study_and_in_the_manual():
    manual = (STUDIES.parent / "docs/repairs.md").read_text()
    assert set(PLANTED) == set(MENU)
    assert [kind for kind in MENU if f"`{kind}`" not in manual] == []


def test_a_count_is_offered_no_edit_of_normal_errors():
    kinds = {edit.kind for edit in offered(STUDIES / "epilepsy/poisson.yaml")}
    assert kinds == {
        "time_trend",
        "interaction",
        "random_slope",
        "overdispersion",
        "zero_inflation",
    }


def test_what_a_model_has_already_is_not_offered_again(tmp_path):
    y = {"family": "student_t", "formula": "y ~ ns(t, 4) * arm", "random": "~ ns(t, 2)"}
    edits = offered(planted(tmp_path, "marker", {}, endpoints={"y": y | {"spread": "~ t + arm"}}))
    assert {edit.kind for edit in edits} == {"transformation"}


def test_a_column_that_only_a_check_names_is_tried_and_codes_are_a_factor(tmp_path):
    def sites(name, table):
        return table.assign(**{"the site": table.id % 3}) if name == "subjects" else table

    spec = variant("pbc-bilirubin", tmp_path, sites, residuals={"all": {"by": ["the site"]}})
    formulas = [
        e.change["survival"]["events"]["death"].get("formula")
        for e in offered(spec)
        if e.target == "death"
    ]
    assert "~ drug + age + C(`the site`)" in formulas


@pytest.mark.parametrize(
    "naming",
    [
        {"residuals": {"all": {"against": ["albumin"], "by": ["ascites"]}}},
        {"discrepancies": {"level": {"statistic": "mean(bilirubin)", "by": ["ascites"]}}},
        {
            "endpoints": {
                "bilirubin": {"family": "gaussian", "formula": "bili ~ 1", "random": "~ 1"}
            }
        },
    ],
)
def test_a_column_that_changes_after_baseline_is_added_to_no_other_formula(naming, tmp_path):
    death = {"status": "dead", "formula": "~ age" + " + albumin" * ("endpoints" in naming)}
    survival = {"time": "years", "status": "status", "censored": ["alive", "transplant"]}
    spec = variant(
        "pbc-bilirubin", tmp_path, survival=survival | {"events": {"death": death}}, **naming
    )
    said = " ".join(edit.does for edit in offered(spec) if edit.target == "bilirubin")
    assert "add age" in said
    assert "albumin" not in said
    assert "ascites" not in said


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y ~ t * arm + t2", "y ~ ns(t, 2) * arm + t2"),
        ("I(y - t) ~ `t` + log(t + 1):t", "I(y - t) ~ ns(t, 2) + log(t + 1):ns(t, 2)"),
    ],
)
def test_a_variable_is_replaced_only_where_it_is_a_term(before, after):
    assert with_variable(before, parse_formula("~ t").variables[0], "ns(t, 2)") == after
