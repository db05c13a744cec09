"""A run that release 0.2.0 made of `CHG ~ t` with its baseline rows. It is never regenerated."""

import shutil
from pathlib import Path

import jmreport
from tests.audit.folders import command, edit

STORED = Path(__file__).parent / "stored_baseline_run"


def test_it_verifies_renders_and_diffs_and_a_rerun_gives_the_step(tmp_path):
    old = shutil.copytree(STORED, tmp_path / "old")
    assert jmreport.verify(old)
    assert "CHG" in jmreport.render(old, "html")["html"].read_text("utf-8")
    assert jmreport.verify(old)

    step, rerun = 'where: "id < 24 and t > 0"', command("verify", old, "--rerun", "--jobs", 1)
    assert rerun.exit_code == 2
    assert step in " ".join(rerun.output.split())

    shutil.copy(old / "data/v.csv", tmp_path)
    spec = Path(shutil.copy(old / "spec.yaml", tmp_path))
    edit(spec, "where: id < 24", step)
    new = jmreport.run(spec, tmp_path / "new", jobs=1, formats="none")
    assert "measurements of chg: 98 -> 75" in command("diff", old, new.folder).output
