"""SAS transport files (XPT, versions 5 and 8) and data sets (sas7bdat)."""

import codecs
import mmap
from collections.abc import Callable
from typing import Any, BinaryIO

from jmreport.data.table import Table
from jmreport.data.typed import as_text, read_as, typed_table
from jmreport.data.wanted import Wanted, require_size
from jmreport.errors import RefusalError
from jmreport.spec import limits
from jmreport.spec.sources import FileOptions

_RECORD_BYTES = 80
_MEMBER = b"HEADER RECORD*******MEMB"
_REMEDY = (
    "If its text is not UTF-8, add `encoding: cp1252` or the right name to the source. Otherwise "
    "export it again; a file from PROC CPORT is not a transport file."
)


def read_transport(stream: BinaryIO, options: FileOptions, wanted: Wanted) -> Table:
    from pyreadstat import read_xport

    with read_as("a SAS transport file", options.file, _REMEDY):
        _require_one_whole_member(stream, options.file)
        return _read(read_xport, stream, options, wanted)


def read_data_set(stream: BinaryIO, options: FileOptions, wanted: Wanted) -> Table:
    from pyreadstat import read_sas7bdat

    with read_as("a SAS data set", options.file, _REMEDY):
        return _read(read_sas7bdat, stream, options, wanted)


def _require_one_whole_member(stream: BinaryIO, file: str) -> None:
    """The format has no row count: a cut file reads as a shorter one, a second member as rows."""
    with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        first = content.find(_MEMBER)
        if first >= 0 and len(content) % _RECORD_BYTES:
            cause = f"{file} is cut short or damaged: it does not end on a whole record."
            raise RefusalError(cause, "Copy it again, as a binary file.")
        if content.find(_MEMBER, first + 1) >= 0:
            raise RefusalError(f"{file} holds several data sets.", "Export each to its own file.")


def _read(
    read: Callable[..., tuple[Any, Any]], stream: BinaryIO, options: FileOptions, wanted: Wanted
) -> Table:
    encoding = options.encoding and codecs.lookup(options.encoding).name
    _, described = read(stream, metadataonly=True, encoding=encoding)
    header = described.column_names
    names = [name for name in header if wanted.keeps(as_text(name))] or header[:1]
    require_size(options.file, described.number_rows or 0, len(names))
    stream.seek(0)
    most = min(limits.ROWS, limits.CELLS // len(names))
    frame, _ = read(stream, usecols=names, encoding=encoding, row_limit=most + 1)
    require_size(options.file, len(frame), len(names))
    return typed_table(options.file, header, frame, len(frame), wanted)
