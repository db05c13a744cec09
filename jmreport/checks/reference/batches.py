"""A stage's replicates, kept a batch at a time so that an interrupted run goes on from there."""

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from jmreport.checks.reference.simulation import Reading, Reference
from jmreport.failures import Failure
from jmreport.parallel import Workers
from jmreport.results.base import Record

Replicate = dict[str, Reading | Failure]
"""By the id of each check."""


class BatchStore:
    """This one keeps nothing. `first` is the index of a batch's first replicate."""

    def keep_batch(self, stage: str, first: int, content: bytes) -> None:
        """Takes a batch as soon as it is done."""

    def kept_batch(self, stage: str, first: int) -> bytes | None:
        return None


def replicates_of(
    reference: Reference, workers: Workers, store: BatchStore, stage: str
) -> list[Replicate]:
    """Each replicate depends on its index alone, so it does not matter which run made it."""
    found: list[Replicate] = []
    while (content := store.kept_batch(stage, len(found) + 1)) is not None:
        found += map(_unpacked, _BATCH.validate_json(content))
    indices = range(1, max(check.plan.replicates for check in reference.checks) + 1)
    label = f"Replicates ({reference.name}, {reference.scheme})"
    for batch in workers.in_batches(label, reference, indices, len(found)):
        store.keep_batch(stage, len(found) + 1, _BATCH.dump_json(list(map(_packed, batch))))
        found += batch
    return found


class _Packed(Record):
    """A reading with every bit of its numbers. A pickle could run code when it is read."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    arrays: dict[str, bytes]
    failure: str | None
    seconds: float


_BATCH = TypeAdapter(list[dict[str, _Packed | Failure]])


def _packed(replicate: Replicate) -> dict[str, _Packed | Failure]:
    def one(reading: Reading) -> _Packed:
        given = vars(reading).items()
        arrays = {name: a.astype(float).tobytes() for name, a in given if isinstance(a, np.ndarray)}
        return _Packed(arrays=arrays, failure=reading.failure, seconds=reading.seconds)

    return {name: r if isinstance(r, Failure) else one(r) for name, r in replicate.items()}


def _unpacked(replicate: dict[str, _Packed | Failure]) -> Replicate:
    def one(packed: _Packed) -> Reading:
        arrays = {name: np.frombuffer(content) for name, content in packed.arrays.items()}
        return Reading(failure=packed.failure, seconds=packed.seconds, **arrays)

    return {name: r if isinstance(r, Failure) else one(r) for name, r in replicate.items()}
