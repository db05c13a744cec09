"""Runs pure tasks on local cores or a cluster, and says how far they are."""

import ctypes
import os
import pickle
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from threading import Thread
from typing import Any, Protocol

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

Progress = Callable[[str, int, int], None]
"""Takes a stage's label, how many of its items are done, and how many there are."""

Mapper = Callable[[Callable[[Sequence[Any]], list[Any]], Sequence[Any]], list[Any]]
"""`Workers.map`, with its label given."""

BATCHES_A_WORKER = 12
PARENT_SECONDS = 0.25
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3


def silent(label: str, done: int, total: int) -> None:
    """The progress display of a run that shows none."""


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes milliseconds. SciPy brings a second BLAS, which must be loaded by then."""
    import_module("scipy.linalg")
    return ThreadpoolController()


@cache
def _keep_freed_memory() -> None:
    """Otherwise glibc maps each pass's temporaries afresh, and page faults take a fifth of the
    time, or half of it under Dask's settings."""
    if platform.libc_ver()[0] == "glibc":
        for option in (M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**25 if option == M_MMAP_THRESHOLD else 2**26)


@contextmanager
def one_core() -> Iterator[None]:
    """More threads would fight the other workers, and would change the order of sums."""
    _keep_freed_memory()
    with _thread_pools().limit(limits=1):
        yield


class Pool(Protocol):
    def __call__[Outcome](
        self, work: Callable[[Any, Any], Outcome], shared: object, batches: Sequence[object]
    ) -> Iterable[Outcome]:
        """`work(shared, batch)` for each batch, in order."""


@dataclass(frozen=True)
class Workers:
    jobs: int = 1
    progress: Progress = silent
    cluster: Pool | None = None

    def map[Item, Outcome](
        self, label: str, task: Callable[[Sequence[Item]], list[Outcome]], items: Sequence[Item]
    ) -> list[Outcome]:
        """`task` takes a batch of items and gives one outcome each, whatever else is in it."""
        return [outcome for batch in self.in_batches(label, task, items) for outcome in batch]

    def started[Item, Outcome](
        self, label: str, task: Callable[[Sequence[Item]], list[Outcome]], items: Sequence[Item]
    ) -> Callable[[], list[Outcome]]:
        """As `map`, for a few long tasks. Local workers begin at once, while the caller goes on,
        and the function that is returned waits for them."""
        if self.cluster or self.jobs == 1:
            return partial(self.map, label, task, items)
        # Pickled here, since the caller's work would change their caches under joblib's thread.
        coming = self._on_cores(_unpickled_alone, task, [pickle.dumps([each]) for each in items])

        def wait() -> list[Outcome]:
            outcomes: list[Outcome] = []
            self.progress(label, 0, len(items))
            for batch in coming:
                outcomes += batch
                self.progress(label, len(outcomes), len(items))
            return outcomes

        return wait

    def in_batches[Item, Outcome](
        self,
        label: str,
        task: Callable[[Sequence[Item]], list[Outcome]],
        items: Sequence[Item],
        done: int = 0,
    ) -> Iterator[list[Outcome]]:
        """The outcomes of all but the first `done` items, in order, as they come."""
        largest, batches, cut = -(-len(items) // (BATCHES_A_WORKER * self.jobs)), [], done
        while cut < len(items):
            # The last batches shrink, so that no worker waits long for another.
            size = min(largest, -(-(len(items) - cut) // (2 * self.jobs)))
            batches.append(items[cut : (cut := cut + size)])
        self.progress(label, done, len(items))
        for outcomes in (self.cluster or self._on_cores)(_alone, task, batches):
            yield outcomes
            self.progress(label, done := done + len(outcomes), len(items))

    def _on_cores[Outcome](
        self, work: Callable[[Any, Any], Outcome], shared: object, batches: Sequence[object]
    ) -> Iterator[Outcome]:
        calls = (delayed(work)(shared, batch) for batch in batches)
        tied = {"initializer": _end_with_parent, "initargs": (os.getpid(),)}
        outcomes: Iterable[Outcome] = Parallel(
            self.jobs, return_as="generator", batch_size=1, **tied
        )(calls)
        return iter(outcomes)


def _end_with_parent(parent: int) -> None:
    """A parent that is killed cannot stop its workers. They can tell by being adopted."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_SECONDS)
        os._exit(1)

    # Windows adopts no orphan, and there a launcher may stand between parent and worker.
    if os.name == "posix":
        Thread(target=watch, daemon=True).start()


def _unpickled_alone[Outcome](
    task: Callable[[Sequence[Any]], list[Outcome]], batch: bytes
) -> list[Outcome]:
    return _alone(task, pickle.loads(batch))


def _alone[Item, Outcome](
    task: Callable[[Sequence[Item]], list[Outcome]], batch: Sequence[Item]
) -> list[Outcome]:
    with one_core():
        return task(batch)
