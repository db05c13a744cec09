"""A Dask cluster as a pool of workers."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from jmreport.engine.provenance.software import changes_since, software
from jmreport.errors import InputError, Problem, listed
from jmreport.parallel import Progress, Workers
from jmreport.results.provenance import Software

WAIT_SECONDS = 30
SENT_ONCE_FROM = 256
# A cluster may mix machines.
FREE_TO_DIFFER = ("platform", "processor")


@contextmanager
def cluster_workers(address: str, progress: Progress) -> Iterator[Workers]:
    with _connected(address) as client:
        for worker, theirs in client.run(software).items():
            if changes := changes_since(theirs, *FREE_TO_DIFFER):
                cause = f"The worker {worker} has other software: {listed(changes)}."
                raise _refusal(cause, "Install the same versions everywhere.")
        yield Workers(sum(client.nthreads().values()), progress, Cluster(client))


def _connected(address: str) -> Any:
    try:
        client = import_module("distributed").Client(
            address, set_as_default=False, timeout=WAIT_SECONDS
        )
    except ImportError:
        raise _refusal("Dask is not installed.", "Install jmreport's `cluster` extra.") from None
    except OSError, ValueError:
        remedy = "Give the address that `dask scheduler` prints."
        raise _refusal(f"No Dask scheduler answers at {address}.", remedy) from None
    try:
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except TimeoutError:
        client.close()
        raise _refusal("The cluster has no worker.", f"Start one: dask worker {address}") from None
    return client


@dataclass
class Cluster:
    """Each large array and list of labels travels once a run, in a parcel that workers keep.

    The scheduler keeps the bytes too, so they outlive any worker.
    """

    client: Any
    parcels: list[Any] = field(default_factory=list)
    places: dict[int, tuple[int, int, object]] = field(default_factory=dict)
    """By an object's id: its parcel, its place there, and itself, so that the id stays its own."""

    def __call__[Outcome](
        self, work: Callable[[Any, Any], Outcome], shared: object, batches: Sequence[object]
    ) -> Iterator[Outcome]:
        dask = import_module("distributed")
        try:
            held = self.client.submit(_unpacked, self.packed(shared), self.parcels, pure=False)
            futures = [
                self.client.submit(_on_worker, software(), work, held, batch, pure=False)
                for batch in batches
            ]
            while futures:
                yield self._awaited(futures.pop(0))
        except Exception as error:
            # An OSError stops the run so that it can be resumed; any other would fail a check.
            if self.client.status != "running":
                raise ConnectionError("The cluster's scheduler has gone.") from None
            if isinstance(error, dask.KilledWorker | CancelledError):
                raise ConnectionError(f"The cluster lost a task: {error}") from None
            raise

    def _awaited(self, future: Any) -> Any:
        """Dask itself would wait for ever for a worker to join."""
        patience = WAIT_SECONDS
        while True:
            try:
                return future.result(timeout=patience)
            except TimeoutError:
                if future.status == "error":
                    raise
                if future.done():  # the outcome is slow to arrive
                    patience *= 2
            try:
                self.client.wait_for_workers(1, timeout=WAIT_SECONDS)
            except TimeoutError:
                cause = f"The cluster has had no worker for {WAIT_SECONDS} seconds."
                raise ConnectionError(cause) from None

    def packed(self, shared: object) -> bytes:
        """Sends what is large and new, and gives the rest."""
        new: list[object] = []

        def place_of(each: object) -> tuple[int, int] | None:
            if not _is_large(each):
                return None
            if id(each) not in self.places:
                self.places[id(each)] = len(self.parcels), len(new), each
                new.append(each)
            return self.places[id(each)][:2]

        class Packer(import_module("cloudpickle").Pickler):  # type: ignore[misc]
            persistent_id = staticmethod(place_of)

        Packer(content := BytesIO()).dump(shared)
        if new:
            parcel = pickle.dumps(new, pickle.HIGHEST_PROTOCOL)
            self.parcels.append(self.client.submit(pickle.loads, parcel, pure=False))
        return content.getvalue()


def _is_large(each: object) -> bool:
    if isinstance(each, np.ndarray):
        return each.size >= SENT_ONCE_FROM
    return type(each) is tuple and len(each) >= SENT_ONCE_FROM and isinstance(each[0], str)


def _unpacked(payload: bytes, parcels: list[list[object]]) -> object:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: tuple[int, int]) -> object:
            return parcels[place[0]][place[1]]

    return Unpacker(BytesIO(payload)).load()


def _on_worker[Outcome](
    expected: Software, work: Callable[[Any, Any], Outcome], shared: object, batch: object
) -> Outcome:
    """A worker may have joined since the start."""
    if changes := changes_since(expected, *FREE_TO_DIFFER):
        raise ConnectionError(f"A worker has other software: {listed(changes)}.")
    # For good, since a worker's threads would otherwise lift the limit under each other.
    threadpool_limits(1)
    return work(shared, batch)


def _refusal(cause: str, remedy: str) -> InputError:
    return InputError([Problem("scheduler", cause, remedy)])
