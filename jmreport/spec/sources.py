"""Where the data are."""

from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import AfterValidator, field_validator

from jmreport.errors import RefusalError, quoted
from jmreport.spec.expression import parse_condition
from jmreport.spec.fields import Section, Text, not_supported, parsed_by

_OTHER_FORMATS = (
    *(".xlsx", ".xlsm", ".xls", ".ods", ".xpt", ".sas7bdat", ".parquet"),
    *(".sav", ".dta", ".rds", ".rda", ".rdata", ".json", ".gz", ".zip"),
)


def _is_text_file(file: str) -> str:
    if (suffix := PurePath(file).suffix.lower()) in _OTHER_FORMATS:
        raise not_supported(f"Reading {suffix} files", "Save the table as CSV.")
    return file


TextFile = Annotated[Text, AfterValidator(_is_text_file)]


class Source(Section):
    unsupported = ("sheet",)

    file: TextFile
    id: Text
    time: Text | None = None
    where: Annotated[Text, parsed_by(parse_condition)] | None = None
    encoding: Text | None = None
    sha256: Text | None = None

    @field_validator("encoding")
    @classmethod
    def _is_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            cause = f"There is no encoding {quoted(str(encoding))}."
            raise RefusalError(cause, "Use a name such as utf-8, utf-16 or cp1252.") from None
        return encoding

    @field_validator("sha256")
    @classmethod
    def _is_digest(cls, digest: str | None) -> str | None:
        if digest is not None and (len(digest) != 64 or digest.lower().strip("0123456789abcdef")):
            raise RefusalError("A SHA-256 has 64 hexadecimal digits.", "Copy the whole hash.")
        return digest and digest.lower()


def _has_no_time(source: Source) -> Source:
    if source.time is not None:
        cause = "The subject table has one row a subject, so it takes no `time`."
        raise RefusalError(cause, "Give repeated measures under `visits`.")
    return source


def _has_time(source: Source) -> Source:
    if source.time is None:
        raise RefusalError("Visits need a `time`.", "Name the column of each visit's time.")
    return source


SubjectSource = Annotated[Source, AfterValidator(_has_no_time)]
VisitSource = Annotated[Source, AfterValidator(_has_time)]


class Data(Section):
    time_unit: Text | None = None
    subjects: SubjectSource | None = None
    visits: VisitSource | None = None
    visits_after_follow_up: Literal["error", "drop"] = "error"
