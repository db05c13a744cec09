"""python -m benchmarks.features [STUDY ...]: each feature's seconds and each command's memory.

A study is a spec's path, or the name of a simulated shape. All runs use one core.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.simulated import Shape, write_study
from benchmarks.timing import STUDIES

SHAPES = {
    "1000": Shape(1000),
    "10000": Shape(10_000),
    "100000": Shape(100_000),
    "200_visits": Shape(300, visits=280),
    "uneven": Shape(1000, uneven=True),
    "12_endpoints": Shape(300, endpoints=12),
    "50_covariates": Shape(1000, covariates=50),
}
SHIPPED = [str(STUDIES / name) for name in ("epilepsy/study.yaml", "pbc/bilirubin.yaml")]


def sections(replicates):
    few = {"replicates": replicates}
    return {
        "automatic_checks": few,
        "residuals": {"population": few, "conditional": few | {"target": "conditional"}},
        "sequential": {"past": few},
        "discrepancies": {"top": few | {"statistic": "quantile(y0, 0.95)"}},
        "deletions": {k: {"kind": k, "refit": 2} for k in ("conditional", "full")},
        "predictions": {"risk": {"landmarks": 5, "window": 3, "parameters": "estimates"}},
    }


def measured(label, *arguments):
    started = perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([sys.executable, *map(str, arguments)], **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    line = f"  {label:28} {perf_counter() - started:8.2f} s {usage.ru_maxrss / 1024:7.0f} MB"
    print(line + "  FAILED" * bool(status), flush=True)


def time_study(spec, folder, commands):
    run, command = folder / "run", ("-m", "jmreport")
    if "check" in commands:
        measured("jmreport check", *command, "check", spec)
    measured("jmreport run", *command, "run", spec, "--out", run, "--jobs", 1)
    for stage, seconds in json.loads((run / "manifest.json").read_text())["timings"].items():
        print(f"    {stage:26} {seconds:8.2f} s")
    if "python" in commands:
        call = "import jmreport, sys; jmreport.run(*sys.argv[1:], jobs=1)"
        measured("jmreport.run()", "-c", call, spec, folder / "python")
    for name in ("render", "verify"):
        if name in commands:
            measured(f"jmreport {name}", *command, name, run)
    if "calibrate" in commands:
        few = ("--studies", 100, "--departure", "none", "--jobs", 1, "--out", folder / "rates")
        measured("jmreport calibrate", *command, "calibrate", spec, *few)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features")
    parser.add_argument("studies", nargs="*", default=[*SHIPPED, *SHAPES], metavar="STUDY")
    parser.add_argument("--replicates", type=int, default=10, help="of a simulated study's checks")
    parser.add_argument(
        "--also", default="check,python,render,verify", help="beside `run`; may hold `calibrate`"
    )
    options = parser.parse_args()
    for study in options.studies:
        print(study, flush=True)
        with TemporaryDirectory() as name:
            folder, spec = Path(name), study
            if study in SHAPES:
                spec = write_study(folder, SHAPES[study], **sections(options.replicates))
            time_study(spec, folder, options.also.split(","))


if __name__ == "__main__":
    main()
