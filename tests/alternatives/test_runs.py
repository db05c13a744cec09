"""Alternatives in a spec, and through a whole run."""

import shutil

import pandas as pd
import pytest
import yaml

import jmreport
from jmreport.engine import Plan, plan
from jmreport.engine.inputs import open_folder
from jmreport.spec import load_spec
from tests.alternatives.trial import MARKER, SURVIVAL, compared, spec_in, tables
from tests.audit.folders import command

PRIMARY = f"""
data:
  subjects: {{file: subjects.csv, id: id}}
  visits: {{file: visits.csv, id: id, time: t, where: t < 3}}
{MARKER}{SURVIVAL}
estimands:
  rise: {{kind: contrast, weights: {{y.t: 2}}}}
  deaths: {{kind: risk, treatment: arm, reference: 0, times: [2]}}
"""
ALTERNATIVES = """
alternatives:
  no_link: {survival: {events: {death: {association: null}}}}
  aged: {endpoints: {y: {formula: y ~ t + age}}}
  all_rows: {data: {visits: {where: null}}}
  elsewhere: {data: {visits: {file: other.csv, where: t > 0}}, survival: null}
"""


def test_defaults_follow_the_changes_and_survive_the_resolved_spec(tmp_path):
    text = PRIMARY.replace("~ arm,", "~ arm, baseline: piecewise,") + ALTERNATIVES
    text += "  skewed: {endpoints: {y: {family: gamma, random: null}}, survival: null}\n"
    text += "  knots: {survival: {events: {death: {baseline: {knots: [1, 2]}}}}}\n"
    text += "predictions: {risk: {landmarks: [1], window: 1}}\nresiduals: {all: }\n"
    given = load_spec(spec_in(tmp_path, text))
    specs = {name: each.spec for name, each in given.alternatives.items()}
    assert (specs["skewed"].endpoints["y"].link, specs["skewed"].predictions) == ("log", {})
    assert specs["all_rows"].endpoints["y"].data.where is None
    assert specs["knots"].survival.events["death"].baseline.kind == "piecewise"
    kept = specs["aged"]
    assert (list(kept.predictions), kept.posterior, kept.residuals) == (["risk"], None, {})
    assert kept.estimands.keys() == given.spec.estimands.keys()
    assert (given.spec.estimands["deaths"].event, kept.estimands["deaths"].event) == (None, "death")
    (tmp_path / "resolved.yaml").write_text(given.resolved_yaml())
    again = load_spec(tmp_path / "resolved.yaml")
    assert again.spec == given.spec
    assert {name: each.spec for name, each in again.alternatives.items()} == specs


@pytest.mark.parametrize(
    ("change", "below", "cause"),
    [
        ("seeds: {master: 2}", 1, "only the model and its data"),
        ("endpoint: {}", 1, "is unknown"),
        ("endpoints:\n      y:\n        family: normal", 3, "no family 'normal'"),
        ("endpoints:\n      y:\n        randm: null", 3, "no 'randm' to remove"),
        ("endpoints:\n      y:\n        formula: y ~ weight", 3, "no column 'weight'"),
        ("endpoints: {y: {formula: log(y - 8) ~ t}}", 0, "visits.csv, rows"),
        ("endpoints: {y: {random: null}}", 0, "nothing links it"),
        ("fixed:\n      y.age: 0", 2, "no parameter 'y.age'"),
    ],
)
def test_a_bad_alternative_is_named_at_its_own_line(tmp_path, change, below, cause):
    path = spec_in(tmp_path, f"{MARKER}{SURVIVAL}alternatives:\n  odd:\n    {change}\n")
    with pytest.raises(jmreport.InputError) as refusal:
        plan(path)
    problem = refusal.value.problems[0]
    assert problem.line == path.read_text().splitlines().index("  odd:") + 1 + below
    assert problem.cause.startswith("alternatives.odd: ")
    assert cause in problem.cause


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("alternatives: {Primary: {}}", "stands for the spec's own model"),
        (yaml.safe_dump({"alternatives": {f"a{k}": {} for k in range(21)}}), "more than 20"),
        ("alternatives: {a: {}}\nestimates: {file: e.csv}", "no fit can be compared"),
        ("alternatives: {a: [1]}", "keys with values"),
    ],
)
def test_what_the_section_refuses(tmp_path, text, cause):
    with pytest.raises(jmreport.InputError, match=cause):
        load_spec(spec_in(tmp_path, MARKER + text))


