"""Each page's examples run in order in a temporary folder, and each link lands."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
import yaml
from PIL import Image
from typer.testing import CliRunner

from jmreport.cli import app
from tests.studies import STUDIES, variant

ROOT = STUDIES.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", STUDIES / "README.md", ROOT / "tests/reference/README.md"]
FENCE = re.compile(r"^ *(```+|~~~+)([^\n]*)\n(.*?)^ *\1$", re.MULTILINE | re.DOTALL)
SIMULATED_CHECKS = ("residuals", "associations", "sequential", "discrepancies")
# Enough for the replicate that the page on auditing replays.
REPLICATES = 17
RANDOMIZATIONS, DRAWS, CALIBRATION_STUDIES = 2, 10, 5
NO_JM = 3


def blocks(page):
    return [(language.strip(), text) for _, language, text in FENCE.findall(page.read_text())]


def jmreport(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, f"jmreport {arguments}\n{done.output}"
    return done.stdout


def shrink(path):
    spec = yaml.safe_load(path.read_text())
    spec["seeds"]["randomizations"] = RANDOMIZATIONS
    checks = [check for section in SIMULATED_CHECKS for check in spec.get(section, {}).values()]
    for check in [*checks, spec.setdefault("automatic_checks", {})]:
        check["replicates"] = REPLICATES
    if "draws" in spec.get("posterior", {}):
        spec["posterior"]["draws"] = DRAWS
    path.write_text(yaml.safe_dump(spec, sort_keys=False))


def run_shell(text):
    for line in text.replace("\\\n", " ").splitlines():
        run_command(shlex.split(line, comments=True))


def run_command(words):
    match words:
        case []:
            pass
        case ["jmreport", *arguments, ">", file]:
            Path(file).write_text(jmreport(*arguments))
        case ["jmreport", "calibrate", *arguments]:
            jmreport("calibrate", *arguments, "--studies", CALIBRATION_STUDIES)
        case ["jmreport", *arguments]:
            jmreport(*arguments)
        case [setting, "jmreport", *arguments] if "=" in setting:
            # Libraries read their settings as they load, so this needs a process of its own.
            environment = os.environ | dict([setting.split("=")], PYTHONPATH=str(ROOT))
            command = [sys.executable, "-m", "jmreport", *arguments, "--jobs", "1"]
            subprocess.run(command, env=environment, check=True)
        case ["mkdir", folder]:
            Path(folder).mkdir()
        case ["cp", source, target]:
            shutil.copy(source, target)
        # The rest install software or take minutes, so only what they name is looked for.
        case ["make", target]:
            subprocess.run(["make", "-n", target], cwd=ROOT, check=True)
        case ["pip", "install", "."]:
            assert (ROOT / "pyproject.toml").is_file()
        case ["python", "-m", module, *_] if module.split(".")[0] in ("validation", "benchmarks"):
            is_package = (ROOT / module.replace(".", "/")).is_dir()
            assert find_spec(f"{module}.__main__" if is_package else module), module
        case _:
            pytest.fail(f"This test cannot run `{shlex.join(words)}`.")


def run_python(text):
    exec(text, {})


def run_yaml(text):
    """The block stays as typed, followed by the sections of its base that it does not give."""
    named, given = re.match(r"# (\S+\.yaml)\n", text), yaml.safe_load(text)
    path = Path(named[1] if named else "example.yaml")
    base = yaml.safe_load(path.read_text() if named else blocks(ROOT / "docs/spec.md")[0][1])
    if not named and "endpoints" in given:
        base = {key: base[key] for key in ("jmreport", "study", "seeds", "data")}
    rest = {key: value for key, value in base.items() if key not in given}
    write_named_files(text)
    path.write_text(text + (yaml.safe_dump(rest, sort_keys=False) if rest else ""))
    jmreport("check", path)
    shrink(path)


def write_named_files(text):
    """What the examples of specs take for granted, made from the PBC data."""
    subjects, visits = (pd.read_csv(STUDIES / f"pbc/data/{n}.csv") for n in ("subjects", "visits"))
    diary = {"week": visits.year * 52, "days_recorded": 7, "days_with_pain": visits.index % 8}
    scanned = subjects.assign(arm=subjects.drug, last_scan=(subjects.years - 0.5).clip(0))
    scanned.to_csv("subjects.csv", index=False)
    visits.query("year > 0 and bili > 5").to_csv("admissions.csv", index=False)
    visits.assign(**diary).to_csv("visits.csv", index=False)
    subjects.query("id < 4")[["id", "drug", "age"]].to_csv("new_subjects.csv", index=False)
    visits.query("id < 4").to_csv("new_visits.csv", index=False)
    Image.new("RGB", (8, 8)).save("unit.png")
    Path("our-templates").mkdir(exist_ok=True)
    if ".xpt" in text:
        write_adam(subjects, visits)


def write_adam(subjects, visits):
    from pyreadstat import write_xport

    tables = {
        "adsl": {"USUBJID": subjects.id, "SAFFL": "Y", "TRT01P": subjects.drug},
        "adlb": {"USUBJID": visits.id, "PARAMCD": "ALT", "ANL01FL": "Y", "DTYPE": ""},
        "adtte": {"USUBJID": subjects.id, "PARAMCD": "OS", "AVAL": subjects.years * 365},
    }
    tables["adlb"] |= {"ADY": (visits.year * 365).replace(0, -7), "AVAL": visits.bili}
    tables["adlb"] |= {"ABLFL": visits.year.map({0: "Y"}).fillna("")}
    tables["adtte"] |= {"CNSR": (subjects.status != "dead").astype(int)}
    for name, columns in tables.items():
        write_xport(pd.DataFrame(columns), f"{name}.xpt")


def report_with(template, text):
    folder = Path(template).stem
    spec = variant("channing", Path(folder), report={"templates": "templates"})
    path = spec.parent / "templates" / template
    path.parent.mkdir(parents=True)
    path.write_text(text)
    jmreport("run", spec, "--out", f"{folder}/run", "--formats", "html")
    return Path(folder, "run/report.html").read_text()


def run_jinja(text):
    assert re.findall(r"}}([^{]+)$", text)[0].strip() in report_with("data.html", text)


def run_css(text):
    assert text.strip() in report_with("style/custom.css", text)


def run_r(text):
    """Without R or JM, the stored output of the same calls stands in."""
    guard = f'if (!requireNamespace("JM", quietly = TRUE)) quit(status = {NO_JM})\n'
    Path("example.R").write_text(guard + text)
    status = (
        subprocess.run(["Rscript", "example.R"]).returncode if shutil.which("Rscript") else NO_JM
    )
    assert status in (0, NO_JM)
    if status == NO_JM:
        shutil.copy(ROOT / "tests/reference/pbc-bilirubin.from_jm.csv", "estimates.csv")


RUNNERS = {
    "sh": run_shell,
    "python": run_python,
    "yaml": run_yaml,
    "jinja": run_jinja,
    "css": run_css,
    "r": run_r,
}


def run_block(language, text):
    if language not in RUNNERS:
        pytest.fail(f"This test cannot run a block of `{language}`.")
    RUNNERS[language](text)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    for folder in ("studies", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("output"))
    for spec in tmp_path.glob("studies/*/*.yaml"):
        shrink(spec)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jmreport.engine.workers.cpu_count", lambda: 1)
    monkeypatch.setattr("jmreport.audit.calibration.FEWEST_STUDIES", CALIBRATION_STUDIES)


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_every_example_runs(page):
    for language, text in blocks(page):
        run_block(language, text)


@pytest.mark.parametrize("block", [("", "jmreport schema"), ("toml", "a = 1"), ("sh", "ls")])
def test_an_example_of_an_unknown_kind_fails(block):
    with pytest.raises(pytest.fail.Exception, match="cannot run"):
        run_block(*block)


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    found = re.findall(r'(?:\]\(|src=")([^\s)"]+)', text)
    return [link for link in found if "://" not in link]


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_lands(page):
    assert "```" not in prose(page), "a fence is not closed"
    for link in links(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))
