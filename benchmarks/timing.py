"""What the benchmarks share."""

import json
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import process_time

STUDIES = Path(__file__).parents[1] / "studies"


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median processor time of `work()`, as the peers' scripts take theirs."""
    times = []
    for _ in range(repeats):
        started = process_time()
        work()
        times.append(process_time() - started)
    return median(times)


def stage_seconds(run: Path) -> dict[str, float]:
    """As a run folder records them."""
    return json.loads((run / "manifest.json").read_text())["timings"]
