"""The oldest libraries that a user may have are the ones that the tests run with."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_each_lower_bound_is_the_tested_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    bounds = project["dependencies"] + project["optional-dependencies"]["cluster"]
    tested = (ROOT / "constraints.txt").read_text().lower().split()
    assert [bound for bound in bounds if bound.replace(">=", "==") not in tested] == []
