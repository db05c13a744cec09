"""python -m benchmarks.installs PYTHON [PYTHON ...]: installs the last commit as a user would.

Each interpreter gets two fresh environments, one from a wheel and one from a git URL, with the
newest libraries that pip allows. A command that writes a warning counts as failed.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import STUDIES

# Either would let the checkout, or the tested versions, into the new environment.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PIP_CONSTRAINT")}


def call(folder: Path, *command: str | Path) -> str:
    options = {"cwd": folder, "env": ENVIRONMENT, "capture_output": True, "text": True}
    done = subprocess.run(command, **options)
    if done.returncode or "Warning:" in done.stderr:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def try_install(python: Path, source: str, url: str, folder: Path) -> None:
    call(folder, python, "-m", "venv", "venv")
    pip, jmreport = folder / "venv/bin/pip", folder / "venv/bin/jmreport"
    if source == "wheel":
        call(folder, pip, "wheel", "--no-deps", url)
    call(folder, pip, "install", "--no-compile", next(folder.glob("*.whl"), url))
    shutil.copy(STUDIES / "epilepsy/data/visits.csv", folder)
    call(folder, jmreport, "init", "visits.csv")
    call(folder, jmreport, "run", "study.yaml", "--out", "run")
    for report in ("report.html", "report.pdf"):
        if not (folder / "run" / report).is_file():
            raise RuntimeError(f"There is no {report}.")
    call(folder, jmreport, "verify", "run")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.installs")
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    checkout, failed = STUDIES.parent.resolve(), False
    url = f"git+{checkout.as_uri()}@{call(checkout, 'git', 'rev-parse', 'HEAD')}"
    for given in parser.parse_args().pythons:
        python = Path(shutil.which(given) or parser.error(f"cannot run {given}")).absolute()
        for source in ("wheel", "git URL"):
            with TemporaryDirectory() as folder:
                try:
                    try_install(python, source, url, Path(folder))
                    outcome = "both reports written and verified"
                except RuntimeError as error:
                    outcome, failed = f"FAILED: {error}", True
            print(f"{call(checkout, python, '--version')}, {source}: {outcome}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
