"""Parquet files."""

from typing import Any, BinaryIO

lazy from pyarrow.parquet import ParquetFile

from jmreport.data.readers.column_request import ColumnRequest, require_size
from jmreport.data.readers.table import Table
from jmreport.data.readers.typed import as_text, read_as, typed_table
from jmreport.spec.sources import FileOptions


def read_parquet(stream: BinaryIO, options: FileOptions, wanted: ColumnRequest) -> Table:

    file = options.file
    with read_as("Parquet", file, "Write the file again, with one plain value in each cell."):
        described = ParquetFile(stream)
        stored, metadata = described.schema_arrow.names, described.metadata
        names = [name for name in stored if wanted.keeps(as_text(name))]
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        every_chunk = (group.column(k) for group in groups for k in range(group.num_columns))
        chunks = [chunk for chunk in every_chunk if chunk.path_in_schema in names]
        unpacked = sum(chunk.total_uncompressed_size for chunk in chunks)
        require_size(file, metadata.num_rows, len(names), unpacked)
        # As a dictionary, a long text that many rows share is held once. Arrow cannot read
        # delta encodings in that way.
        delta = {c.path_in_schema for c in chunks if any("DELTA" in e for e in c.encodings)}
        shared = [name for name in names if name not in delta]
        table = ParquetFile(stream, read_dictionary=shared).read(names, use_threads=False)
        frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True, use_threads=False)
        index = _range_index(described.schema_arrow, metadata.num_rows)
        frame = frame.assign(**index)
        return typed_table(file, [*index, *stored], frame, metadata.num_rows, wanted)


def _range_index(schema: Any, rows: int) -> dict[str, range]:
    """pandas saves a named index of evenly spaced numbers, such as ids, as its ends alone."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *schema.names):
            values = range(index["start"], index["stop"], index["step"])
            # Another program may have dropped rows and kept the description.
            if len(values) == rows:
                return {str(index["name"]): values}
    return {}
