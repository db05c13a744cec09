"""DataFrames, which a caller in Python gives in place of files."""

import hashlib

lazy import pandas as pd

from jmreport.data.readers.column_request import ColumnRequest, require_size
from jmreport.data.readers.table import Table
from jmreport.data.readers.typed import as_text, read_as, typed_table
from jmreport.errors import RefusalError


def read_frame(file: str, frame: pd.DataFrame, wanted: ColumnRequest) -> tuple[Table, str]:
    """The table, and the SHA-256 of the whole frame as CSV."""

    if not isinstance(frame, pd.DataFrame):
        cause = f"What `data` gives for {file} is a {type(frame).__name__}."
        raise RefusalError(cause, "Give a pandas DataFrame.")
    require_size(file, len(frame), sum(wanted.keeps(as_text(name)) for name in frame.columns))
    with read_as("a table", file, "Give one number, date or piece of text in each cell."):
        levels = [n for n in frame.index.names if n is not None and n not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        digest = hashlib.sha256(frame.to_csv(index=False, lineterminator="\n").encode())
        table = typed_table(f"{file} (DataFrame)", frame.columns, frame, len(frame), wanted)
    return table, digest.hexdigest()
