"""A command among other processes: its readers, its workers and the system's file names."""

import os
import subprocess
import sys

import pytest

import jmreport
from jmreport.cli.progress import progress_bars
from tests.audit.folders import STUDY, command, study_in

WAITING_WORKERS = """
import time
from jmreport.parallel import Workers
Workers(2).map("", lambda batch: print("working", flush=True) or time.sleep(60), range(2))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs orphans to be adopted")
def test_workers_end_with_a_parent_that_is_killed():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", WAITING_WORKERS], **pipes) as parent:
        assert parent.stdout.readline().startswith(b"working")
        parent.kill()
        # The pipe ends only once every worker has let go of it.
        parent.communicate(timeout=40)


@pytest.mark.skipif(os.name != "posix", reason="Windows reports another error")
def test_a_run_outlives_the_reader_of_its_output(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    options = ["--out", tmp_path / "run", "--jobs", "1", "--formats", "none"]
    call = [sys.executable, "-m", "jmreport", "run", STUDY / "study.yaml", *options]
    done = subprocess.run(call, stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 0
    assert jmreport.verify(tmp_path / "run")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf_8(tmp_path, monkeypatch):
    home = tmp_path / os.fsdecode(b"\xe9tude")
    spec = study_in(home).rename(home / os.fsdecode(b"\xe9.yaml"))
    call = ["run", str(spec), "--out", str(home / "run"), "--jobs", "1", "--formats", "html"]
    monkeypatch.setattr(sys, "argv", ["jmreport", *call])
    done = command(*call)
    assert (done.exit_code, r"\xe9tude/run" in done.stdout) == (0, True)
    assert r"\xe9.yaml" in (home / "run/report.html").read_text("utf-8")
    assert jmreport.verify(home / "run")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_init_needs_utf_8_only_in_the_path_that_the_spec_holds(tmp_path):
    (home := tmp_path / os.fsdecode(b"\xe9tude")).mkdir()
    (visits := home / "visits.csv").write_text("id,week,y\n1,0,5\n1,2,6\n2,0,7\n2,2,4\n")
    assert command("init", visits, "--out", home / "study.yaml").exit_code == 0
    assert command("check", home / "study.yaml").exit_code == 0
    outside = command("init", visits, "--out", tmp_path / "study.yaml")
    assert (outside.exit_code, "is not UTF-8" in outside.stderr) == (2, True)


def test_a_log_gives_the_time_left_at_the_rate_of_all_workers(monkeypatch, capsys):
    # After 20 s of starting, two workers each give 10 items every 100 s.
    times, counts = [0, 120, 121, 220, 221], [0, 10, 20, 30, 40]
    monkeypatch.setattr("jmreport.cli.progress.monotonic", iter(times).__next__)
    with progress_bars() as progress:
        for done in counts:
            progress("Refits", done, 150)
    lines = capsys.readouterr().err.strip().splitlines()
    assert lines == ["Refits ...", "Refits: 30 of 150, about 10 minutes left"]
