"""The files that a spec names, as tables, each read once and with its SHA-256."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from jmreport.data.table import Table
from jmreport.spec import SpecFile, limits
from jmreport.spec.document import KeyPath
from jmreport.spec.text_files import decode, read_bytes


@dataclass
class Files:
    spec_file: SpecFile
    digests: dict[Table, str] = field(default_factory=dict)
    _tables: dict[tuple[Path, str | None, str], Table] = field(default_factory=dict)

    def read(
        self,
        key: KeyPath,
        file: str,
        parse: Callable[[str, str], Table],
        encoding: str | None = None,
        purpose: str = "source",
    ) -> Table:
        """`parse` takes the file's name and its text. Tables are shared within a `purpose`."""
        with self.spec_file.at(*key, "file"):
            # A spec written on Windows must also run elsewhere.
            path = self.spec_file.path.parent / file.replace("\\", "/")
            content = read_bytes(path, limits.FILE_BYTES)
        identity = path.resolve(), encoding, purpose
        if identity not in self._tables:
            with self.spec_file.at(*key, "encoding" if encoding else "file"):
                text = decode(content, encoding)
            self._tables[identity] = parse(file, text)
            self.digests[self._tables[identity]] = hashlib.sha256(content).hexdigest()
        return self._tables[identity]
