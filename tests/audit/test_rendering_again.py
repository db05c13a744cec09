"""`render` takes nothing into the seal but what it made, and leaves no folder half changed."""

import errno
import os
import shutil
import sys
from pathlib import Path

import pytest

import jmreport
from jmreport.results.folder import RunFolder
from tests.audit.folders import command, contents, edit_json, forge_manifest
from tests.report.test_rendering import study


@pytest.fixture(scope="module")
def reported_once(tmp_path_factory):
    home = tmp_path_factory.mktemp("reported")
    spec = study(home / "study")
    (spec.parent / "own/report.html").write_text("<h1>{{ study.title }}</h1>")  # quick to render
    return jmreport.run(spec, home / "run", jobs=1).folder


@pytest.fixture
def reported(reported_once, tmp_path):
    return shutil.copytree(reported_once, tmp_path / "run")


@pytest.fixture
def templates(tmp_path):
    (own := tmp_path / "corrected").mkdir()
    (own / "report.html").write_text("<p>{{ data.subjects }} took part.</p>")
    return own


@pytest.fixture
def no_pango(reported, monkeypatch):
    def no_library(name):
        raise OSError("cannot load library 'libpango-1.0-0'")

    monkeypatch.setattr("jmreport.engine.rendering.import_module", no_library)


def spoil_pdf(folder):
    (folder / "report.pdf").write_bytes((folder / "report.pdf").read_bytes() + b"edited")


@pytest.mark.usefixtures("no_pango")
def test_without_pango_an_edited_pdf_is_not_sealed(reported):
    spoil_pdf(reported)
    assert command("render", reported).exit_code == 1
    assert jmreport.verify(reported).changed == ("report.pdf",)


@pytest.mark.usefixtures("no_pango")
def test_without_pango_a_rerun_says_what_it_left_out_and_a_correction_waits(reported, templates):
    found = jmreport.verify(reported, rerun=True, jobs=1)
    assert (found.passed, found.unchecked_reports) == (True, ("report.pdf",))
    assert [change.what for change in found.rerun.report_software] == ["pango"]
    before = contents(reported)
    assert command("render", reported, "--formats", "html", "--templates", templates).exit_code == 1
    assert contents(reported) == before


def test_a_file_changed_while_rendering_is_not_sealed(reported):
    jmreport.render(reported, "html", progress=lambda *_: spoil_pdf(reported))
    assert jmreport.verify(reported).changed == ("report.pdf",)


@pytest.mark.skipif(sys.platform == "win32", reason="folders have no lock there")
def test_a_folder_has_one_writer(reported):
    with RunFolder(reported).sole_writer():
        done = command("render", reported)
    assert (done.exit_code, "still going" in done.stderr) == (2, True)
    assert command("render", reported / "absent").exit_code == 2


def test_a_full_disk_changes_nothing(reported, templates, monkeypatch):
    def fsync(descriptor):
        if (reported / "manifest.json.partial").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(reported)
    monkeypatch.setattr(os, "fsync", fsync)
    assert command("render", reported, "--templates", templates).exit_code == 1
    assert contents(reported) == before


@pytest.mark.parametrize("stop_at", ["report.pdf", "manifest.sha256", "manifest.json"])
def test_a_render_stopped_among_its_moves_is_completed(reported, templates, monkeypatch, stop_at):
    def replace(path, target, move=Path.replace):
        if target.name == stop_at:
            raise KeyboardInterrupt
        return move(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Path, "replace", replace)
        jmreport.render(reported, templates=templates)
    found = jmreport.verify(reported)
    assert (found.passed, found.stopped_early) == (False, True)
    jmreport.resume(reported, jobs=1)
    assert jmreport.verify(reported)
    assert "30 took part" in (reported / "report.html").read_text("utf-8")


@pytest.mark.parametrize("part", ["fonttools", "harfbuzz", "font ", None])
def test_a_pdf_that_differs_is_excused_only_by_a_named_library_or_font(reported, part):
    def age(manifest):
        made_with = manifest["made_with"]["report.pdf"]
        made_with[next(name for name in made_with if name.startswith(part))] = "older"

    spoil_pdf(reported)
    if part:
        edit_json(reported / "manifest.json", age)
    forge_manifest(reported)
    done = command("verify", reported, "--rerun", "--jobs", 1)
    assert (done.exit_code, "exactly" in done.stdout) == (0 if part else 1, True)
    assert ("older ->" in done.stdout) == ("hash only" in done.stdout) == bool(part)


def test_a_template_that_fails_late_is_corrected_on_the_record(tmp_path, templates):
    spec, out = study(tmp_path / "study"), tmp_path / "run"
    (spec.parent / "own/report.html").write_text("\n{{ checks[99].id }}")
    done = command("run", spec, "--out", out, "--jobs", 1, "--formats", "html")
    assert done.exit_code == 1
    assert all(words in done.stderr for words in ("report.html, line 2", f"{out} --templates"))
    assert not jmreport.verify(out)
    before = contents(out)
    assert command("render", out, "--templates", spec.parent / "own").exit_code == 2
    assert contents(out) == before
    assert command("render", out, "--formats", "html", "--templates", templates).exit_code == 0
    page = (out / "report.html").read_text("utf-8")
    assert all(words in page for words in ("30 took part", "corrected after", "corrections/1/"))
    assert {n for n, c in before.items() if contents(out)[n] != c} == {
        "manifest.json",
        "manifest.sha256",
    }
    assert jmreport.render(out, "html")["html"].read_text("utf-8") == page
    assert jmreport.verify(out, rerun=True, jobs=1)
