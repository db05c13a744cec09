"""A run that release 0.2.0 made, with each kind of check and deletion. It is never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

import jmreport
from jmreport.audit.comparison import Comparison
from jmreport.results.changes import Change
from jmreport.results.folder import RunFolder
from tests.audit.folders import command, edit_json
from tests.studies import variant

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


def test_a_rerun_counts_no_field_or_column_that_was_added_since(tmp_path):
    spec = variant("channing", tmp_path)
    new = jmreport.run(spec, tmp_path / "new", jobs=1, formats="none").folder
    old = shutil.copytree(new, tmp_path / "old")

    def as_released(results):
        del results["data"]["knots"], results["estimands"]
        kept = "parameter", "estimate", "se", "lower", "upper"
        fit = results["fit"]
        fit["estimates"] = [{key: each[key] for key in kept} for each in fit["estimates"]]

    def differing(*software):
        comparison = Comparison(software, 0.0)
        for name in ("results.json", "tables/estimates.csv"):
            comparison.compare(name, RunFolder(old), RunFolder(new))
        return comparison.differing

    edit_json(old / "results.json", as_released)
    table = old / "tables/estimates.csv"
    rows = [",".join(line.split(",")[:3]) for line in table.read_text().splitlines()]
    table.write_text("\n".join(rows))
    later = Change("jmreport", "0.2.0", "later")
    assert differing(later) == {}
    assert len(differing()) == 2
    table.write_text("\n".join(rows) + "1e3")
    assert differing(later) == {"tables/estimates.csv": 1}


def test_it_diffs_against_a_fresh_run_of_its_spec(old, tmp_path):
    study = shutil.copytree(old / "data", tmp_path / "study")
    spec = study / "spec.yaml"
    spec.write_text((old / "spec.yaml").read_text() + "repairs: none\n")
    new = jmreport.run(spec, tmp_path / "new", jobs=1, formats="none")

    found = jmreport.diff(old, new.folder)
    assert found.software
    assert not found.data
    stored = json.loads((old / "results.json").read_text("utf-8"))["fit"]["estimates"]
    for before, after in zip(stored, new.results.fit.estimates, strict=True):
        assert after.parameter == before["parameter"]
        assert after.estimate == pytest.approx(before["estimate"], abs=0.03 * before["se"])
    assert "source" in command("diff", old, new.folder).output
