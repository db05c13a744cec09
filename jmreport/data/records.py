"""What a run records about its data."""

from dataclasses import dataclass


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
    """As written in the spec."""
    sha256: str
    rows: int
    """All data rows, whether used or not."""
    name: str
    """Its key in `Cohort.used_tables`: the file's own name, made unique."""
