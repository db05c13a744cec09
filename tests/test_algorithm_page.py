"""The numbered equations and the code point at each other."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE, PAGE = ROOT / "jmreport", (ROOT / "docs/algorithm.md").read_text()
EQUATIONS = re.findall(r"^    \((\d+)\) .* (\S+)$", PAGE, re.MULTILINE)
CITATION = re.compile(r"((?:\(\d+\)(?:,|\s+and)?\s+)+)in\s+docs/algorithm\.md")


def test_equations_are_numbered_in_order_and_each_names_its_source():
    assert [int(number) for number, _ in EQUATIONS] == list(range(1, len(EQUATIONS) + 1))
    assert [file for _, file in EQUATIONS if not (SOURCE / file).is_file()] == []


def test_every_cited_equation_exists():
    citations = [c for file in SOURCE.rglob("*.py") for c in CITATION.findall(file.read_text())]
    cited = set(re.findall(r"\d+", " ".join(citations)))
    assert cited
    assert cited <= dict(EQUATIONS).keys()


@pytest.mark.parametrize(("number", "file"), EQUATIONS)
def test_the_source_of_an_equation_cites_it(number, file):
    assert f"({number})" in " ".join(CITATION.findall((SOURCE / file).read_text()))


@pytest.mark.parametrize("page", ["algorithm.md", "architecture.md"])
def test_every_named_path_exists(page):
    paths = re.findall(r"`(\w+/[\w./]*)`", (ROOT / "docs" / page).read_text())
    assert paths
    assert [p for p in paths if not ((SOURCE / p).exists() or (ROOT / p).exists())] == []
