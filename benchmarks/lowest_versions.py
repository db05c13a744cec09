"""python -m benchmarks.lowest_versions [PYTEST ARGUMENTS]: the tests, on the oldest libraries.

A fresh environment gets the lowest version of each dependency that pyproject.toml allows, and the
newest of whatever those need. Run it with the oldest Python that the project supports. Without
arguments it runs tests that reach every dependency; `tests` runs them all.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.installs import ENVIRONMENT, call

CHECKOUT = Path(__file__).resolve().parents[1]
TEST_TOOLS = ("hypothesis", "jsonschema", "psutil", "pypdf", "pytest", "pytest-xdist")
TESTS = (
    "tests/cli",
    "tests/data/readers",
    "tests/engine/test_cluster.py",
    "tests/inference/posterior/test_sampler.py::test_a_weibull_with_three_events",
    "tests/report/test_pdf.py::test_it_declares_pdf_a_2_and_has_none_of_what_that_forbids",
    "tests/results",
    "tests/spec/test_loading.py",
)


def main() -> None:
    with TemporaryDirectory() as folder:
        call(CHECKOUT, sys.executable, "-m", "venv", folder)
        python = Path(folder, "bin/python")
        call(CHECKOUT, python, "-m", "pip", "install", "uv")
        install = (python, "-m", "uv", "pip", "install", "--python", python)
        call(CHECKOUT, *install, "--resolution", "lowest-direct", "--editable", ".[cluster]")
        call(CHECKOUT, *install, *TEST_TOOLS)
        # Old libraries call what their own newest dependencies have since deprecated.
        tests = [python, "-m", "pytest", "--disable-warnings", *(sys.argv[1:] or TESTS)]
        done = subprocess.run(tests, cwd=CHECKOUT, env=ENVIRONMENT | {"OMP_NUM_THREADS": "1"})
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
