"""The run folder, and the manifest that marks it as finished.

A folder may come from anyone. No name in it is followed out of it, and neither is any link.
"""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PureWindowsPath

from pydantic import Field, ValidationError

from jmreport.errors import Altered, InputError, Problem
from jmreport.results.base import Record
from jmreport.results.provenance import Provenance

MANIFEST, MANIFEST_HASH = "manifest.json", "manifest.sha256"
RESULTS, PROVENANCE, CALIBRATION = "results.json", "provenance.json", "calibration.json"
SPEC, RESOLVED_SPEC, DATA_INDEX = "spec.yaml", "spec.resolved.yaml", "sources.json"
REPORTS = {"html": "report.html", "pdf": "report.pdf"}
FINDINGS = (RESULTS, "tables/", "replicates/")
"""How the name of each computed file starts."""
PARTIAL = ".partial"
REPORT_STAGE = "render"

Content = bytes | Iterable[bytes]


class Manifest(Record):
    files: dict[str, str]
    timings: dict[str, float]
    """In seconds, of each stage that has ended."""
    made_with: dict[str, dict[str, str]] = Field(default_factory=dict)
    """By a report's file: the libraries and fonts that last rendered it, with their versions."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @staticmethod
    def at(path: Path) -> RunFolder:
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
    def under(parent: Path) -> RunFolder:
        stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
        paths = (parent / (f"{stamp}-{k}" if k > 1 else stamp) for k in count(1))
        return RunFolder.at(next(path for path in paths if not path.exists()))

    def write(self, name: str, content: Content) -> Path:
        self._write_together({name: content})
        return self.path / name

    def store(self, name: str, record: Record) -> None:
        self.write(name, as_json(record))

    def has(self, name: str) -> bool:
        """Whether this is a plain file inside the folder."""
        try:
            return self._inside(name).is_file()
        except Altered, OSError:
            return False

    def file(self, name: str) -> Path:
        if not self.has(name):
            raise Altered([name])
        return self.path / name

    def read(self, name: str) -> bytes:
        return self.file(name).read_bytes()

    def load[R: Record](self, name: str, kind: type[R]) -> R:
        try:
            return kind.model_validate_json(self.read(name))
        except Altered, OSError, ValidationError:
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

    def seal(self, manifest: Manifest, contents: Mapping[str, bytes] | None = None) -> None:
        """Writes the manifest together with these new files, which join it.

        No other file is hashed again, so a change to one is never taken into the seal.
        """
        contents = contents or {}
        files = manifest.files | {n: hashlib.sha256(c).hexdigest() for n, c in contents.items()}
        rounded = {stage: round(seconds, 3) for stage, seconds in manifest.timings.items()}
        update = {"files": dict(sorted(files.items())), "timings": rounded}
        sealed = as_json(manifest.model_copy(update=update))
        self._write_together({**contents, MANIFEST_HASH: _hash_line(sealed), MANIFEST: sealed})

    @contextmanager
    def sole_writer(self) -> Iterator[None]:
        """Locks the folder, and finishes or undoes what a killed writer left half done.

        The system frees the lock when its process dies. Windows has none for folders, and neither
        have some network file systems.
        """
        with ExitStack() as held:
            if sys.platform != "win32":
                import fcntl

                with suppress(OSError):
                    held.callback(os.close, descriptor := os.open(self.path, os.O_RDONLY))
                    try:
                        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        cause = "A run or a `render` is still going in this folder."
                        raise _refusal(self.path, cause, "Wait for it, or stop it first.") from None
            if self.has(PROVENANCE):
                self._settle_partials()
            yield

    def reports_lacking(self, manifest: Manifest) -> tuple[str, ...]:
        """Of the files that the run was first asked for."""
        asked = self.load(PROVENANCE, Provenance).formats or ()
        return tuple(f for name, f in REPORTS.items() if name in asked and f not in manifest.files)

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
        except BaseException:
            for partial in reversed(partials.values()):
                partial.unlink(missing_ok=True)
            raise
        for target, partial in partials.items():
            partial.replace(target)

    def _settle_partials(self) -> None:
        """A seal's manifest is written and moved last, so if it is whole, all its files are."""
        hash_file = MANIFEST_HASH + PARTIAL * self.has(MANIFEST_HASH + PARTIAL)
        begun = self.has(waiting := MANIFEST + PARTIAL) and self.has(hash_file)
        if begun and self.read(hash_file) == _hash_line(self.read(waiting)):
            for name in (*self.load(waiting, Manifest).files, MANIFEST_HASH, MANIFEST):
                if self.has(name + PARTIAL):
                    self.file(name + PARTIAL).replace(self._inside(name))
        for name in self.names():
            if name.endswith(PARTIAL):
                (self.path / name).unlink()

    def _hash(self, name: str) -> str:
        with self.file(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def _entries(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        yield from _entries(path) if not path.is_symlink() and path.is_dir() else [path]


def as_json(record: Record) -> bytes:
    return record.model_dump_json(indent=1).encode() + b"\n"


def _hash_line(manifest: bytes) -> bytes:
    """As `sha256sum --check` reads it."""
    return f"{hashlib.sha256(manifest).hexdigest()}  {MANIFEST}\n".encode()


def _refusal(path: Path, cause: str, remedy: str) -> InputError:
    return InputError([Problem(str(path), cause, remedy)])
