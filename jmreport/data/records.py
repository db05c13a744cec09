"""What a run records about its data."""

from dataclasses import dataclass

from jmreport.model.arrays import Ints


@dataclass(frozen=True, slots=True)
class Exclusion:
    """A row, or one endpoint's cell in it, that the analysis leaves out."""

    file: str
    row: int
    """The line number in the file."""
    subject: str
    reason: str


@dataclass(frozen=True)
class Input:
    file: str
    """As written in the spec, with its sheet if that is named."""
    sha256: str
    rows: int
    """All data rows, whether used or not."""
    name: str
    """Of its copy in a run folder's data/."""


@dataclass(frozen=True, eq=False)
class SourceRows:
    """The rows that one source uses, counted within the copy of this name."""

    name: str
    rows: Ints
