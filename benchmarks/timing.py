"""What the benchmarks share."""

from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

STUDIES = Path(__file__).parents[1] / "studies"


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time of `work()`."""
    times = []
    for _ in range(repeats):
        started = perf_counter()
        work()
        times.append(perf_counter() - started)
    return median(times)
