"""Estimands, and all that tries to overturn them, are rerun and resumed like any other result."""

import shutil

import pytest

import jmreport
from tests.audit.folders import command, computed, edit_json, forge_manifest
from tests.estimands.trials import BY_ARM, trial
from tests.studies import own_study

SECTIONS = {
    "endpoints": {"y": {"family": "gaussian", "formula": "y ~ t * arm", "random": "~ 1"}},
    "estimands": {"marker": BY_ARM | {"kind": "mean", "times": 2}},
    "alternatives": {"aged": {"endpoints": {"y": {"formula": "y ~ t * arm + age"}}}},
    "tipping_points": {"left": {"estimand": "marker", "level": "active"}},
    "discrepancies": {"high": {"statistic": "sd(y)", "reference": "refit", "replicates": 20}},
    "deletions": {"whole": {"kind": "full", "refit": 1}},
}


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return own_study(tmp_path_factory.mktemp("study"), trial(40), **SECTIONS)


@pytest.fixture(scope="module")
def whole(spec):
    run = jmreport.run(spec, spec.parent / "run", 1, "none")
    assert run.results.replicated_estimates
    assert run.results.overturning[0].removed
    assert run.results.tipping_points[0].tipping_point
    return run


def test_a_rerun_gives_the_same_answers(whole):
    assert command("verify", whole.folder, "--rerun", "--jobs", 1).exit_code == 0


def test_a_rerun_finds_each_forged_answer(whole, tmp_path):
    def forge(results):
        results["estimands"][0]["rows"][-1]["upper"] += 0.1
        results["alternatives"][1]["estimands"][0]["rows"][-1]["lower"] += 0.1
        results["tipping_points"][0]["tipping_point"]["shift"] += 0.1
        results["overturning"][0]["one_step"] += 1
        results["replicated_estimates"][0]["bias"] += 0.1

    folder = shutil.copytree(whole.folder, tmp_path / "forged")
    edit_json(folder / "results.json", forge)
    forge_manifest(folder)
    done = command("verify", folder, "--rerun", "--jobs", 1)
    assert done.exit_code == 1
    assert [
        key for key in ("upper", "lower", "shift", "one_step", "bias") if key not in done.stdout
    ] == []


@pytest.mark.parametrize("stop", [("Replicates (refit", 10), ("deletions.whole", 0)], ids=str)
def test_a_resumed_run_has_the_same_answers_and_seeks_none_again(
    spec, whole, tmp_path, monkeypatch, stop
):
    def interrupt(label, done, total):
        if label.startswith(stop[0]) and done >= stop[1]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        jmreport.run(spec, out := tmp_path / "run", 1, "none", progress=interrupt)
    for stage in ("overturning_stage", "tipping_stage", "alternatives_stage"):
        monkeypatch.setattr(f"jmreport.engine.analysis.{stage}", lambda *_: pytest.fail("again"))
    assert command("run", "--resume", out, "--jobs", 1).exit_code == 0
    assert computed(out) == computed(whole.folder)
