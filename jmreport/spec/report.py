"""The `report` section: how the report looks, and what its authors add to it."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from jmreport.errors import RefusalError
from jmreport.spec.fields import Keyed, Named, Section, Several, Text, distinct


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


# By kind: the keys that it needs, and those that it may have.
_KEYS = {
    "no_flag": ((), ("checks", "of")),
    "same_conclusion": (("under",), ()),
    "largest_move": (("under", "at_most"), ()),
    "overturning_set": (("at_least",), ()),
    "auc": (("prediction", "at_least"), ()),
}


class CriterionSettings(Section):
    kind: Literal["no_flag", "same_conclusion", "largest_move", "overturning_set", "auc"]
    checks: Several[Text] = Field(default=(), exclude_if=lambda ids: not ids)
    """Their ids. By default, all."""
    of: Text | None = None
    """An endpoint or event, to whose statistics it keeps."""
    under: Literal["repairs", "alternatives", "deletions"] | None = None
    prediction: Text | None = None
    at_most: Annotated[float, Field(gt=0)] | None = None
    """In the primary estimand's standard errors."""
    at_least: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _keys_suit_kind(self) -> Self:
        needed, optional = _KEYS[self.kind]
        given = self.model_dump(exclude_defaults=True)
        what = f"A criterion of the kind {self.kind}"
        if stray := [key for key in given if key not in ("kind", *needed, *optional)]:
            remedy = f"Remove it. This kind takes {', '.join((*needed, *optional))}."
            raise RefusalError(f"{what} takes no `{stray[0]}`.", remedy)
        if absent := [key for key in needed if key not in given]:
            raise RefusalError(f"{what} needs `{absent[0]}`.", "Add it, with its value.")
        if self.kind == "auc" and (self.at_least or 0) > 1:
            raise RefusalError("An AUC is at most 1.", "Write it as in `at_least: 0.75`.")
        if self.kind == "overturning_set" and (self.at_least or 0) % 1:
            raise RefusalError("`at_least` counts subjects.", "Give a whole number.")
        return self


class ContextSettings(Section):
    question: Comment
    """That the model is to help answer."""
    use: Comment | None = None
    """The context of use: the model's role and scope in answering it."""
    influence: Comment | None = None
    """The model's weight in the decision, beside other evidence."""
    consequence: Comment | None = None
    """Of a wrong decision."""
    criteria: Named[CriterionSettings] = Field(default_factory=dict)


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
    context: ContextSettings | None = None
    templates: Text | None = None
    """A folder whose files replace the built-in templates of the same name."""
    subjects: Literal["all", "none"] = "all"
    """`none` keeps every single subject's id and data out of the report."""
