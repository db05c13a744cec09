"""The long studies and benchmarks have their own commands, but must at least load."""

from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPTS = [
    f"{path.parent.name}.{path.stem}"
    for folder in ("benchmarks", "validation")
    for path in sorted((ROOT / folder).glob("*.py"))
    if "def main(" in path.read_text()
]


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_loads(name):
    assert callable(import_module(name).main)
