"""Where a run's tasks go: to local cores, or to a Dask cluster."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from jmreport.engine.software import software
from jmreport.errors import InputError, Problem, listed
from jmreport.parallel import Outcome, Progress, Workers
from jmreport.results.changes import changes_between
from jmreport.results.provenance import Software

WAIT_SECONDS = 30


@contextmanager
def workers_for(
    jobs: int | None, progress: Progress, scheduler: str | None = None
) -> Iterator[Workers]:
    if jobs is not None and jobs < 1:
        raise InputError([Problem("jobs", f"{jobs} workers can do nothing.", "Give 1 or more.")])
    if scheduler is None:
        yield Workers(min(jobs or cpu_count(), 4 * cpu_count()), progress)
        return
    with _connected(scheduler) as client:
        for address, theirs in client.run(software).items():
            if changes := _differences(software(), theirs):
                cause = f"The worker {address} has other software: {changes}."
                raise _refusal(cause, "Install the same versions everywhere.")
        threads = sum(client.nthreads().values())
        yield Workers(threads, progress, _Cluster(client, software()))


def _connected(address: str) -> Any:
    try:
        client = import_module("distributed").Client(
            address, set_as_default=False, timeout=WAIT_SECONDS
        )
    except ImportError:
        raise _refusal("Dask is not installed.", "Install jmreport's `cluster` extra.") from None
    except (OSError, ValueError):
        remedy = "Give the address that `dask scheduler` prints."
        raise _refusal(f"No Dask scheduler answers at {address}.", remedy) from None
    try:
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except TimeoutError:
        client.close()
        raise _refusal("The cluster has no worker.", f"Start one: dask worker {address}") from None
    return client


@dataclass(frozen=True)
class _Cluster:
    client: Any
    software: Software

    def __call__(
        self, work: Callable[[Any, Any], Outcome], shared: object, batches: Sequence[object]
    ) -> Iterator[Outcome]:
        # The scheduler keeps these bytes, so the data reach each worker once and outlive any.
        payload = import_module("cloudpickle").dumps(shared)
        held = self.client.submit(pickle.loads, payload, pure=False)
        futures = [
            self.client.submit(_on_worker, self.software, work, held, batch, pure=False)
            for batch in batches
        ]
        killed = import_module("distributed").KilledWorker
        try:
            while futures:
                yield futures.pop(0).result()
        except (killed, CancelledError) as error:
            # An OSError stops the run so that it can be resumed; any other would fail a check.
            raise ConnectionError(f"The cluster lost a task: {error}") from None


def _on_worker(
    expected: Software, work: Callable[[Any, Any], Outcome], shared: object, batch: object
) -> Outcome:
    """A worker may have joined since the start."""
    if changes := _differences(expected, software()):
        raise ConnectionError(f"A worker has other software: {changes}.")
    # For good, since a worker's threads would otherwise lift the limit under each other.
    threadpool_limits(1)
    return work(shared, batch)


def _differences(ours: Software, theirs: Software) -> str:
    changes = changes_between(ours.parts(), theirs.parts())
    return listed(change for change in changes if change.what not in ("platform", "processor"))


def _refusal(cause: str, remedy: str) -> InputError:
    return InputError([Problem("scheduler", cause, remedy)])
