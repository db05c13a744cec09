"""Finished stages on disk, so that an interrupted run need not do them again."""

import hashlib
import io
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from jmreport.engine.stages import Findings, StageOutput, Stages
from jmreport.model.arrays import Floats
from jmreport.results.base import Record
from jmreport.results.folder import PROVENANCE, Content, RunFolder
from jmreport.results.tables import as_csv, as_given

CHECKPOINTS = "checkpoints"
_DRAWS = f"{CHECKPOINTS}/draws.npy"
_BATCHES = f"{CHECKPOINTS}/batches"
_TEXT_COLUMNS = ("subject", "file", "event", "endpoint", "group", "entropy", "model")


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

    def outcome(self, name: str, work: Callable[[], StageOutput]) -> StageOutput:
        place = f"{CHECKPOINTS}/{name}"
        if (checkpoint := self._intact(place)) is not None:
            outcome = self._recalled(checkpoint)
        else:
            outcome = work()
            checkpoint = self._keep(place, outcome)
            clear_checkpoints(self.folder, f"{_BATCHES}/{name}")
        self.written += [file for file in checkpoint.files if file != _DRAWS]
        return outcome

    def keep_batch(self, stage: str, first: int, content: bytes) -> None:
        self._write(f"{_BATCHES}/{stage}/{first}", content)

    def kept_batch(self, stage: str, first: int) -> bytes | None:
        return self._read(f"{_BATCHES}/{stage}/{first}")

    def _keep(self, place: str, outcome: StageOutput) -> Checkpoint:
        files: dict[str, Content] = {}
        files |= {f"tables/{name}.csv": as_csv(table) for name, table in outcome.tables.items()}
        files |= {f"replicates/{name}.csv": r.lines() for name, r in outcome.replicates.items()}
        if outcome.draws is not None:
            np.save(buffer := io.BytesIO(), outcome.draws, allow_pickle=False)
            files[_DRAWS] = buffer.getvalue()
        for name, content in files.items():
            self.folder.write(name, content)
        checkpoint = Checkpoint(findings=outcome.findings, files=self.folder.hashes(files))
        self._write(place, checkpoint.model_dump_json().encode())
        return checkpoint

    def _intact(self, place: str) -> Checkpoint | None:
        if (record := self._read(place)) is None:
            return None
        checkpoint = Checkpoint.model_validate_json(record)
        return None if self.folder.differing(checkpoint.files) else checkpoint

    def _recalled(self, checkpoint: Checkpoint) -> StageOutput:
        draws = None
        if _DRAWS in checkpoint.files:
            draws = np.load(self.folder.file(_DRAWS), allow_pickle=False)
        tables = stored_tables(self.folder, list(checkpoint.files))
        return StageOutput(checkpoint.findings, tables, draws=draws)

    def _write(self, place: str, record: bytes) -> None:
        self.folder.write(place, [self._digest(place, record), b"\n", record])

    def _read(self, place: str) -> bytes | None:
        """None if it is absent or damaged."""
        if not self.folder.has(place):
            return None
        digest, _, record = self.folder.read(place).partition(b"\n")
        return record if digest == self._digest(place, record) else None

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


def clear_checkpoints(folder: RunFolder, under: str = CHECKPOINTS) -> None:
    if (folder.path / under).exists():
        shutil.rmtree(folder.path / under)
