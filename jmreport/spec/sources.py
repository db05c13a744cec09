"""Where the data are."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from jmreport.errors import RefusalError, quoted
from jmreport.spec.fields import Section, Text, not_supported, parsed_by
from jmreport.spec.syntax.expression import parse_condition
from jmreport.spec.syntax.times import TIME, TimeText, names_as_expression

_FORMATS = {
    ".xlsx": "workbook",
    ".xlsm": "workbook",
    ".xpt": "transport",
    ".xport": "transport",
    ".sas7bdat": "sas7bdat",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_OTHER_FORMATS = (".xls", ".ods", ".sav", ".dta", ".rds", ".rda", ".rdata", ".json", ".gz", ".zip")


@dataclass(frozen=True)
class FileOptions:
    """A file, and how to read it."""

    file: str
    sheet: str | None = None
    encoding: str | None = None
    undecodable: Literal["strict", "replace"] = "strict"
    """In a transport file. Only `init`, which lists texts in comments, replaces such bytes."""

    @property
    def format(self) -> str:
        return _FORMATS.get(PurePath(self.file).suffix.lower(), "text")


def readable_file(file: str) -> str:
    if not file.isprintable():
        raise RefusalError(
            f"{quoted(file)} holds a control character.", "Write the path with / and not \\."
        )
    if (suffix := PurePath(file).suffix.lower()) in _OTHER_FORMATS:
        remedy = "Save the table as CSV, xlsx, XPT, sas7bdat or Parquet."
        raise not_supported(f"Reading {suffix} files", remedy)
    return file


def known_encoding(encoding: str | None) -> str | None:
    try:
        "a".encode(encoding or "utf-8")
    except LookupError, ValueError:
        cause = f"There is no encoding {quoted(str(encoding))}."
        raise RefusalError(cause, "Use a name such as utf-8, utf-16 or cp1252.") from None
    return encoding


DataFile = Annotated[Text, AfterValidator(readable_file)]


class Source(Section):
    file: DataFile
    id: Text
    time: TimeText | None = None
    """With `wide`, the name that formulas give the time."""
    wide: Annotated[dict[Text, float], Field(min_length=1)] | None = None
    same_time: Literal["error", "keep"] | None = None
    """Never None where there is a time."""
    where: Annotated[Text, parsed_by(parse_condition)] | None = None
    sheet: Text | None = None
    encoding: Annotated[Text | None, AfterValidator(known_encoding)] = None
    sha256: Text | None = None

    def __hash__(self) -> int:
        return hash((self.file, self.time, self.where))

    @classmethod
    def defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("wide"):
            return {"time": TIME, "same_time": "error"}
        return {"same_time": "error"} if given.get("time") else {}

    @model_validator(mode="after")
    def _keys_suit_the_time(self) -> Self:
        if self.same_time and self.time is None:
            raise RefusalError("Only a source with a `time` takes `same_time`.", "Remove it.")
        if self.wide and names_as_expression(self.time or "") != (self.time,):
            cause = "`wide` gives the times, so `time` can only be a plain name for them."
            raise RefusalError(cause, "Remove `time`, or write it as in `time: week`.")
        return self

    @property
    def options(self) -> FileOptions:
        return FileOptions(self.file, self.sheet, self.encoding)

    @model_validator(mode="after")
    def _options_suit_the_format(self) -> Self:
        if self.sheet is not None and self.options.format != "workbook":
            raise RefusalError("Only an xlsx workbook has a `sheet`.", "Remove it.")
        if self.encoding is not None and self.options.format in ("workbook", "parquet"):
            raise RefusalError("This format states its own `encoding`.", "Remove it.")
        return self

    @field_validator("sha256")
    @classmethod
    def _is_digest(cls, digest: str | None) -> str | None:
        if digest is not None and (len(digest) != 64 or digest.lower().strip("0123456789abcdef")):
            raise RefusalError("A SHA-256 has 64 hexadecimal digits.", "Copy the whole hash.")
        return digest and digest.lower()


def _has_no_time(source: Source) -> Source:
    if source.time is not None:
        cause = "The subject table has one row a subject, so it takes no `time` or `wide`."
        raise RefusalError(cause, "Give repeated measures under `visits`.")
    return source


def _has_time(source: Source) -> Source:
    if source.time is None:
        raise RefusalError("Visits need a `time`.", "Name the column of each visit's time.")
    return source


def _has_occurrences(source: Source) -> Source:
    if source.wide or source.time is None:
        cause = "A recurrent event's source has one row for each occurrence, with its `time`."
        remedy = "Name the column of each occurrence's time" + ", and remove `wide`" * bool(
            source.wide
        )
        raise RefusalError(cause, f"{remedy}.")
    return source


OccurrenceSource = Annotated[Source, AfterValidator(_has_occurrences)]
SubjectSource = Annotated[Source, AfterValidator(_has_no_time)]
VisitSource = Annotated[Source, AfterValidator(_has_time)]


class Data(Section):
    time_unit: Text | None = None
    subjects: SubjectSource | None = None
    visits: VisitSource | None = None
    visits_after_follow_up: Literal["error", "drop"] = "error"
