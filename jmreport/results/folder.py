"""The run folder, and the manifest that marks it as finished."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from jmreport.errors import Altered, InputError, Problem
from jmreport.results.base import Record

MANIFEST, MANIFEST_HASH = "manifest.json", "manifest.sha256"
RESULTS, PROVENANCE = "results.json", "provenance.json"
RESOLVED_SPEC = "spec.resolved.yaml"
REPORTS = {"html": "report.html", "pdf": "report.pdf"}

R = TypeVar("R", bound=Record)


class Manifest(Record):
    files: dict[str, str]
    timings: dict[str, float]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @staticmethod
    def at(path: Path) -> "RunFolder":
        """Claims a folder that is new or empty."""
        try:
            path.mkdir(parents=True, exist_ok=True)
            if any(path.iterdir()):
                raise _refusal(path, "This folder is not empty.", "Name a new or empty one.")
            # Of two runs that start together, only one can make this.
            (path / "tables").mkdir()
        except OSError as error:
            cause = f"The run folder cannot be made: {error.strerror}."
            raise _refusal(path, cause, "Name a new folder that you may write to.") from None
        return RunFolder(path)

    @staticmethod
    def under(parent: Path) -> "RunFolder":
        stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
        paths = (parent / (f"{stamp}-{k}" if k > 1 else stamp) for k in count(1))
        return RunFolder.at(next(path for path in paths if not path.exists()))

    def write(self, name: str, content: bytes) -> Path:
        """A file is whole or absent, so a full disk cannot damage the one that it replaces."""
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{target.name}.partial")
        try:
            partial.write_bytes(content)
            return partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def store(self, name: str, record: Record) -> None:
        self.write(name, record.model_dump_json(indent=1).encode() + b"\n")

    def load(self, name: str, kind: type[R]) -> R:
        try:
            return kind.model_validate_json((self.path / name).read_bytes())
        except (OSError, ValidationError):
            cause = "This file is missing, or is not one that this release can read."
            raise _refusal(self.path / name, cause, "Use the release that made it.") from None

    def names(self) -> list[str]:
        files = (path for path in self.path.rglob("*") if path.is_file())
        return sorted(path.relative_to(self.path).as_posix() for path in files)

    def seal(self, names: list[str], timings: dict[str, float]) -> None:
        files = {name: self._hash(name) for name in sorted(names)}
        rounded = {stage: round(seconds, 3) for stage, seconds in timings.items()}
        self.store(MANIFEST, Manifest(files=files, timings=rounded))
        self.write(MANIFEST_HASH, f"{self._hash(MANIFEST)}  {MANIFEST}\n".encode())

    def verified(self, except_for: list[str]) -> Manifest:
        """The manifest, once the files have been checked against it. Raises Altered."""
        if not (self.path / MANIFEST).is_file():
            cause = f"This is not a finished run: it has no {MANIFEST}."
            raise _refusal(self.path, cause, "Name a run folder, or run the spec again.")
        present = set(self.names())
        recorded = (self.path / MANIFEST_HASH).read_bytes() if MANIFEST_HASH in present else b""
        if not recorded.startswith(self._hash(MANIFEST).encode()):
            raise Altered([MANIFEST])
        manifest = self.load(MANIFEST, Manifest)
        expected = {RESULTS: "", PROVENANCE: "", RESOLVED_SPEC: ""} | manifest.files
        changed = [
            name
            for name, digest in expected.items()
            if name not in except_for and (name not in present or self._hash(name) != digest)
        ]
        if changed:
            raise Altered(changed)
        return manifest

    def _hash(self, name: str) -> str:
        with (self.path / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def _refusal(path: Path, cause: str, remedy: str) -> InputError:
    return InputError([Problem(str(path), cause, remedy)])
