"""From a spec with a `report` section, through a run folder, to the reports."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from html import unescape
from pathlib import Path

import pandas as pd
import pytest
from pypdf import PdfReader

import jmreport
from jmreport import Altered, InputError
from jmreport.engine import plan
from jmreport.engine.notebook import show
from jmreport.report.overrides import RESERVED, built_in
from jmreport.report.proofreading import proofread
from tests.report.examples import CODE, drawn_text, png, text_of
from tests.studies import own_study

REPORT = {
    "paper": "letter",
    "logo": "unit.png",
    "sign_off": {"Trial statistician": "Unité d’Århus", "Reviewer": None},
    "comments": {"residuals.all": "A floor effect, <b>known</b>.", "posterior": "Not needed."},
    "templates": "own",
}


def study(folder, **report):
    ids = [*CODE, *range(26)]
    subjects = {"id": ids, "y": [k * 7 % 11 for k in range(30)], "arm": CODE[2:] * 15}
    subjects |= {"months": range(1, 31), "died": [1, 1, 0] * 10}
    spec = own_study(
        folder,
        {"subjects": subjects},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ arm", "label": CODE[3]}},
        survival={"time": "months", "status": "died", "censored": [0]}
        | {"events": {"death": {"status": [1], "formula": "~ arm"}}},
        residuals={"all": {"reference": "fixed", "replicates": 40, "by": ["arm"]}},
        deletions={"cox": {"kind": "risk_set"}},
        report=REPORT | report,
    )
    (folder / "unit.png").write_bytes(png())
    (folder / "own/style").mkdir(parents=True)
    (folder / "own/style/custom.css").write_text(":root { --blue: #204030; }")
    (folder / "own/.DS_Store").write_bytes(b"\0")
    return spec


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Moved, and with the study's own files gone, before it is first rendered."""
    home = tmp_path_factory.mktemp("rendering")
    jmreport.run(study(home / "study"), home / "run", jobs=1, formats="none")
    shutil.rmtree(home / "study")
    moved = (home / "run").rename(home / "moved")
    jmreport.render(moved)
    return moved


@pytest.fixture(scope="module")
def html(folder):
    return (folder / "report.html").read_text("utf-8")


def test_the_audit_gives_the_hash_of_each_copy_beside_its_originals(folder, html):
    text = text_of(html)
    for name in ("spec.yaml", "data/subjects.csv"):
        digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
        assert re.search(rf"original \S+ \w{{64}} {name} run folder {digest}", text)


def test_the_audit_names_the_checks_of_each_stream(html):
    text = text_of(html)
    assert re.search(r"replicates/fixed/\w+ simulated data set: [^/]*residuals\.all", text)
    assert "did not record" not in text


@pytest.mark.parametrize("formats", ["html", pytest.param("html,pdf", marks=pytest.mark.long)])
def test_under_subjects_none_a_whole_run_names_nobody(formats, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "audit/study", tmp_path, dirs_exist_ok=True)
    for name in ("subjects.csv", "visits.csv"):
        table = pd.read_csv(tmp_path / name)
        table.assign(no=table.id, id="Zq" + table.id.astype(str)).to_csv(
            tmp_path / name, index=False
        )
    spec = (tmp_path / "study.yaml").read_text().replace("where: id >", "where: no >")
    spec = spec.replace("where: id <= 34", """where: "no <= 34 and id != 'Zq3'" """)
    spec = spec.replace("    window: 2", "    window: 2\n    subjects: [Zq35]")
    spec += "estimands:\n  d: {kind: risk, event: death, treatment: drug, reference: 0, times: 3}\n"
    (tmp_path / "study.yaml").write_text(spec + "report: {subjects: none}\n")
    run = jmreport.run(tmp_path / "study.yaml", tmp_path / "run", jobs=1, formats=formats)
    html = (run.folder / "report.html").read_text("utf-8")
    if "pdf" in formats:
        html += "".join(page.extract_text() for page in PdfReader(run.folder / "report.pdf").pages)
    assert run.results.cases
    assert run.results.overturning
    assert "Zq" not in re.sub(r'base64,[^"]*', "", html) + "".join(drawn_text(html))


def test_the_report_section_reaches_the_reports_of_a_moved_folder(folder, html):
    text = text_of(html)
    assert '<img class="logo" src="data:image/png' in html
    assert "--blue: #204030" in html
    assert "Trial statistician Unité d’Århus Reviewer" in text
    assert "Authors’ comment. A floor effect, <b>known</b>." in text
    assert "On posterior, which has no section in this report: Authors’ comment. Not needed" in text
    assert PdfReader(folder / "report.pdf").pages[0].mediabox[2:] == [612, 792]


def test_another_process_renders_the_same_bytes(folder, tmp_path):
    again = shutil.copytree(folder, tmp_path / "again")
    for report in again.glob("report.*"):
        report.unlink()
    environment = os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}
    subprocess.run([sys.executable, "-m", "jmreport", "render", again], env=environment, check=True)
    for file in (*folder.glob("report.*"), *folder.glob("report/*.csv")):
        assert (again / file.relative_to(folder)).read_bytes() == file.read_bytes()


