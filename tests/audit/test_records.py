"""What a run records of its seeds, its columns and its spec's commit."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import jmreport
from jmreport.engine.provenance.git import commit_of
from jmreport.engine.provenance.software import software
from jmreport.spec import load_spec
from tests.audit.folders import contents, edit, study_in
from tests.studies import analysed


def test_every_generator_drawn_from_is_a_row_of_the_seeds(tmp_path, monkeypatch):
    made, plain = [], np.random.PCG64

    def recording(sequence):
        made.append((sequence, plain(sequence)))
        return made[-1][1]

    monkeypatch.setattr(np.random, "PCG64", recording)
    folds = "predictions:\n  own: {landmarks: [1], window: 4, parameters: estimates, folds: 2}"
    seeds = analysed(study_in(tmp_path / "study", ("predictions:", folds))).tables["seeds"]
    drawn = {
        (str(s.entropy), " ".join(map(str, s.spawn_key)))
        for s, g in made
        # A whole number seeds the constants of an integration rule, which belong to no study.
        if not isinstance(s, int) and g.state != plain(s).state
    }
    assert drawn <= set(zip(seeds.entropy, seeds.spawn_key, strict=True))
    assert {"posterior chains", "random effects", "assignment to folds"} < set(seeds.purpose)


def test_only_the_seeds_make_generators():
    package = Path(jmreport.__file__).parent
    makes = re.compile(
        r"np\.random\.(?!Generator\b)|import random|from (numpy\.)?random|qmc\.|\.rvs\("
    )
    makers = {p.name for p in package.rglob("*.py") if makes.search(p.read_text("utf-8"))}
    # The Sobol points are one fixed table of integration nodes, whatever the seed.
    assert makers == {"seeds.py", "sobol.py"}


def test_the_folder_holds_no_unused_column(finished):
    files = contents(finished.folder)
    assert files["data/subjects.csv"].startswith(b"id,years,status,drug\n")
    assert files["data/visits.csv"].startswith(b"id,year,bili\n")
    unused = re.compile(rb"\b(age|sex|albumin|platelet)\b")
    assert [name for name, content in files.items() if unused.search(content)] == []


def test_new_patients_exclusions_are_not_the_studys(finished):
    # Two subjects with nine visits are the new patients, and the other 34 with 158 are the study.
    assert sum(each.rows for each in finished.results.data.exclusions) == 2 + 9
    assert len(finished.tables["exclusions"]) == 2 + 9
    assert len(finished.tables["exclusions.clinic"]) == 34 + 158


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_specs_commit_and_its_uncommitted_changes(tmp_path):
    def git(*arguments):
        call = ["git", "-C", tmp_path, "-c", "user.name=A", "-c", "user.email=a@example.org"]
        return subprocess.run(
            [*call, *arguments], check=True, capture_output=True, text=True
        ).stdout

    spec = study_in(tmp_path / "study")
    assert commit_of(load_spec(spec)) == (None, None)
    git("init")
    git("add", ".")
    git("commit", "-m", "Add the study")
    head = git("rev-parse", "HEAD").strip()
    assert commit_of(load_spec(spec)) == (head, False)
    assert commit_of(load_spec(shutil.copy(spec, tmp_path / "untracked.yaml"))) == (head, True)
    edit(spec, "master: 11", "master: 12")
    assert commit_of(load_spec(spec)) == (head, True)


def test_the_source_hash_covers_the_whole_package(monkeypatch):
    def edited(path, read=Path.read_bytes):
        return read(path) + b"#" * (path.parts[-3:] == ("jmreport", "model", "arrays.py"))

    before = software.__wrapped__().source_sha256
    monkeypatch.setattr(Path, "read_bytes", edited)
    assert software.__wrapped__().source_sha256 != before


def test_no_stream_is_recorded_for_patients_who_form_one_block(finished):
    streams = [record.stream for record in finished.results.seeds.streams]
    assert [name for name in streams if name.startswith("predictions.")] == [
        "predictions.clinic/1.0/accuracy",
        "predictions.clinic/1.0/all/1",
    ]
