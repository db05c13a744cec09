"""Finished stages on disk, so that an interrupted run need not do them again."""

import hashlib
import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from jmreport.engine.stages import Findings, Outcome, Stages
from jmreport.errors import InputError, Problem
from jmreport.model.arrays import Floats
from jmreport.results.base import Record
from jmreport.results.folder import PARTIAL, PROVENANCE, Content, RunFolder
from jmreport.results.tables import as_csv, as_given

CHECKPOINTS = "checkpoints"
_DRAWS = f"{CHECKPOINTS}/draws.npy"
_TEXT_COLUMNS = ("subject", "file", "event", "endpoint", "group", "entropy")


class Checkpoint(Record):
    findings: Findings
    files: dict[str, str]
    """The SHA-256 of each file that the stage wrote."""


@dataclass(kw_only=True)
class Checkpoints(Stages):
    """Tables and replicates go straight to their final place. A damaged stage is done again."""

    folder: RunFolder
    written: list[str] = field(default_factory=list)
    _origin: bytes = b""

    def start_from(self, theta: Floats) -> None:
        self._origin = self.folder.read(PROVENANCE) + theta.tobytes()

    def outcome(self, name: str, work: Callable[[], Outcome]) -> Outcome:
        place = f"{CHECKPOINTS}/{name}"
        if (checkpoint := self._intact(place)) is not None:
            outcome = self._recalled(checkpoint)
        else:
            outcome = work()
            checkpoint = self._keep(place, outcome)
        self.written += [file for file in checkpoint.files if file != _DRAWS]
        return outcome

    def _keep(self, place: str, outcome: Outcome) -> Checkpoint:
        files: dict[str, Content] = {}
        files |= {f"tables/{name}.csv": as_csv(table) for name, table in outcome.tables.items()}
        files |= {f"replicates/{name}.csv": r.lines() for name, r in outcome.replicates.items()}
        if outcome.draws is not None:
            np.save(buffer := io.BytesIO(), outcome.draws, allow_pickle=False)
            files[_DRAWS] = buffer.getvalue()
        for name, content in files.items():
            self.folder.write(name, content)
        checkpoint = Checkpoint(findings=outcome.findings, files=self.folder.hashes(files))
        record = checkpoint.model_dump_json().encode()
        self.folder.write(place, self._digest(place, record) + b"\n" + record)
        return checkpoint

    def _intact(self, place: str) -> Checkpoint | None:
        if not self.folder.has(place):
            return None
        digest, _, record = self.folder.read(place).partition(b"\n")
        if digest != self._digest(place, record):
            return None
        checkpoint = Checkpoint.model_validate_json(record)
        return None if self.folder.differing(checkpoint.files) else checkpoint

    def _recalled(self, checkpoint: Checkpoint) -> Outcome:
        draws = None
        if _DRAWS in checkpoint.files:
            draws = np.load(self.folder.file(_DRAWS), allow_pickle=False)
        tables = stored_tables(self.folder, list(checkpoint.files))
        return Outcome(checkpoint.findings, tables, draws=draws)

    def _digest(self, place: str, record: bytes) -> bytes:
        """Ties a stage to its own run and fit."""
        return hashlib.sha256(self._origin + place.encode() + record).hexdigest().encode()


def stored_tables(folder: RunFolder, names: list[str]) -> dict[str, pd.DataFrame]:
    """Those of these files that are under tables/."""
    return {
        name.removeprefix("tables/").removesuffix(".csv"): _table(folder, name)
        for name in names
        if name.startswith("tables/")
    }


def _table(folder: RunFolder, name: str) -> pd.DataFrame:
    # A deletion's first column holds the labels of its units.
    texts = dict.fromkeys((*_TEXT_COLUMNS, *[0] * name.startswith("tables/deletions.")), str)
    table = pd.read_csv(folder.file(name), dtype=texts, keep_default_na=False, na_values=[""])
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(as_given)
    return table.rename(columns=as_given)


def clear_checkpoints(folder: RunFolder) -> None:
    for name in folder.names():
        if name.endswith(PARTIAL):
            (folder.path / name).unlink()
    if (folder.path / CHECKPOINTS).exists():
        shutil.rmtree(folder.path / CHECKPOINTS)


@contextmanager
def sole_writer(folder: RunFolder) -> Iterator[None]:
    """The system frees this lock when its process dies. Windows has none for folders."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder.path, os.O_RDONLY)
    try:
        # Some network file systems cannot lock at all.
        with suppress(OSError):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                cause, remedy = "This run is still going.", "Wait for it, or stop it first."
                raise InputError([Problem(str(folder.path), cause, remedy)]) from None
        yield
    finally:
        os.close(descriptor)
