"""Parquet files."""

from typing import BinaryIO

from jmreport.data.table import Table
from jmreport.data.typed import as_text, read_as, typed_table
from jmreport.data.wanted import Wanted, require_size
from jmreport.spec.sources import FileOptions


def read_parquet(stream: BinaryIO, options: FileOptions, wanted: Wanted) -> Table:
    from pyarrow.parquet import ParquetFile

    file = options.file
    with read_as("Parquet", file, "Write the file again, with one plain value in each cell."):
        described = ParquetFile(stream)
        header, metadata = described.schema_arrow.names, described.metadata
        names = [name for name in header if wanted.keeps(as_text(name))]
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = (group.column(k) for group in groups for k in range(group.num_columns))
        unpacked = sum(c.total_uncompressed_size for c in chunks if c.path_in_schema in names)
        require_size(file, metadata.num_rows, len(names), unpacked)
        # As a dictionary, a long text that many rows share is held once.
        table = ParquetFile(stream, read_dictionary=names).read(names, use_threads=False)
        frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True, use_threads=False)
        return typed_table(file, header, frame, metadata.num_rows, wanted)
