"""The run folder, and the manifest that marks it as finished.

A folder may come from anyone. No name in it is followed out of it, and neither is any link.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from pydantic import ValidationError

from jmreport.errors import Altered, InputError, Problem
from jmreport.results.base import Record

MANIFEST, MANIFEST_HASH = "manifest.json", "manifest.sha256"
RESULTS, PROVENANCE, CALIBRATION = "results.json", "provenance.json", "calibration.json"
SPEC, RESOLVED_SPEC, DATA_INDEX = "spec.yaml", "spec.resolved.yaml", "sources.json"
REPORTS = {"html": "report.html", "pdf": "report.pdf"}
FINDINGS = (RESULTS, "tables/", "replicates/")
"""How the name of each computed file starts."""
PARTIAL = ".partial"

R = TypeVar("R", bound=Record)
Content = bytes | Iterable[bytes]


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

    def write(self, name: str, content: Content) -> Path:
        self._write_together({name: content})
        return self.path / name

    def store(self, name: str, record: Record) -> None:
        self.write(name, _as_json(record))

    def has(self, name: str) -> bool:
        """Whether this is a plain file inside the folder."""
        try:
            return self._inside(name).is_file()
        except (Altered, OSError):
            return False

    def file(self, name: str) -> Path:
        if not self.has(name):
            raise Altered([name])
        return self.path / name

    def read(self, name: str) -> bytes:
        return self.file(name).read_bytes()

    def load(self, name: str, kind: type[R]) -> R:
        try:
            return kind.model_validate_json(self.read(name))
        except (Altered, OSError, ValidationError):
            cause = "This file is missing, or is not one that this release can read."
            raise _refusal(self.path / name, cause, "Use the release that made it.") from None

    def names(self) -> list[str]:
        """Everything but folders, so links too."""
        return sorted(path.relative_to(self.path).as_posix() for path in _entries(self.path))

    def hashes(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self._hash(name) for name in sorted(names)}

    def differing(self, hashes: Mapping[str, str]) -> list[str]:
        """Those that are missing, or have another hash."""
        return [n for n, digest in hashes.items() if not self.has(n) or self._hash(n) != digest]

    def seal(self, names: Iterable[str], timings: dict[str, float]) -> None:
        rounded = {stage: round(seconds, 3) for stage, seconds in timings.items()}
        manifest = _as_json(Manifest(files=self.hashes(names), timings=rounded))
        self._write_together({MANIFEST_HASH: _hash_line(manifest), MANIFEST: manifest})

    def manifest(self) -> Manifest:
        """Raises Altered unless it has its recorded hash. It lists all that a run must have."""
        if not self.has(MANIFEST):
            cause = f"This is not a finished run: it has no {MANIFEST}."
            remedy = "Name a run folder, or finish this one with `jmreport run --resume`."
            raise _refusal(self.path, cause, remedy)
        if self.read(MANIFEST_HASH) != _hash_line(self.read(MANIFEST)):
            raise Altered([MANIFEST, MANIFEST_HASH])
        manifest = self.load(MANIFEST, Manifest)
        findings = CALIBRATION if CALIBRATION in manifest.files else RESULTS
        required = dict.fromkeys((findings, PROVENANCE, RESOLVED_SPEC), "")
        return manifest.model_copy(update={"files": required | manifest.files})

    def verified(self, except_for: Iterable[str] = ()) -> Manifest:
        """The manifest, once the files have been checked against it. Raises Altered."""
        manifest, skipped = self.manifest(), set(except_for)
        if changed := self.differing({n: h for n, h in manifest.files.items() if n not in skipped}):
            raise Altered(changed)
        return manifest

    def _inside(self, name: str) -> Path:
        path = self.path
        for part in name.split("/"):
            path /= part
            # Windows would take a backslash or a drive as the start of another path.
            is_plain = part not in ("", "..") and PureWindowsPath(part).name == part
            if not is_plain or not part.isprintable() or path.is_symlink():
                raise Altered([name])
        return path

    def _write_together(self, contents: Mapping[str, Content]) -> None:
        """No file is replaced until all are on the disk, so a full disk damages none."""
        partials = {self._inside(name): self.path / f"{name}{PARTIAL}" for name in contents}
        try:
            for partial, content in zip(partials.values(), contents.values(), strict=True):
                partial.parent.mkdir(parents=True, exist_ok=True)
                partial.unlink(missing_ok=True)
                with partial.open("xb") as file:
                    file.writelines([content] if isinstance(content, bytes) else content)
                    file.flush()
                    os.fsync(file.fileno())
            for target, partial in partials.items():
                partial.replace(target)
        finally:
            for partial in partials.values():
                partial.unlink(missing_ok=True)

    def _hash(self, name: str) -> str:
        with self.file(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def _entries(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        yield from _entries(path) if not path.is_symlink() and path.is_dir() else [path]


def _as_json(record: Record) -> bytes:
    return record.model_dump_json(indent=1).encode() + b"\n"


def _hash_line(manifest: bytes) -> bytes:
    """As `sha256sum --check` reads it."""
    return f"{hashlib.sha256(manifest).hexdigest()}  {MANIFEST}\n".encode()


def _refusal(path: Path, cause: str, remedy: str) -> InputError:
    return InputError([Problem(str(path), cause, remedy)])
