"""What the trial is to estimate, and the tipping points of those estimates."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from jmreport.errors import RefusalError
from jmreport.spec import limits
from jmreport.spec.fields import Keyed, Levels, Section, Several, Text

_BY_ARM = ("treatment", "reference", "levels", "times")
_KEYS = {
    "mean": (*_BY_ARM, "endpoint", "among", "category", "per_trial"),
    "risk": (*_BY_ARM, "event", "since"),
    "rmst": (*_BY_ARM, "since"),
    "contrast": ("weights",),
}


class EstimandSettings(Section):
    kind: Literal["mean", "risk", "rmst", "contrast"]
    endpoint: Text | None = None
    event: Text | None = None
    """Either may be left out where the study has only one."""
    treatment: Text | None = None
    reference: Text | None = None
    levels: Levels = ()
    """Of the treatment. By default, all that the data have."""
    times: Several[float] = ()
    since: Annotated[float, Field(ge=0)] | None = None
    among: Literal["everyone", "event_free"] = "everyone"
    category: Text | None = None
    """The level of an ordinal endpoint that leads."""
    per_trial: bool = False
    weights: Keyed[Text, float] = Field(default_factory=dict)

    @field_validator("times")
    @classmethod
    def _few_and_in_order(cls, times: tuple[float, ...]) -> tuple[float, ...]:
        if len(times) > limits.ESTIMAND_TIMES:
            raise RefusalError(f"There are more than {limits.ESTIMAND_TIMES} times.", "Use fewer.")
        return tuple(sorted(times))

    @model_validator(mode="after")
    def _keys_suit_kind(self) -> Self:
        given = self.model_dump(exclude_defaults=True)
        if stray := [key for key in given if key not in ("kind", *_KEYS[self.kind])]:
            cause = f"An estimand of the kind {self.kind} takes no `{stray[0]}`."
            raise RefusalError(cause, f"Remove it. This kind takes {', '.join(_KEYS[self.kind])}.")
        if self.kind == "contrast" and not any(self.weights.values()):
            remedy = "Give each parameter's weight, as in {score.week: 8}."
            raise RefusalError("A contrast needs `weights`, and not all zero.", remedy)
        if self.kind in ("risk", "rmst") and min(self.times, default=0) <= (self.since or 0):
            cause = f"A {self.kind} needs `times`, each above {self.since or 0:g}."
            raise RefusalError(cause, "List them in the study's unit of time, as in [1, 5].")
        if self.treatment is None and (self.reference or self.levels):
            raise RefusalError("There is no `treatment` to have levels.", "Name its column.")
        return self


class TippingSettings(Section):
    estimand: Text
    level: Text
    """The arm whose leavers fare differently."""
    compared: Text | None = None
    """Where that arm is the reference: the arm whose difference from it is followed."""
    time: float | None = None
    window: Annotated[float, Field(ge=0)] | None = None
    """How long before the time a last visit still counts as having stayed."""
    shifts: Annotated[Several[float], Field(max_length=limits.SHIFTS)] = ()
