"""Where, when and from what a run was made: the content of provenance.json."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from jmreport.errors import legible
from jmreport.results.base import Record

FromTheSystem = Annotated[str, AfterValidator(legible)]


class InputFile(Record):
    file: FromTheSystem
    sha256: str
    rows: int | None = None
    """None for the spec."""


class StoredCopy(Record):
    """What a run folder holds of an input: the spec itself, or the cells that were used."""

    original: InputFile
    file: str
    sha256: str


class Software(Record):
    """All that can change the last digits of a number."""

    versions: dict[str, str]
    platform: str
    processor: str | None = None
    """The instruction sets that NumPy and its BLAS chose."""
    source_sha256: str | None = None
    """Of jmreport's own code and templates, which can change under one version number."""

    def parts(self) -> dict[str, str | None]:
        others = {"platform": self.platform, "processor": self.processor}
        return {**self.versions, "jmreport source": self.source_sha256, **others}


class Provenance(Software):
    inputs: tuple[InputFile, ...]
    command: FromTheSystem
    started: datetime
    git_commit: str | None = None
    """Of the repository that holds the spec, if there is one."""
    git_dirty: bool | None = None
    """Whether the spec had uncommitted changes."""
    formats: tuple[str, ...] | None = None
    """The reports that were asked for. None in a calibration."""
    stored: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each file that the folder held before anything was computed."""


class Correction(Record):
    """A set of templates that took the place of the study's own, after the run."""

    made: datetime
    templates: tuple[str, ...]


class Corrections(Record):
    """The content of report/corrections.json."""

    history: tuple[Correction, ...] = ()
    """The last one is in force."""
