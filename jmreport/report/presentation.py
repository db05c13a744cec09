"""What a study's `report` section adds to its results."""

from dataclasses import dataclass, field

from jmreport.results.base import Record
from jmreport.results.provenance import Correction


class Criterion(Record):
    name: str
    kind: str
    checks: tuple[str, ...] = ()
    of: str | None = None
    under: str | None = None
    prediction: str | None = None
    at_most: float | None = None
    at_least: float | None = None


class Context(Record):
    question: str
    use: str | None = None
    influence: str | None = None
    consequence: str | None = None
    criteria: tuple[Criterion, ...] = ()


@dataclass(frozen=True)
class Presentation:
    paper: str = "a4"
    logo: str | None = None
    """As a data URI."""
    sign_off: dict[str, str | None] = field(default_factory=dict)
    """Names, by role."""
    comments: dict[str, str] = field(default_factory=dict)
    """By the id of the check or section that each concerns."""
    templates: dict[str, str] = field(default_factory=dict)
    """Sources, by the name of the built-in template that each replaces."""
    corrections: tuple[Correction, ...] = ()
    """If there are any, `templates` are those of the last."""
    subjects: str = "all"
    """With `none`, the report holds no single subject's data."""
    context: Context | None = None
    of_another_release: bool = False
    """The run was made by one, and so were its templates."""
    skipped: tuple[str, ...] = ()
    """The study's templates that this release could not use."""
