"""The regression of one endpoint."""

from typing import Any, Self

from pydantic import ValidationInfo, field_validator, model_validator

from jmreport.errors import RefusalError
from jmreport.model.families import FAMILIES
from jmreport.spec.fields import Levels, Section, Text, choose
from jmreport.spec.formula import parse_formula
from jmreport.spec.sources import Source

_FAMILIES_OF_FORMAT = (
    *("student_t", "gamma", "beta", "binomial"),
    *("zero_inflated_poisson", "zero_inflated_negative_binomial"),
)


class EndpointSettings(Section):
    unsupported = ("trials",)

    family: str
    link: str = ""
    formula: Text
    random: Text | None = None
    levels: Levels = ()
    label: str = ""
    data: Source | None = None
    """Never None in a loaded spec."""

    @classmethod
    def defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        family = FAMILIES.get(str(given.get("family")))
        return {"link": family.links[0]} if family else {}

    @field_validator("family")
    @classmethod
    def _is_family(cls, family: str) -> str:
        return choose(family, "family", FAMILIES, _FAMILIES_OF_FORMAT)

    @field_validator("link")
    @classmethod
    def _suits_family(cls, link: str, info: ValidationInfo) -> str:
        family = FAMILIES.get(info.data.get("family", ""))
        return choose(link, f"{family.name} link", family.links) if family else link

    @field_validator("formula")
    @classmethod
    def _has_response(cls, text: str, info: ValidationInfo) -> str:
        formula = parse_formula(text)
        family = FAMILIES.get(info.data.get("family", ""))
        if formula.response is None:
            raise RefusalError("The formula has no response.", "Name its column left of the `~`.")
        if family and not family.takes_intercept and not formula.intercept:
            cause = f"The thresholds of an {family.name} endpoint are its intercept."
            raise RefusalError(cause, "Remove the `0` or `- 1`.")
        if not formula.intercept and not formula.terms:
            raise RefusalError("The formula has no term.", "Write `y ~ 1` for a constant mean.")
        return text

    @field_validator("random")
    @classmethod
    def _is_one_sided(cls, text: str | None) -> str | None:
        if text is not None:
            formula = parse_formula(text)
            if formula.response or formula.offsets or not (formula.intercept or formula.terms):
                cause = "`random` takes one or more terms, and no response or offset."
                raise RefusalError(cause, "Write `~ 1` or `~ time`, or leave the key out.")
        return text

    @model_validator(mode="after")
    def _levels_suit_family(self) -> Self:
        if FAMILIES[self.family].takes_levels and len(self.levels) < 2:
            cause = f"An {self.family} endpoint needs two or more `levels`."
            raise RefusalError(cause, "List them from lowest to highest.")
        if self.levels and not FAMILIES[self.family].takes_levels:
            remedy = "Remove them; for two named values, model `I(column == 'value')`."
            raise RefusalError(f"A {self.family} endpoint takes no `levels`.", remedy)
        return self
