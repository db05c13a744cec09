"""Where, when and from what a run was made: the content of provenance.json."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version

from jmreport.results.base import Record

LIBRARIES = (
    *("jmreport", "numpy", "scipy", "pandas", "pydantic", "pyyaml", "joblib"),
    *("arviz-stats", "matplotlib", "jinja2", "weasyprint"),
)


class InputFile(Record):
    file: str
    sha256: str
    rows: int | None = None
    """None for the spec."""


class Provenance(Record):
    inputs: tuple[InputFile, ...]
    versions: dict[str, str]
    platform: str
    command: str
    started: datetime
    git_commit: str | None = None
    """Of the repository that holds the spec, if there is one."""
    git_dirty: bool | None = None
    """Whether the spec had uncommitted changes."""

    @staticmethod
    def now(inputs: tuple[InputFile, ...], command: str) -> "Provenance":
        return Provenance(
            inputs=inputs,
            versions={"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
            platform=platform.platform(),
            command=command,
            started=datetime.now(UTC).replace(microsecond=0),
        )
