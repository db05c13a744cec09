"""The regression of one endpoint."""

import re
from math import isfinite
from typing import Annotated, Any, Self

from pydantic import ValidationInfo, field_validator, model_validator

from jmreport.errors import RefusalError, listed, quoted
from jmreport.model.families import FAMILIES
from jmreport.spec.fields import Levels, Section, Text, choose, one_of
from jmreport.spec.sources import Source
from jmreport.spec.syntax.formula import Variable, parse_formula
from jmreport.spec.syntax.levels import PLAIN_NUMBER

MOST_TRIALS = 10**9
SERIAL = ("none", "exponential", "exponential_with_noise", "unstructured")
CONSTANT_SPREAD = "~ 1"
_NO_NAME = re.compile(r"[\W\d]*(?:e[-+]?\d+|inf|nan)?", re.IGNORECASE)


def _families_with_a_scale() -> list[str]:
    made = (family(family.links[0]) for family in FAMILIES.values())
    return [family.name for family in made if any(each.scale for each in family.parameters)]


class Limits(Section):
    """Each is a number or a column, in the measured column's units. Cells may give others."""

    lower: float | Text | None = None
    upper: float | Text | None = None

    @property
    def columns(self) -> list[str]:
        return [limit for limit in (self.lower, self.upper) if isinstance(limit, str)]

    @field_validator("lower", "upper", mode="before")
    @classmethod
    def _is_number_or_column(cls, given: object) -> object:
        text = str(given).strip().replace("−", "-")
        if PLAIN_NUMBER.fullmatch(text) and isfinite(float(text)):
            return float(text)
        if given is not None and (not isinstance(given, str) or _NO_NAME.fullmatch(text)):
            remedy = "Give a number with a decimal point, such as 0.7, or the name of a column."
            raise RefusalError(f"{quoted(text)} is no limit.", remedy)
        return given

    @model_validator(mode="after")
    def _leave_room(self) -> Self:
        lower, upper = self.lower, self.upper
        if isinstance(lower, float) and isinstance(upper, float) and lower >= upper:
            cause = f"The lower limit, {lower:g}, is not below the upper, {upper:g}."
            raise RefusalError(cause, "Give both in the measured column's own units.")
        return self


class EndpointSettings(Section):
    family: Annotated[str, one_of("family", FAMILIES)]
    link: str = ""
    formula: Text
    random: Text | None = None
    serial: Annotated[str, one_of("serial correlation", SERIAL)] = "none"
    spread: Text = CONSTANT_SPREAD
    limits: Limits | None = None
    levels: Levels = ()
    trials: Text | None = None
    """A column, or a whole number."""
    label: str = ""
    data: Source | None = None
    """Never None in a loaded spec."""

    @classmethod
    def defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        family = FAMILIES.get(str(given.get("family")))
        return {"link": family.links[0]} if family else {}

    @property
    def response(self) -> Variable:
        response = parse_formula(self.formula).response
        assert response is not None
        return response

    @property
    def has_spread(self) -> bool:
        return bool(parse_formula(self.spread).terms)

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

    @field_validator("spread")
    @classmethod
    def _acts_on_a_scale(cls, text: str, info: ValidationInfo) -> str:
        formula, family = parse_formula(text), FAMILIES.get(info.data.get("family", ""))
        if formula.response or formula.offsets or not formula.intercept:
            cause = "`spread` takes an intercept and terms, and no response or offset."
            raise RefusalError(cause, "Write it as in `~ time + arm`, or leave the key out.")
        if formula.terms and family and family.name not in (scaled := _families_with_a_scale()):
            cause = f"The family {family.name} has no scale or dispersion for `spread` to act on."
            raise RefusalError(cause, f"Remove `spread`, or use one of {listed(scaled)}.")
        return text

    @model_validator(mode="after")
    def _serial_suits_the_rest(self) -> Self:
        if self.serial != "none" and not FAMILIES[self.family](self.link).normal_errors:
            cause = "`serial` needs normal errors: `family: gaussian`, with the identity link."
            raise RefusalError(cause, "Remove it, or model a transformed response, such as log(y).")
        for key, given in (("random", self.random), ("spread", self.has_spread)):
            if self.serial == "unstructured" and given:
                cause = "`unstructured` already has every variance and correlation, so "
                remedy = f"Remove `{key}`, or use `serial: exponential`."
                raise RefusalError(f"{cause}it takes no `{key}`.", remedy)
        return self

    @field_validator("limits")
    @classmethod
    def _censor_independent_values(
        cls, given: Limits | None, info: ValidationInfo
    ) -> Limits | None:
        family = FAMILIES.get(info.data.get("family", ""))
        if given is not None and family and family.discrete:
            continuous = [name for name, each in FAMILIES.items() if not each.discrete]
            cause = f"`limits` censor a continuous value, and the family {family.name} is discrete."
            raise RefusalError(cause, f"Remove them, or use one of {listed(continuous)}.")
        if given is not None and info.data.get("serial", "none") != "none":
            cause = "`limits` cannot go with `serial`: censored values must be independent, given "
            remedy = "Remove one. More terms in `random` can stand in for serial correlation."
            raise RefusalError(f"{cause}the random effects.", remedy)
        return given

    @field_validator("trials", mode="before")
    @classmethod
    def _is_column_or_count(cls, given: object) -> object:
        text = str(given).strip()
        if not PLAIN_NUMBER.fullmatch(text):
            return given
        if not (1 <= float(text) <= MOST_TRIALS and float(text).is_integer()):
            remedy = f"Give a whole number from 1 to {MOST_TRIALS:,}, or the name of a column."
            raise RefusalError(f"There cannot be {text} trials.", remedy)
        return str(int(float(text)))

    @model_validator(mode="after")
    def _trials_suit_family(self) -> Self:
        if FAMILIES[self.family].takes_trials and self.trials is None:
            remedy = "Give the column that holds each row's number of trials, or a whole number."
            raise RefusalError(f"A {self.family} endpoint needs `trials`.", remedy)
        if self.trials is not None and not FAMILIES[self.family].takes_trials:
            remedy = "Remove the key, or use `family: binomial`. An exposure goes in an offset()."
            raise RefusalError(f"The family {self.family} takes no `trials`.", remedy)
        return self

    @model_validator(mode="after")
    def _levels_suit_family(self) -> Self:
        if FAMILIES[self.family].takes_levels and len(self.levels) < 2:
            cause = f"An {self.family} endpoint needs two or more `levels`."
            raise RefusalError(cause, "List them from lowest to highest.")
        if self.levels and not FAMILIES[self.family].takes_levels:
            remedy = "Remove them; for two named values, model `I(column == 'value')`."
            raise RefusalError(f"A {self.family} endpoint takes no `levels`.", remedy)
        return self