def test_an_alternative_that_raises_is_a_row_that_says_so(tmp_path, monkeypatch):
    def fitted(self, real=Plan.fitted):
        return 1 / 0 if self.spec_file.spec.endpoints["y"].random is None else real(self)

    monkeypatch.setattr(Plan, "fitted", fitted)
    text = MARKER + "alternatives: {broken: {endpoints: {y: {random: null}}}, same: {}}"
    models = compared(tmp_path, text)
    assert "ZeroDivisionError" in models["broken"].failure
    assert (models["broken"].aic, models["same"].aic) == (None, models["primary"].aic)
    assert jmreport.fit(tmp_path / "study.yaml").estimates is not None


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Without and with alternatives, and one that stopped at its start. The data are gone."""
    home, frames = tmp_path_factory.mktemp("runs"), {"other.csv": tables()["visits"]}
    plain = jmreport.run(spec_in(home / "study", PRIMARY), home / "plain", 1, "none")
    path = spec_in(home / "study", PRIMARY + ALTERNATIVES)
    whole = jmreport.run(path, home / "whole", 1, "html", data=frames)
    stopped = open_folder(plan(path, frames), home / "stopped", "", ())
    shutil.rmtree(home / "study")
    return plain, whole, stopped.path


def test_alternatives_leave_the_primary_results_as_they_were(runs):
    plain, whole, _ = runs
    assert whole.results.model_copy(update={"alternatives": ()}) == plain.results
    assert whole.tables["exclusions"].equals(plain.tables["exclusions"])


def test_the_table_and_the_report_have_every_model(runs):
    whole, visits = runs[1], tables()["visits"]
    table = pd.read_csv(whole.folder / "tables/alternatives.csv")
    assert " ".join(table.columns[:6]) == "model log_likelihood parameters aic bic p_value"
    assert list(table.model) == ["primary", "no_link", "aged", "all_rows", "elsewhere"]
    assert list(table.parameters) == [8, 7, 9, 8, 4]
    assert list(table.aic.notna()) == [True, True, True, False, False]
    assert list(table.p_value.notna()) == [False, True, True, False, False]
    assert [bool(each.failure) for each in whole.results.alternatives[4].estimands] == [False, True]
    assert len(whole.tables["exclusions.alternatives.elsewhere"]) == (visits.t == 0).sum()
    assert "Not comparable: it has other rows of y." in whole.reports["html"].read_text()


def test_the_folder_alone_reruns_and_resumes(runs):
    _, whole, stopped = runs
    stored = sorted(file.name for file in (whole.folder / "data").iterdir())
    assert stored == ["other.csv", "subjects.csv", "visits.csv"]
    assert jmreport.verify(whole.folder, rerun=True, jobs=1).passed
    assert jmreport.resume(stopped, 1, "none").results == whole.results


def test_check_lists_the_alternatives(tmp_path):
    text = f"{MARKER}alternatives: {{early: {{data: {{visits: {{where: t < 2}}}}}}}}"
    printed = command("check", spec_in(tmp_path, text)).stdout
    assert "  early: data.visits.where = t < 2\n" in printed
    assert "no AIC, BIC or test, since it has other rows of y" in printed


def test_diff_lists_estimands_and_declines_fits_of_other_responses(runs, tmp_path):
    def diff(name, formula):
        path = spec_in(tmp_path / name, PRIMARY.replace("y ~ t", formula))
        later = jmreport.run(path, tmp_path / name / "run", 1, "none").folder
        return jmreport.diff(runs[0].folder, later), command("diff", runs[0].folder, later).stdout

    found, printed = diff("aged", "I(y) ~ t + age")
    assert {c.what.partition("[")[0] for c in found.estimands} >= {"rise", "deaths"}
    assert found.estimates[0].before == runs[0].results.fit.log_likelihood
    assert repr(found.estimates[0].before) not in printed
    found, printed = diff("logged", "log(y) ~ t")
    assert (found.estimates, found.spec[0].what) == ((), "endpoints.y.formula")
    assert {c.what.partition("[")[0] for c in found.estimands} == {"deaths", "SE of deaths"}
    assert "The response of y was y, and is log(y)." in printed
