"""Runs pure tasks on local cores or a cluster, and says how far they are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Protocol, TypeVar

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Progress = Callable[[str, int, int], None]
"""Takes a stage's label, how many of its items are done, and how many there are."""

Mapper = Callable[[Callable[[Sequence[Any]], list[Any]], Sequence[Any]], list[Any]]
"""`Workers.map`, with its label given."""

BATCHES_A_WORKER = 12


def silent(label: str, done: int, total: int) -> None:
    """The progress display of a run that shows none."""


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes milliseconds. SciPy brings a second BLAS, which must be loaded by then."""
    import_module("scipy.linalg")
    return ThreadpoolController()


@contextmanager
def one_core() -> Iterator[None]:
    """More threads would fight the other workers, and would change the order of sums."""
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise every
    # pass maps its temporaries afresh, and a fifth of the time goes on page faults.
    np.empty(30 * 2**20, np.uint8)
    with _thread_pools().limit(limits=1):
        yield


class Pool(Protocol):
    def __call__(
        self, work: Callable[[Any, Any], Outcome], shared: object, batches: Sequence[object]
    ) -> Iterable[Outcome]:
        """`work(shared, batch)` for each batch, in order."""


@dataclass(frozen=True)
class Workers:
    jobs: int = 1
    progress: Progress = silent
    cluster: Pool | None = None

    def map(
        self, label: str, task: Callable[[Sequence[Item]], list[Outcome]], items: Sequence[Item]
    ) -> list[Outcome]:
        """`task` takes a batch of items and gives one outcome each, whatever else is in it."""
        largest, batches, done = -(-len(items) // (BATCHES_A_WORKER * self.jobs)), [], 0
        while done < len(items):
            # The last batches shrink, so that no worker waits long for another.
            size = min(largest, -(-(len(items) - done) // (2 * self.jobs)))
            batches.append(items[done : (done := done + size)])
        outcomes: list[Outcome] = []
        self.progress(label, 0, len(items))
        for batch in (self.cluster or self._on_cores)(_alone, task, batches):
            outcomes += batch
            self.progress(label, len(outcomes), len(items))
        return outcomes

    def _on_cores(
        self, work: Callable[[Any, Any], Outcome], shared: object, batches: Sequence[object]
    ) -> Iterator[Outcome]:
        calls = (delayed(work)(shared, batch) for batch in batches)
        yield from Parallel(self.jobs, return_as="generator", batch_size=1)(calls)


def _alone(task: Callable[[Sequence[Item]], list[Outcome]], batch: Sequence[Item]) -> list[Outcome]:
    with one_core():
        return task(batch)
