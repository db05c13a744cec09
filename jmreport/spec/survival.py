"""Follow-up, and the hazard of each event."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from jmreport.errors import RefusalError, quoted
from jmreport.model.associations import ASSOCIATIONS
from jmreport.model.baselines import BASELINES
from jmreport.spec.fields import (
    EndpointName,
    Levels,
    Named,
    Section,
    Several,
    Text,
    choose,
    not_supported,
)
from jmreport.spec.formula import parse_formula
from jmreport.spec.levels import level_key
from jmreport.spec.sources import Source


def _is_form(form: str) -> str:
    return choose(form, "association", ASSOCIATIONS, ("slope", "area", "random_effects"))


Forms = Annotated[Several[Annotated[str, AfterValidator(_is_form)]], Field(min_length=1)]


class EventSettings(Section):
    unsupported = ("strata",)

    status: Levels = Field(min_length=1)
    formula: Text = "~ 1"
    baseline: str = "weibull"
    association: dict[EndpointName, Forms] = Field(default_factory=dict)

    @field_validator("formula")
    @classmethod
    def _is_one_sided(cls, text: str) -> str:
        formula = parse_formula(text)
        if formula.response is not None:
            remedy = "Start it at the `~`: `time` and `status` give the outcome."
            raise RefusalError("An event's formula takes no response.", remedy)
        if not formula.intercept:
            remedy = "Remove the `0` or `- 1`."
            raise RefusalError("The baseline hazard always has an intercept.", remedy)
        return text

    @field_validator("baseline", mode="before")
    @classmethod
    def _is_baseline(cls, given: object) -> object:
        settings = given if isinstance(given, dict) else {"kind": given}
        for key in settings:
            choose(key, "key", ("kind", "knots"))
        kind = str(settings.get("kind", "weibull"))
        choose(kind, "baseline", BASELINES, ("exponential", "piecewise", "spline"))
        if "knots" in settings:
            raise not_supported("A baseline with `knots`", "Remove them.")
        return kind


class Survival(Section):
    data: Source | None = None
    """Never None in a loaded spec."""
    entry: Text | None = None
    time: Text
    status: Text
    censored: Levels = ()
    events: Named[EventSettings] = Field(min_length=1)

    @model_validator(mode="after")
    def _each_status_has_one_meaning(self) -> Self:
        meanings = dict.fromkeys(map(level_key, self.censored), "censored")
        for name, event in self.events.items():
            for status in event.status:
                if other := meanings.get(level_key(status)):
                    cause = f"The status {quoted(status)} is listed under both {other} and {name}."
                    raise RefusalError(cause, "List each status once.")
                meanings[level_key(status)] = name
        return self
