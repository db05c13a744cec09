"""The `report` section: how the report looks, and what its authors add to it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from jmreport.errors import RefusalError
from jmreport.spec.fields import Keyed, Section, Text


def _at_most(length: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text) > length:
            raise RefusalError(f"This is longer than {length:,} characters.", "Shorten it.")
        return text

    return AfterValidator(check)


Line = Annotated[Text, _at_most(200)]
Comment = Annotated[Text, _at_most(4_000)]


class Signatory(Section):
    role: Line
    name: Line | None = None


class ReportSettings(Section):
    paper: Literal["a4", "letter"] = "a4"
    logo: Text | None = None
    """A PNG, JPEG or SVG file."""
    sign_off: tuple[Signatory, ...] = ()
    comments: Keyed[str, Comment] = Field(default_factory=dict)
    """By the id of a check, deletion or prediction, or `summary`, `model` or `posterior`."""
    templates: Text | None = None
    """A folder whose files replace the built-in templates of the same name."""
