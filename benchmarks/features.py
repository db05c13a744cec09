"""python -m benchmarks.features [STUDY ...]: every feature's seconds, and peak memory.

A study is a spec's path, or the name of a simulated one or of a hard model on PBC. Each command
runs from the command line and from Python, in a process of its own.
"""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.hard_models import MODELS
from benchmarks.processes import usage_of
from benchmarks.simulated import Shape, write_study
from benchmarks.timing import STUDIES, stage_seconds

SIMULATED = {
    "1000": Shape(1000),
    "10000": Shape(10_000),
    "100000": Shape(100_000),
    "20_visits": Shape(1000, visits=32),
    "200_visits": Shape(1000, visits=320),
    "40_replicates": Shape(1000, replicates=40),
    "400_replicates": Shape(1000, replicates=400),
    "uneven": Shape(1000, uneven=True),
    "changing_dose": Shape(1000, uneven=True, changing=True),
    "12_endpoints": Shape(1000, endpoints=12),
    "50_covariates": Shape(1000, covariates=50),
}
TENFOLD = [
    ("1000", "10000"),
    ("10000", "100000"),
    ("20_visits", "200_visits"),
    ("40_replicates", "400_replicates"),
]
SHIPPED = [*map(str, sorted(STUDIES.glob("*/study.yaml"))), str(STUDIES / "pbc/bilirubin.yaml")]
WIDE = ["three_signs", "t_errors", "value_and_slope", "sites"]
# A calibration costs as much as 100 replicates.
MOST_TO_CALIBRATE = 1000
CALL = """
import jmreport, jmreport.engine, sys, time
spec, folder, jobs, started = sys.argv[1], sys.argv[2], int(sys.argv[3]), time.perf_counter()
jmreport.{}
print(time.perf_counter() - started)
"""


def sections(endpoints: list[str], replicates: int) -> dict[str, Any]:
    few = {"replicates": replicates}
    kinds = ["conditional", "full", "risk_set"]
    risk = {"kind": "risk", "event": "death", "treatment": "drug", "reference": 0, "times": [5]}
    pairs = {"associations": {"pair": few | {"endpoints": endpoints[:2]}}}
    return (pairs if endpoints[1:] else {}) | {
        "estimands": {"deaths": risk},
        "tipping_points": {"censored": {"estimand": "deaths", "level": 1}},
        "alternatives": {"unlinked": {"survival": {"events": {"death": {"association": None}}}}},
        "automatic_checks": few,
        "residuals": {"population": few, "conditional": few | {"target": "conditional"}},
        "sequential": {"past": few},
        "discrepancies": {"top": few | {"statistic": f"quantile({endpoints[0]}, 0.95)"}},
        "deletions": {kind: {"kind": kind, "refit": 1} for kind in kinds},
        "posterior": {"chains": 1, "draws": 50},
        "predictions": {"risk": {"landmarks": 5, "window": 3, "parameters": "estimates"}},
    }


def time_study(spec: Path | str, folder: Path, jobs: int, calibrates: bool) -> dict[str, float]:
    """Prints each figure both ways, and gives those from Python."""
    shell, python, figures = folder / "shell", folder / "python", {}
    commands = {
        "check": ([spec, "--jobs", jobs], "engine.plan(spec)"),
        "run": ([spec, "--out", shell, "--jobs", jobs], "run(spec, folder, jobs)"),
        "render": ([shell], "render(folder)"),
        "verify": ([shell], "verify(folder)"),
    }
    if calibrates:
        options = ["--studies", 100, "--departure", "none", "--out", folder / "rates"]
        call = "calibrate(spec, folder + '-rates', jobs, 100, ['none'])"
        commands["calibrate"] = [spec, *options, "--jobs", jobs], call
    print(f"  {'':42}{'command line':>19}{'Python, once loaded':>22}")
    for name, (arguments, call) in commands.items():
        command = usage_of("-m", "jmreport", name, *arguments)
        inside = usage_of("-c", CALL.format(call), spec, python, jobs)
        label = "check; from Python, reading alone" if name == "check" else name
        figures[label] = float(inside.output.split()[-1])
        print(
            f"  {label:42}{command.seconds:8.2f} s {command.megabytes:5.0f} MB"
            f"{figures[label]:11.2f} s {inside.megabytes:5.0f} MB",
            flush=True,
        )
        if name == "run":
            stages = stage_seconds(shell), stage_seconds(python)
            for stage, seconds in stages[1].items():
                print(f"    {stage:40}{stages[0][stage]:8.2f} s{seconds:20.2f} s")
            figures |= stages[1] | {"peak memory": inside.megabytes}
    return figures


def time_run(spec: Path | str, folder: Path, jobs: int) -> dict[str, float]:
    """Only `run`, from the command line."""
    used = usage_of("-m", "jmreport", "run", spec, "--out", folder / "shell", "--jobs", jobs)
    figures = (
        {"run": used.seconds} | stage_seconds(folder / "shell") | {"peak memory": used.megabytes}
    )
    print("\n".join(f"  {name:42}{value:8.2f}" for name, value in figures.items()), flush=True)
    return figures


def time_help() -> None:
    ours, bare = (
        median(usage_of(*arguments).seconds for _ in range(11))
        for arguments in (("-m", "jmreport", "--help"), ("-c", "import numpy"))
    )
    print(f"jmreport --help {ours:.3f} s, import numpy {bare:.3f} s: {ours / bare:.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features")
    parser.add_argument(
        "studies", nargs="*", default=[*SHIPPED, *SIMULATED, *WIDE], metavar="STUDY"
    )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--run-only", action="store_true", help="from the command line")
    options, figures = parser.parse_args(), {}
    time_help()
    for study in options.studies:
        print(study, flush=True)
        with TemporaryDirectory() as name:
            folder, spec, calibrates = Path(name), study, True
            if shape := SIMULATED.get(study):
                names = [f"y{k}" for k in range(shape.endpoints)]
                spec = write_study(folder, shape, **sections(names, shape.replicates))
                calibrates = shape.subjects <= MOST_TO_CALIBRATE and shape.replicates >= 40
            elif study in MODELS:
                draft, calibrates = MODELS[study](), False
                spec = draft.write(
                    folder, **sections(list(draft.spec["endpoints"]), Shape.replicates)
                )
            if options.run_only:
                figures[study] = time_run(spec, folder, options.jobs)
            else:
                figures[study] = time_study(spec, folder, options.jobs, calibrates)
    for small, large in TENFOLD:
        if small in figures and large in figures:
            print(f"{large} over {small}")
            for feature, value in figures[large].items():
                if feature in figures[small]:
                    print(f"  {feature:42}{value / figures[small][feature]:8.1f}")


if __name__ == "__main__":
    main()
