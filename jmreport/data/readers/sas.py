"""SAS transport files (XPT, versions 5 and 8) and data sets (sas7bdat)."""

import codecs
import mmap
import re
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

lazy from pyreadstat import read_sas7bdat, read_xport

from jmreport.data.readers.column_request import ColumnRequest, require_size
from jmreport.data.readers.table import Table
from jmreport.data.readers.typed import as_text, read_as, typed_table
from jmreport.errors import RefusalError
from jmreport.spec import limits
from jmreport.spec.sources import FileOptions

_RECORD_BYTES = 80
_MEMBER = b"HEADER RECORD*******MEMB"
# SAS's own formats, less their widths. pyreadstat knows only the commonest.
_DATETIME_FORMAT = re.compile(
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|NLDATM[A-Z]*"
    r"|([BE]|IS|ND)8601(D[NTXZ]|LX)|[A-Z]{3}DFDT"
)
_DATE_FORMAT = re.compile(
    r"DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|NENGO|MINGUO"
    r"|WEEK(DAT[EX]|DAY|[UVW])|YYWEEK[UVW]|WORDDAT[EX]|H(EB)?DATE|NLDATE[A-Z]*|([BE]|IS|ND)8601DA"
    r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPSZ]?|[A-Z]{3}DF(D[DEN]|DWN|M[NY]|WDX|WKX)"
)
_REMEDY = (
    "If its text is not UTF-8, add `encoding: cp1252` or the right name to the source. Otherwise "
    "export it again; a file from PROC CPORT is not a transport file."
)


def read_transport(stream: BinaryIO, options: FileOptions, wanted: ColumnRequest) -> Table:

    def text(raw: str) -> str:
        return raw.encode("latin-1").decode(options.encoding or "utf-8", options.undecodable)

    with read_as("a SAS transport file", options.file, _REMEDY):
        _require_one_whole_member(stream, options.file)
        # Latin-1 passes every byte through, so that labels and unused columns are never decoded.
        return _read(partial(read_xport, encoding="iso8859-1"), stream, options.file, wanted, text)


def read_data_set(stream: BinaryIO, options: FileOptions, wanted: ColumnRequest) -> Table:

    # iconv, which pyreadstat calls, knows euc-jp and not Python's euc_jp.
    encoding = options.encoding and codecs.lookup(options.encoding).name.replace("_", "-")
    with read_as("a SAS data set", options.file, _REMEDY):
        return _read(partial(read_sas7bdat, encoding=encoding), stream, options.file, wanted, str)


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
    read: Callable[..., tuple[Any, Any]],
    stream: BinaryIO,
    file: str,
    wanted: ColumnRequest,
    text: Callable[[str], str],
) -> Table:
    _, described = read(stream, metadataonly=True)
    header = {raw: as_text(text(raw)) for raw in described.column_names}
    names = [raw for raw, name in header.items() if wanted.keeps(name)] or list(header)[:1]
    require_size(file, described.number_rows or 0, len(names))
    stream.seek(0)
    formats = set(filter(None, described.original_variable_types.values()))
    frame, _ = read(
        stream,
        usecols=names,
        row_limit=min(limits.ROWS, limits.CELLS // len(names)) + 1,
        extra_date_formats=_among(formats, _DATE_FORMAT),
        extra_datetime_formats=_among(formats, _DATETIME_FORMAT),
    )
    require_size(file, len(frame), len(names))
    for raw in names:
        if described.readstat_variable_types[raw] == "string" and wanted.keeps(header[raw]):
            frame[raw] = frame[raw].astype("category").map(text)
    return typed_table(file, header.values(), frame.rename(columns=header), len(frame), wanted)


def _among(formats: set[str], kind: re.Pattern[str]) -> list[str]:
    return [each for each in formats if kind.fullmatch(each.upper().rstrip("0123456789."))]
