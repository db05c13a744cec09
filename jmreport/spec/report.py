"""The `report` section: how the report looks, and what its authors add to it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from jmreport.errors import RefusalError
from jmreport.spec.fields import Keyed, Section, Text, distinct


def _at_most(length: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text) > length:
            raise RefusalError(f"This is longer than {length:,} characters.", "Shorten it.")
        return text

    return AfterValidator(check)


Line = Annotated[Text, _at_most(200)]
Comment = Annotated[Text, _at_most(4_000)]


def _roles_alone(given: object) -> object:
    if isinstance(given, list) and all(isinstance(role, str) for role in given):
        return dict.fromkeys(distinct(given))
    return given


class ReportSettings(Section):
    paper: Literal["a4", "letter"] = "a4"
    logo: Text | None = None
    """A PNG, JPEG or SVG file."""
    sign_off: Annotated[Keyed[Line, Line | None], BeforeValidator(_roles_alone)] = Field(
        default_factory=dict
    )
    """A name for each role, if known. A list gives the roles alone."""
    comments: Keyed[str, Comment] = Field(default_factory=dict)
    """By the id of a check, deletion or prediction, or `summary`, `model` or `posterior`."""
    templates: Text | None = None
    """A folder whose files replace the built-in templates of the same name."""
    subjects: Literal["all", "none"] = "all"
    """`none` keeps every single subject's id and data out of the report."""
