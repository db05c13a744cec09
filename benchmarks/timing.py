"""What the benchmarks share."""

from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

STUDIES = Path(__file__).parents[1] / "studies"


def seconds(
    work: Callable[[], object], repeats: int = 1, clock: Callable[[], float] = perf_counter
) -> float:
    """The median time of `work()`, by default on the wall clock."""
    times = []
    for _ in range(repeats):
        started = clock()
        work()
        times.append(clock() - started)
    return median(times)