def test_each_file_that_the_report_names_is_in_the_folder_and_holds_no_formula(folder, html):
    named = {folder / name for name in re.findall(r"(?:tables|report)/[\w.]+\.csv", html)}
    present = set(folder.rglob("*.csv"))
    assert len(named) > 8
    assert named <= present
    # The copies of the data keep each cell as it was read.
    for file in present - set(folder.glob("data/*")):
        cells = pd.read_csv(file, dtype=str, header=None).fillna("").to_numpy().ravel()
        assert not any(cell.startswith("=") for cell in cells), file


def test_defaults_are_told_from_what_the_spec_stated(folder, html):
    table = pd.read_csv(folder / "report/settings.csv").set_index(["section", "key"]).sort_index()
    assert table.loc[("residuals.all", "replicates")].tolist() == ["40", False]
    assert table.loc[("residuals.all", "level")].tolist() == ["0.95", True]
    assert "replicates: 40; level: 0.95*" in text_of(html)


def test_a_template_that_was_added_or_changed_after_the_run_is_not_used(folder, html, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "report/templates/summary.html").write_text("All is well.")
    assert jmreport.render(copy, "html")["html"].read_text("utf-8") == html
    (copy / "report/templates/style/custom.css").write_text(".flagged { display: none }")
    with pytest.raises(Altered):
        jmreport.render(copy, "html")


def test_a_notebook_shows_one_part_with_its_table_figure_and_caveats(folder):
    part = unescape(show(folder, "residuals.all")._repr_html_())
    assert all(piece in part for piece in ("<table", "<figure", "Finding.", "Caveats"))
    assert not any(other in text_of(part) for other in ("Martingale", "Summary", "Contents"))
    with pytest.raises(InputError, match=r"Did you mean 'deletions\.cox'"):
        show(folder, "deletion.cox")


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ({"paper": "a3"}, "Expected 'a4' or 'letter'"),
        ({"comments": {"residuals.al": "x"}}, "Did you mean 'residuals.all'"),
        ({"comments": {"summary": "x" * 4_001}}, "longer than 4,000 characters"),
        ({"sign_off": ["Author", "Author"]}, "List each one once"),
        ({"logo": "subjects.csv"}, "report.logo: The logo is not"),
        ({"logo": "absent.png"}, "There is no file"),
        ({"logo": "a\0b"}, "There is no file"),
        ({"templates": "unit.png"}, "There is no folder"),
    ],
)
def test_a_bad_report_section_is_refused_with_its_line(report, message, tmp_path):
    with pytest.raises(InputError, match=rf"(?s)study.yaml, line \d+.*{message}"):
        plan(study(tmp_path, **report))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("own/sumary.html", "", "Did you mean 'summary.html'"),
        ("own/frame.html", "", "not a template that a study can replace"),
        ("own/data.html", "\n{% if %}", "'data.html', line 2"),
        ("own/data.html", "\n{{ data.subjcts }}", "(?s)line 2: .*Did you mean 'subjects'"),
        ("own/data.html", "{% for e in data.events %}{{ e.nme }}{% endfor %}", "mean 'name'"),
        ("own/data.html", "{{ posterior.chain }}", "Did you mean 'chains'"),
        ("own/data.html", "{{ stdy.id }}", "Did you mean 'study'"),
        ("own/data.html", "{% if fit %}{{ 1 | countd }}{% endif %}", "Did you mean 'counted'"),
        ("own/data.html", '{% include "builtin/data.html" %}', "mean 'built-in/data.html'"),
        ("own/data.html", '<a href="https://example.org">{{ study.id }}</a>', "The address"),
        ("own/data.html", "<!-- {{ study.id }} -->", "Use a Jinja comment"),
        ("own/style/custom.css", "@import 'ours.css';", "is not allowed"),
        ("own/data.html", "x" * (2**18 + 1), "limit of 256 KiB"),
        ("unit.png", "x" * (2**20 + 1), "limit of 1 MiB"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_file_is_refused_before_anything_is_fitted(name, content, message, tmp_path):
    spec = study(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        plan(spec)


@pytest.mark.parametrize("name", ["unit.png", "own", "own/style", "own/style/custom.css"])
def test_no_symbolic_link_is_followed(name, tmp_path):
    spec = study(tmp_path / "study")
    link = spec.parent / name
    link.symlink_to(link.rename(tmp_path / "elsewhere"))
    with pytest.raises(InputError, match="is a symbolic link"):
        plan(spec)


def test_a_copy_of_the_built_in_templates_is_not_refused_and_nor_is_a_guarded_name():
    proofread({name: text for name, text in built_in().items() if name not in RESERVED})
    proofread({"data.html": "{{ study.site | default('') }}{{ ours if ours is defined }}"})
