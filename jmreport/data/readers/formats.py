"""A table from a file of any format, which its suffix tells."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from jmreport.data.readers.column_request import ColumnRequest
from jmreport.data.readers.delimited import read_delimited
from jmreport.data.readers.parquet import read_parquet
from jmreport.data.readers.sas import read_data_set, read_transport
from jmreport.data.readers.table import Table
from jmreport.data.readers.workbook import read_workbook
from jmreport.spec import limits
from jmreport.spec.sources import FileOptions
from jmreport.spec.text_files import opened

READERS: dict[str, Callable[[BinaryIO, FileOptions, ColumnRequest], Table]] = {
    "text": read_delimited,
    "workbook": read_workbook,
    "transport": read_transport,
    "sas7bdat": read_data_set,
    "parquet": read_parquet,
}
_HELD_WHOLE = ("text", "workbook")


def read_file(path: Path, options: FileOptions, wanted: ColumnRequest) -> tuple[Table, str]:
    """The table, and the file's SHA-256."""
    limit = limits.FILE_BYTES if options.format in _HELD_WHOLE else limits.COLUMNAR_FILE_BYTES
    with opened(path, limit) as stream:
        table = READERS[options.format](stream, options, wanted)
        stream.seek(0)
        return table, hashlib.file_digest(stream, "sha256").hexdigest()
