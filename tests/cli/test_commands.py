import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from jmreport.cli import app
from tests.studies import spec_path, variant

ZEROS = {"zeros": {"statistic": "count(seizures == 0)", "alternative": "greater", "replicates": 39}}
POISSON = {"family": "poisson", "formula": "seizures ~ 1", "random": "~ 1"}


def jmreport(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return variant("epilepsy", tmp_path / "study", discrepancies=ZEROS)


def test_run_prints_its_findings_and_render_rebuilds_the_same_reports(spec):
    done = jmreport("run", spec, "--jobs", 1)
    (folder,) = Path("output/epilepsy").iterdir()
    assert done.exit_code == 0, "a flag is a finding, not an error"
    assert "discrepancies.zeros: 1 flagged" in done.stdout
    assert str(folder / "report.pdf") in done.stdout
    reports = {path: path.read_bytes() for path in folder.glob("report.*")}
    for path in reports:
        path.unlink()
    assert jmreport("render", folder).exit_code == 0
    assert {path: path.read_bytes() for path in folder.glob("report.*")} == reports
    manifest = json.loads((folder / "manifest.json").read_text())
    assert {"report.html", "report.pdf"} <= set(manifest["files"])
    assert "render" in manifest["timings"]


@pytest.mark.parametrize(
    ("checks", "verdicts", "status"),
    [
        (ZEROS, ["flagged"], 3),
        (ZEROS, ["adjusted"], 3),
        (ZEROS, ["inconclusive"], 0),
        (
            ZEROS | {"few": {"statistic": "count(seizures > 9)", "replicates": 5}},
            ["inconclusive"],
            3,
        ),
        (
            {
                "many": {
                    "statistic": "count(seizures == 0)",
                    "alternative": "less",
                    "replicates": 39,
                }
            },
            ["flagged", "inconclusive"],
            0,
        ),
        ({}, ["flagged"], 3),
        (ZEROS, ["flaged"], 2),
    ],
)
def test_fail_on_exits_3_on_such_a_verdict_or_on_none_at_all(tmp_path, checks, verdicts, status):
    spec = variant("epilepsy", tmp_path, discrepancies=checks, endpoints={"seizures": POISSON})
    options = [word for verdict in verdicts for word in ("--fail-on", verdict)]
    done = jmreport(
        "run", spec, "--jobs", 1, "--formats", "none", "--out", tmp_path / "run", *options
    )
    assert done.exit_code == status
    assert (tmp_path / "run/results.json").exists() == (status != 2)


def test_a_run_never_overwrites_another(spec):
    for _ in range(2):
        assert jmreport("run", spec, "--jobs", 1, "--formats", "none").exit_code == 0
    first, _ = Path("output/epilepsy").iterdir()
    refused = jmreport("run", spec, "--out", first)
    assert (refused.exit_code, "not empty" in refused.stderr) == (2, True)
    assert not list(first.glob("report.*"))


@pytest.mark.parametrize("name", ["results.json", "tables/checks.csv", "manifest.json"])
def test_render_refuses_results_that_were_changed(spec, name):
    jmreport("run", spec, "--jobs", 1, "--formats", "none", "--out", "run")
    path = Path("run", name)
    path.write_text(path.read_text().replace("1", "2", 2))
    refused = jmreport("render", "run")
    assert (refused.exit_code, name in refused.stderr) == (1, True)
    assert not Path("run/report.html").exists()


def test_render_refuses_an_unfinished_folder(spec):
    refused = jmreport("render", spec.parent)
    assert (refused.exit_code, "not a finished run" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (
            "study.yaml",
            "negative_binomial",
            "negative_binomal",
            ["study.yaml, line", "Did you mean"],
        ),
        ("study.yaml", "log(base)", "__import__('os')", ["study.yaml, line"]),
        ("data/visits.csv", "1,2,3,0", "1,2,-3,0", ["visits.csv, row 3", "whole numbers"]),
    ],
)
def test_bad_input_exits_2_and_leaves_no_folder(spec, file, old, new, words):
    path = spec.parent / file
    path.write_text(path.read_text().replace(old, new, 1))
    for command in ("run", "check", "calibrate"):
        refused = jmreport(command, spec)
        assert refused.exit_code == 2
        assert all(word in refused.stderr for word in words)
    assert not Path("output").exists()


@pytest.mark.parametrize(
    "call",
    [
        "run --formats docx",
        "run --jobs 0",
        "calibrate --studies 5",
        "calibrate --departure trnd",
        "calibrate --departure dependence",
        "calibrate --departure trend:fits",
        "calibrate --departure trend=big",
    ],
)
def test_a_bad_call_exits_2_and_leaves_no_folder(spec, call):
    command, *options = call.split()
    assert jmreport(command, spec, *options).exit_code == 2
    assert not Path("output").exists()


@pytest.mark.parametrize("command", ["check", "render", "verify", "replay", "diff", "calibrate"])
def test_a_missing_argument_is_named_and_help_lists_it(command):
    done = jmreport(command)
    assert (done.exit_code, "Missing argument" in done.stderr) == (2, True)
    assert "Arguments:" in jmreport(command, "--help").stdout


def test_a_failed_fit_exits_1_with_a_report(spec, monkeypatch):
    monkeypatch.setattr("jmreport.inference.optimize.NEWTON_STEPS", 0)
    done = jmreport("run", spec, "--jobs", 1, "--out", "run", "--formats", "html")
    assert (done.exit_code, "FAILED" in done.stdout) == (1, True)
    assert Path("run/report.html").exists()


def test_check_lists_subjects_exclusions_and_plans():
    printed = jmreport("check", spec_path("channing")).stdout
    assert all(w in printed for w in ("Subjects: 457", "5: does not meet", "deletions.efron"))


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "jmreport", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "pydantic", "scipy", "matplotlib"}
