import hashlib
import json
import shutil
from pathlib import Path

import pytest

import jmreport
from tests.audit.folders import command, contents, edit, edit_json, forge_manifest
from tests.studies import variant

STORED = Path(__file__).parent / "stored_run"


def rerun(folder, **options):
    return jmreport.verify(folder, rerun=True, jobs=1, **options)


def test_a_run_unzipped_elsewhere_is_recomputed_exactly_and_left_alone(finished, tmp_path):
    archive = shutil.make_archive(tmp_path / "run", "zip", finished.folder)
    shutil.unpack_archive(archive, tmp_path / "audit")
    done = command("verify", tmp_path / "audit", "--rerun", "--jobs", 1)
    assert (done.exit_code, "exactly" in done.stdout) == (0, True)
    assert contents(tmp_path / "audit") == contents(finished.folder)


def test_one_changed_byte_or_a_missing_file_fails(folder):
    for name, content in contents(folder).items():
        for at in (0, len(content) // 2, len(content) - 1):
            (folder / name).write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
            found = jmreport.verify(folder)
            assert (bool(found), name in found.changed) == (False, True)
        (folder / name).unlink()
        assert jmreport.verify(folder).missing == (name,)
        (folder / name).write_bytes(content)
    assert jmreport.verify(folder).passed


@pytest.mark.parametrize("name", ["note.txt", ".hidden", "data/more.csv", "report.html"])
def test_an_added_file_fails(folder, name):
    (folder / name).touch()
    done = command("verify", folder, "--rerun")
    assert (done.exit_code, done.stdout) == (1, f"Added: {name}\nFAILED.\n")


def test_a_folder_that_is_no_run_is_a_bad_call(tmp_path):
    for call in (["verify"], ["diff", tmp_path], ["replay", "--replicate", 1, "a"]):
        assert command(*call, tmp_path / "absent").exit_code == 2


def test_results_edited_with_their_hashes_fail_a_rerun(folder):
    def nudge(results):
        results["fit"]["estimates"][0]["estimate"] *= 1 + 1e-15

    edit_json(folder / "results.json", nudge)
    edit(folder / "tables/checks.csv", "inconclusive", "not flagged")
    edit(folder / "replicates/discrepancies.high.csv", "\n2,,", "\n2,,1")
    (folder / "tables/martingale.csv").unlink()
    (folder / "tables/invented.csv").write_text("a\n1\n")
    forge_manifest(folder)
    assert jmreport.verify(folder)
    found = rerun(folder)
    assert not found
    assert [change.what for change in found.rerun.differences] == [
        "replicates/discrepancies.high.csv row 4, discrepancy",
        "results.json fit.estimates[0].estimate",
        "tables/checks.csv row 2, verdict",
        "tables/invented.csv",
        "tables/martingale.csv",
    ]


def test_a_report_edited_with_its_hash_fails_a_rerun(tmp_path):
    folder = jmreport.run(variant("channing", tmp_path), tmp_path / "run", 1, "html").folder
    assert rerun(folder)
    edit(folder / "report.html", "457", "475")
    forge_manifest(folder)
    assert list(rerun(folder).rerun.differing) == ["report.html"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("data/visits.csv", "14.5", "14.6"),
        ("tables/exclusions.csv", ",36,35,", ",35,34,"),
        ("spec.yaml", "id <= 34", "id <= 99"),
        ("spec.resolved.yaml", "id <= 34", "id <= 99"),
    ],
)
def test_an_input_edited_with_its_hash_fails_a_rerun(folder, name, old, new):
    edit(folder / name, old, new)
    forge_manifest(folder)
    assert rerun(folder).changed == (name,)


def test_a_result_cannot_pass_for_an_input(folder):
    name = "tables/estimates.csv"
    edit(folder / name, "0.", "1.")
    digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    edit_json(folder / "provenance.json", lambda p: p["stored"].update({name: digest}))
    forge_manifest(folder)
    assert name in rerun(folder).changed


def test_under_other_software_a_rerun_has_a_tolerance_and_names_what_differs(folder):
    def nudge(results):
        results["fit"]["estimates"][0]["estimate"] *= 1 + 1e-5
        results["fit"]["estimates"][1]["estimate"] *= 1 + 1e-3

    edit_json(folder / "provenance.json", lambda p: p["versions"].update(numpy="1.0"))
    edit_json(folder / "results.json", nudge)
    forge_manifest(folder)
    found = rerun(folder).rerun
    assert [(c.what, c.before) for c in found.software] == [("numpy", "1.0")]
    assert [c.what for c in found.differences] == ["results.json fit.estimates[1].estimate"]
    assert found.largest_accepted == pytest.approx(1e-5, rel=0.01)
    done = command("verify", folder, "--rerun", "--jobs", 1, "--tolerance", 0.01)
    assert (done.exit_code, "numpy: 1.0 ->" in done.stdout) == (0, True)


@pytest.mark.parametrize("name", ["../outside.txt", "tables/../../outside.txt", "{}", "a\0b"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(folder, name):
    outside = folder.parent / "outside.txt"
    outside.write_bytes(b"x")
    name = name.format(outside)
    forge_manifest(folder, {name: hashlib.sha256(b"x").hexdigest()})
    assert jmreport.verify(folder).missing == (name,)
    with pytest.raises(jmreport.Altered):
        jmreport.render(folder, "html")


def test_stored_sources_cannot_name_a_file_outside_their_folder(folder):
    shutil.copy(folder / "data/visits.csv", folder.parent)
    index = folder / "sources.json"
    index.write_text(index.read_text().replace('"visits.csv"', '"../../visits.csv"'))
    hashes = {"sources.json": index, "data/../../visits.csv": folder / "data/visits.csv"}
    hashes = {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in hashes.items()}
    edit_json(folder / "provenance.json", lambda p: p["stored"].update(hashes))
    forge_manifest(folder)
    assert rerun(folder).missing == ("data/../../visits.csv",)


@pytest.mark.parametrize("name", ["results.json", "data"])
def test_a_link_is_never_followed(folder, name):
    (folder / name).rename(folder.parent / name)
    (folder / name).symlink_to(folder.parent / name)
    assert not jmreport.verify(folder)


def test_rendering_does_not_write_through_a_link(folder):
    outside = folder.parent / "outside.txt"
    outside.write_text("mine")
    (folder / "report.html.partial").symlink_to(outside)
    jmreport.render(folder, "html")
    assert outside.read_text() == "mine"


def test_a_run_stored_by_an_earlier_release_verifies_and_renders(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")
    assert jmreport.verify(folder)
    page = jmreport.render(folder, "html")["html"].read_text("utf-8")
    assert json.loads((folder / "results.json").read_text())["study"]["title"] in page
    assert jmreport.verify(folder)
    assert not any(str(Path(__file__).parents[2]).encode() in c for c in contents(STORED).values())


@pytest.mark.parametrize(
    ("old", "new", "setting"),
    [
        ("master: 11", "master: 12", "seeds.master"),
        (", where: id <= 34", "", "data.subjects.where"),
    ],
)
def test_a_spec_that_is_not_the_one_that_was_run_fails_a_rerun(folder, old, new, setting):
    edit(folder / "spec.yaml", old, new)
    digest = hashlib.sha256((folder / "spec.yaml").read_bytes()).hexdigest()
    edit_json(folder / "provenance.json", lambda p: p["stored"].update({"spec.yaml": digest}))
    edit_json(folder / "provenance.json", lambda p: p["inputs"][0].update(sha256=digest))
    forge_manifest(folder)
    found = rerun(folder)
    assert not found
    assert found.rerun.differences[0].what == f"spec.yaml {setting}"
