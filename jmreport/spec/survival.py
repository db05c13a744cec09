"""Follow-up, and the hazard of each event."""

import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from jmreport.errors import RefusalError, quoted
from jmreport.model.hazards.associations import ASSOCIATIONS
from jmreport.model.hazards.baselines import BASELINES
from jmreport.spec.fields import (
    Levels,
    Named,
    OwnerName,
    Section,
    Several,
    Text,
    choose,
    one_of,
    parsed_by,
)
from jmreport.spec.sources import OccurrenceSource, Source
from jmreport.spec.syntax.expression import NUMBER
from jmreport.spec.syntax.formula import Formula, Variable, parse_formula
from jmreport.spec.syntax.levels import level_key
from jmreport.spec.syntax.times import TimeText

MOST_KNOTS = 30
EXACT = "exact"
"""As an event's `after`, it says that every time of that event is exact."""


class AssociationForm(NamedTuple):
    form: str
    lag: float
    by: Formula | None


def split_form(text: str) -> AssociationForm:
    """`value(lag=1):drug` is the form `value`, one unit of time earlier, times the columns of the
    term `drug`."""
    if text.count("(") != text.count(")") and "`" not in text:
        remedy = 'Between [ and ], put quotes around one that holds a comma: "value:ns(time, 2)".'
        raise RefusalError(f"The brackets of {quoted(text)} do not pair up.", remedy)
    head, colon, by = text.partition(":")
    form, bracket, options = head.partition("(")
    if any(sign in form + options.partition(")")[2] for sign in "*+"):
        cause = f"{quoted(text)} is not one association."
        raise RefusalError(cause, "List each, as in [value, slope, value:drug].")
    form = choose(form.strip(), "association", ASSOCIATIONS)
    lag = _lag(form, options) if bracket else 0.0
    if not colon:
        return AssociationForm(form, lag, None)
    formula = parse_formula(f"~ {by}", in_hazard=True)
    if len(formula.terms) != 1 or formula.offsets or not formula.intercept:
        raise RefusalError(f"{quoted(by)} is not one term.", f"Write it as in {form}:drug.")
    return AssociationForm(form, lag, formula)


def _lag(form: str, options: str) -> float:
    if not ASSOCIATIONS[form].follows_trajectory:
        raise RefusalError(f"`{form}` does not change with time, so has no lag.", "Remove it.")
    if not (found := re.fullmatch(rf"\s*lag\s*=\s*({NUMBER})\s*\)\s*", options)):
        cause = f"{form}() takes only `lag`, which is a number of 0 or more."
        raise RefusalError(cause, f"Write it as in {form}(lag=0.5), in the unit of the times.")
    return float(found[1])


def _joined_form(given: object) -> object:
    """YAML reads `[value: drug]` as a list that holds a mapping."""
    if isinstance(given, dict) and len(given) == 1:
        return "".join(f"{form}:{by}" for form, by in given.items())
    return given


FormText = Annotated[Text, parsed_by(split_form), BeforeValidator(_joined_form)]
Forms = Annotated[Several[FormText], Field(min_length=1)]


class BaselineSettings(Section):
    kind: Annotated[str, one_of("baseline", BASELINES)] = "weibull"
    knots: int | tuple[float, ...] | None = None
    """The inner knots, or how many to place at quantiles of the event times."""

    @field_validator("knots", mode="wrap")
    @classmethod
    def _are_knots(cls, given: object, read: ValidatorFunctionWrapHandler) -> object:
        remedy = f"Give up to {MOST_KNOTS} rising times, as in [2, 5], or just their number."
        try:
            knots = read(given)
        except ValidationError:
            raise RefusalError("`knots` is neither a whole number nor a list.", remedy) from None
        if isinstance(knots, tuple) and list(knots) != sorted(set(knots)):
            raise RefusalError("The knots do not rise.", remedy)
        if not 0 <= (count := len(knots) if isinstance(knots, tuple) else knots or 0) <= MOST_KNOTS:
            raise RefusalError(f"A baseline cannot have {count} knots.", remedy)
        return knots

    @model_validator(mode="after")
    def _takes_knots(self) -> Self:
        if self.knots is not None and not BASELINES[self.kind].most_knots:
            remedy = "Remove them, or choose `piecewise` or `spline`."
            raise RefusalError(f"The {self.kind} baseline takes no `knots`.", remedy)
        return self


class HazardSettings(Section):
    """What terminal and recurrent events share."""

    formula: Text = "~ 1"
    strata: Several[Text] = ()
    baseline: BaselineSettings = Field(default_factory=BaselineSettings)
    association: dict[OwnerName, Forms] = Field(default_factory=dict)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Of its formula, and of what its associations differ by."""
        crossed = (split_form(text).by for texts in self.association.values() for text in texts)
        formulas = (parse_formula(self.formula, in_hazard=True), *filter(None, crossed))
        return tuple(v for formula in formulas for v in (*formula.variables, *formula.offsets))

    @property
    def columns(self) -> tuple[str, ...]:
        named = (column for variable in self.variables for column in variable.columns)
        return tuple(dict.fromkeys((*named, *self.strata)))

    def follows_trajectory(self, endpoint: str) -> bool:
        forms = (split_form(text).form for text in self.association.get(endpoint, ()))
        return any(ASSOCIATIONS[form].follows_trajectory for form in forms)

    @field_validator("formula")
    @classmethod
    def _is_one_sided(cls, text: str) -> str:
        formula = parse_formula(text, in_hazard=True)
        if formula.response is not None:
            remedy = "Start it at the `~`: `time` and `status` give the outcome."
            raise RefusalError("An event's formula takes no response.", remedy)
        if not formula.intercept:
            remedy = "Remove the `0` or `- 1`."
            raise RefusalError("The baseline hazard always has an intercept.", remedy)
        return text

    @field_validator("baseline", mode="before")
    @classmethod
    def _kind_may_stand_alone(cls, given: object) -> object:
        return given if isinstance(given, dict) else {"kind": given}


class _Ending(Section):
    status: Levels = Field(min_length=1)
    after: TimeText | None = None
    """The last time known to be free of this event, or EXACT."""

    @field_validator("after")
    @classmethod
    def _exact_in_any_case(cls, text: str | None) -> str | None:
        return EXACT if text and text.casefold() == EXACT else text


class EventSettings(HazardSettings, _Ending):
    """A terminal event. The order of its bases puts `status` first in a resolved spec."""


class RecurrentSettings(HazardSettings):
    data: OccurrenceSource
    timescale: Literal["total", "gap"] = "total"


class Survival(Section):
    data: Source | None = None
    """Never None in a loaded spec."""
    entry: TimeText | None = None
    time: TimeText
    status: Text | None = None
    censored: Levels = ()
    events: Named[EventSettings] = Field(default_factory=dict)
    """The terminal ones. Only a study of recurrent events may have none, and then no `status`."""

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
