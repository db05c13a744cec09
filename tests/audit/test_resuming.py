import errno
import os
import shutil
import subprocess
import sys

import pytest

import jmreport
from jmreport.checks.reference.simulation import Reference
from jmreport.results.folder import RunFolder
from tests.audit.folders import STUDY, command, computed, edit, edit_json, study_in

KILLED_RUN = """
import os, sys, jmreport
def progress(label, done, total):
    if label == "deletions.whole":
        os._exit(9)
jmreport.run(sys.argv[1], sys.argv[2], jobs=1, formats="none", progress=progress)
"""


@pytest.fixture(scope="module")
def killed_once(tmp_path_factory):
    out = tmp_path_factory.mktemp("killed") / "run"
    child = subprocess.run([sys.executable, "-c", KILLED_RUN, STUDY / "study.yaml", out])
    assert child.returncode == 9
    return out


@pytest.fixture
def killed(killed_once, tmp_path):
    return shutil.copytree(killed_once, tmp_path / "run")


def resumed(folder):
    labels = set()
    run = jmreport.resume(folder, jobs=1, progress=lambda label, *_: labels.add(label))
    return run, labels


def test_a_killed_run_ends_with_the_same_bytes_and_repeats_no_stage(finished, killed):
    assert command("verify", killed).exit_code == 1
    run, labels = resumed(killed)
    assert labels == {"Fit", "deletions.whole", "Risks at 1"}
    assert computed(killed) == computed(finished.folder)
    assert jmreport.verify(killed)
    assert not (killed / "checkpoints").exists()
    assert {n: t.shape for n, t in run.tables.items()} == {
        n: t.shape for n, t in finished.tables.items()
    }


def test_a_damaged_stage_is_done_again(finished, killed):
    edit(killed / "checkpoints/replicates.fixed.held", "0.", "1.")
    edit(killed / "replicates/discrepancies.spread.csv", "0.", "1.")
    (killed / "tables/deletions.whole.csv.partial").write_text("half")
    _, labels = resumed(killed)
    again = {label for label in labels if label.startswith(("Replicates", "Posterior"))}
    assert again == {"Replicates (fixed, held)", "Replicates (posterior, held)"}
    assert computed(killed) == computed(finished.folder)


@pytest.mark.parametrize("full_at", ["results.json", "manifest.json"])
def test_a_full_disk_stops_a_run_that_can_then_be_finished(finished, killed, monkeypatch, full_at):
    def fsync(descriptor):
        if (killed / f"{full_at}.partial").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        stopped = command("run", "--resume", killed, "--jobs", 1)
    assert (stopped.exit_code, f"--resume {killed}" in stopped.stderr) == (1, True)
    assert not list(killed.glob("manifest*"))
    assert resumed(killed)[1] == {"Fit"}
    assert computed(killed) == computed(finished.folder)


def test_a_run_that_lacks_only_its_report_gets_it(folder):
    done = command("run", "--resume", folder, "--formats", "html")
    assert (done.exit_code, "Fit ..." in done.stderr) == (0, False)
    assert (folder / "report.html").exists()
    assert jmreport.verify(folder)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("spec.resolved.yaml", "master: 11", "master: 12"), ("data/visits.csv", "14.5", "14.6")],
)
def test_changed_stored_inputs_are_refused(killed, name, old, new):
    edit(killed / name, old, new)
    done = command("run", "--resume", killed)
    assert (done.exit_code, name in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("study.yaml", "master: 11", "master: 12"), ("visits.csv", "14.5", "4")],
)
def test_a_spec_that_is_given_must_be_the_runs_own(killed, tmp_path, name, old, new):
    spec = study_in(tmp_path / "study")
    edit(spec.parent / name, old, new)
    done = command("run", spec, "--resume", killed)
    assert (done.exit_code, f"started: {name}." in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "change",
    [lambda p: p["versions"].update(jmreport="0.0.1"), lambda p: p.update(source_sha256="0")],
)
def test_other_software_is_refused(killed, change):
    edit_json(killed / "provenance.json", change)
    with pytest.raises(jmreport.InputError, match="software has changed"):
        jmreport.resume(killed)


@pytest.mark.skipif(sys.platform == "win32", reason="folders have no lock there")
def test_a_run_that_is_still_going_is_refused(killed):
    with RunFolder(killed).sole_writer():
        assert "still going" in command("run", "--resume", killed).stderr


@pytest.mark.parametrize("call", ["run", "run --resume absent", "run --resume a --out b"])
def test_a_bad_call_is_refused(call):
    assert command(*call.split()).exit_code == 2


@pytest.mark.parametrize(
    ("stage", "damaged"),
    [("fixed, held", True), ("posterior, held", False), ("refit, simulated", False)],
)
def test_an_interrupted_stage_goes_on_from_its_last_batch(
    finished, tmp_path, monkeypatch, stage, damaged
):
    def interrupt(label, done, total):
        if (label, done) == (f"Replicates ({stage})", 3):
            raise KeyboardInterrupt

    out, made, attempted = tmp_path / "run", [], Reference._attempted
    with pytest.raises(KeyboardInterrupt):
        jmreport.run(STUDY / "study.yaml", out, 1, "none", progress=interrupt)
    if damaged:
        edit(next(out.glob("checkpoints/batches/*/2")), "values", "valves")

    def noting(reference, index, memo):
        made.append((f"{reference.name}, {reference.scheme}", index))
        return attempted(reference, index, memo)

    monkeypatch.setattr(Reference, "_attempted", noting)
    resumed(out)
    assert [index for name, index in made if name == stage] == ([2, 3, 4] if damaged else [4])
    assert computed(out) == computed(finished.folder)


@pytest.mark.parametrize("formats", [None, "none"])
def test_a_run_stopped_before_its_report_fails_until_it_is_finished(tmp_path, formats):
    def interrupt(label, done, total):
        if label == "Report":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        jmreport.run(STUDY / "study.yaml", out := tmp_path / "run", 1, "html", progress=interrupt)
    done = command("verify", out)
    assert done.exit_code == 1
    assert all(words in done.stdout for words in ("Missing: report.html", "--resume"))
    jmreport.resume(out, 1, formats)
    done = command("verify", out)
    assert (done.exit_code, "without report.html" in done.stdout) == (0, formats == "none")
