"""`improve`, from the command line to the report of the new spec."""

from math import log

import pytest
from typer.testing import CliRunner

import jmreport
from jmreport.cli import app
from jmreport.spec import load_spec
from jmreport.spec.document import read_document
from jmreport.spec.rewriting import rewritten
from tests.repairs.trials import planted
from tests.studies import STUDIES, variant

SPEC = """\
# Agreed with the sponsor
jmreport: 1
study: {id: seizures, title: "Seizures: a trial", version: 1.10}
seeds:
  master: 010  # drawn by lot
data:
  visits: {file: data/visits.csv, id: id, time: period}
endpoints:
  seizures:
    family: poisson  # as in the protocol
    formula: seizures ~ log(base) + progabide + period
    random: ~ 1
automatic_checks: {reference: none}
"""


def improve(*arguments):
    return CliRunner().invoke(app, ["improve", *map(str, arguments), "--jobs", "1"])


@pytest.fixture(scope="module")
def epilepsy(tmp_path_factory):
    spec = variant("epilepsy", tmp_path_factory.mktemp("epilepsy"))
    spec.write_text(SPEC)
    out = spec.parent / "elsewhere/new.yaml"
    return spec, out, improve(spec, "--out", out)


def test_poisson_counts_reach_the_best_worked_model_and_its_bic(epilepsy):
    _, out, done = epilepsy
    assert done.exit_code == 0, done.output
    assert load_spec(out).spec.endpoints["seizures"].family == "zero_inflated_negative_binomial"
    shipped = jmreport.fit(STUDIES / "epilepsy/zero-inflated.yaml").log_likelihood
    assert f"BIC {7 * log(59) - 2 * shipped:.1f}" in done.output


def test_the_new_spec_differs_only_where_it_must(epilepsy):
    lines = epilepsy[1].read_text().splitlines()
    changed = [line for line in SPEC.splitlines() if line not in lines]
    assert [line.split(":")[0].strip() for line in changed] == ["study", "visits", "family"]
    assert any(line.endswith("# as in the protocol") for line in lines)
    assert load_spec(epilepsy[1]).spec.study.version == "1.10"


def test_its_report_says_that_it_was_chosen_on_these_data(epilepsy, tmp_path):
    html = jmreport.run(epilepsy[1], tmp_path / "run", 1, "html").reports["html"].read_text()
    assert "chosen on these data" in html[: html.index('id="data"')]


def test_no_file_is_ever_replaced(epilepsy):
    spec = epilepsy[0]
    done = improve(spec, "--out", spec)
    assert (done.exit_code, spec.read_text()) == (2, SPEC)


def test_a_right_model_is_written_unchanged_and_unmarked(tmp_path):
    spec = planted(tmp_path, "count", {})
    assert len(jmreport.improve(spec, tmp_path / "new.yaml", jobs=1).steps) == 1
    assert (tmp_path / "new.yaml").read_bytes() == spec.read_bytes()


def test_the_limit_on_steps_is_said_to_have_stopped_it(tmp_path):
    spec = planted(tmp_path, "count", {"overdispersion": 0.5, "zero_inflation": 0.2})
    done = jmreport.improve(spec, tmp_path / "new.yaml", 1, 1)
    assert (len(done.steps), done.unfinished) == (2, True)


def test_a_discrepancy_keeps_its_endpoint_on_its_scale(tmp_path):
    high = {"high": {"statistic": "mean(y > 20)", "replicates": 1}}
    y = {"y": {"family": "gaussian", "formula": "y ~ t + arm"}}
    spec = planted(tmp_path, "marker", {"transformation": 1}, endpoints=y, discrepancies=high)
    done = jmreport.improve(spec, tmp_path / "new.yaml", 1, 1)
    assert "discrepancies.high" in done.steps[0].passed_over[0][1]
    assert load_spec(done.spec).spec.endpoints["y"].response.label == "y"


@pytest.mark.parametrize("other", ["*shared", "{<<: *shared}"])
@pytest.mark.parametrize("edited", ["a", "b"])
def test_an_edit_does_not_reach_through_an_alias(other, edited):
    text = f"a: &shared\n  family: poisson\n  random: ~ 1\nb: {other}\n"
    found = read_document("", rewritten(text, {edited: {"family": "gamma"}})).values
    kept = {"family": "poisson", "random": "~ 1"}
    assert found == {"a": kept, "b": kept, edited: kept | {"family": "gamma"}}


def test_a_key_that_is_added_to_an_anchor_does_not_reach_those_who_merge_it():
    text = "a: &shared\n  family: gaussian\nb:\n  <<: *shared\n  random: ~ 1\n"
    found = read_document("", rewritten(text, {"a": {"serial": "exponential"}})).values
    assert found["a"] == {"family": "gaussian", "serial": "exponential"}
    assert found["b"] == {"family": "gaussian", "random": "~ 1"}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_levels_indents_and_line_ends_stay_as_they_were_typed(newline):
    before = """\
death:
    status: [TRUE, +1]   # from R
    formula: >-  # folded
        ~ age
    forms:
        - value  # SAP

# next
y: {spread: }
"""
    after = """\
death:
    status: [TRUE, +1]   # from R
    formula: ~ ns(age, 2)  # folded
    forms:
        - value  # SAP
        - slope
    baseline: spline

# next
y: {spread: '~ ns(t, 2)', limits: {lower: 0.5} }
"""
    death = {"formula": "~ ns(age, 2)", "forms": ["value", "slope"], "baseline": "spline"}
    changes = {"death": death, "y": {"spread": "~ ns(t, 2)", "limits": {"lower": 0.5}}}
    assert rewritten(before.replace("\n", newline), changes) == after.replace("\n", newline)


@pytest.mark.long
def test_the_toenail_intercept_model_leads_to_slopes(tmp_path):
    done = jmreport.improve(variant("toenail", tmp_path), tmp_path / "new.yaml", 1, 1)
    assert load_spec(done.spec).spec.endpoints["infection"].random == "~ month"
