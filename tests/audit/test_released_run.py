"""A run that release 0.2.0 made, with each kind of check and deletion. It is never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

import jmreport
from tests.audit.folders import command

STORED = Path(__file__).parent / "stored_checks_run"


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(STORED, tmp_path / "old")


def test_it_verifies_and_its_report_shows_every_check_and_deletion(old):
    assert jmreport.verify(old)
    page = jmreport.render(old, "html")["html"].read_text("utf-8")
    results = json.loads((old / "results.json").read_text("utf-8"))
    ids = [each["id"] for each in (*results["checks"], *results["deletions"])]
    assert len(ids) == 9
    assert [name for name in ids if f'id="{name}"' not in page] == []
    assert jmreport.verify(old)


def test_it_diffs_against_a_fresh_run_of_its_spec(old, tmp_path):
    study = shutil.copytree(old / "data", tmp_path / "study")
    spec = shutil.copy(old / "spec.yaml", study)
    new = jmreport.run(spec, tmp_path / "new", jobs=1, formats="none")

    found = jmreport.diff(old, new.folder)
    assert found.software
    assert not found.data
    stored = json.loads((old / "results.json").read_text("utf-8"))["fit"]["estimates"]
    for before, after in zip(stored, new.results.fit.estimates, strict=True):
        assert after.parameter == before["parameter"]
        assert after.estimate == pytest.approx(before["estimate"], abs=0.03 * before["se"])
    assert "source" in command("diff", old, new.folder).output
