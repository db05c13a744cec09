"""The files that a spec names, as tables, each read once and with its SHA-256."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from os.path import realpath

lazy import pandas as pd

from jmreport.data.readers.column_request import ColumnRequest
from jmreport.data.readers.formats import read_file
from jmreport.data.readers.frames import read_frame
from jmreport.data.readers.table import Table
from jmreport.data.storage.stored import StoredData
from jmreport.errors import Problem, Problems, RefusalError, quoted, suggest
from jmreport.spec import SpecFile
from jmreport.spec.document import KeyPath
from jmreport.spec.sources import FileOptions, Source

Frames = Mapping[str, "pd.DataFrame"]
"""Each stands in for the `file` that the spec writes in just this way."""


@dataclass
class Files:
    spec_file: SpecFile
    frames: Frames = field(default_factory=dict)
    stored: StoredData | None = None
    """With this, no path in the spec is ever opened."""
    names: frozenset[str] = frozenset()
    """In folded case, all that any model may take for a column. No other column is held."""
    digests: dict[Table, str] = field(default_factory=dict)
    stacks: dict[tuple[Table, Source, str | None], Table] = field(default_factory=dict)
    """What `wide` made of a table, by its source and its response's name."""
    _tables: dict[tuple[Hashable, ...], Table] = field(default_factory=dict)

    def of_alternative(self, name: str) -> Files:
        """Shares the tables that have been read."""
        stored = self.stored and self.stored.alternatives[name]
        return replace(self, spec_file=self.spec_file.alternatives[name], stored=stored)

    def read(self, key: KeyPath, options: FileOptions, wanted: ColumnRequest) -> Table:
        with self.spec_file.at(*key, "file"):
            if self.stored is not None:
                table, digest = self.stored.table(key)
            else:
                table, digest = self._original(options, wanted)
        self.digests[table] = digest
        return table

    def require_frames_among(self, files: list[str]) -> None:
        """Under a misspelt name, the file on disk would be analysed in the frame's place."""
        if not isinstance(self.frames, Mapping):
            cause = f"A {type(self.frames).__name__} does not say which file it stands in for."
            remedy = f"Give a dict of DataFrames by file, such as {{{files[0]!r}: frame}}."
            Problems([Problem("data", cause, remedy)]).raise_any()
        Problems(
            Problem("data", f"The spec names no file {quoted(str(n))}.", suggest(str(n), files))
            for n in self.frames
            if n not in files
        ).raise_any()

    def _original(self, options: FileOptions, wanted: ColumnRequest) -> tuple[Table, str]:
        file, is_frame = options.file, options.file in self.frames
        # A spec written on Windows must also run elsewhere.
        path = self.spec_file.path.parent / file.replace("\\", "/")
        identity = (
            file if is_frame else realpath(path),
            options.sheet,
            options.encoding,
            wanted.names,
        )
        if (table := self._tables.get(identity)) is not None:
            return table, self.digests[table]
        if is_frame and any(key[0] == file and key[1] != options.sheet for key in self._tables):
            cause = f"One DataFrame cannot stand in for several sheets of {file}."
            raise RefusalError(cause, "Give each of these sources a `file` of its own.")
        found = (
            read_frame(file, self.frames[file], wanted)
            if is_frame
            else read_file(path, options, wanted)
        )
        self._tables[identity] = found[0]
        return found
