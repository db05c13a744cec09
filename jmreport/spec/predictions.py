"""Settings of risk predictions at landmark times."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from jmreport.errors import RefusalError
from jmreport.spec import limits
from jmreport.spec.fields import EndpointName, Keyed, Section, Several, Text
from jmreport.spec.sources import OccurrenceSource, Source, SubjectSource, VisitSource


class NewPatients(Section):
    subjects: SubjectSource | None = None
    visits: VisitSource | None = None
    endpoints: Keyed[EndpointName, Source] = Field(default_factory=dict)
    recurrent: Keyed[Text, OccurrenceSource] = Field(
        default_factory=dict, exclude_if=lambda given: not given
    )
    no_occurrences: Several[Text] = Field(default=(), exclude_if=lambda given: not given)
    """The recurrent events that none of these patients has had."""

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.subjects or self.visits or self.endpoints):
            remedy = "Give `subjects`, `visits` or both, or remove `data`."
            raise RefusalError("The new patients have no source.", remedy)
        return self


class PredictionSettings(Section):
    landmarks: Several[Annotated[float, Field(ge=0)]] = Field(min_length=1)
    window: float = Field(gt=0)
    parameters: Literal["posterior", "estimates"] = "posterior"
    subjects: Annotated[Several[Text], Field(min_length=1)] | None = None
    """Everyone, unless given."""
    data: NewPatients | None = None
    folds: int | None = Field(default=None, ge=2, le=limits.FOLDS)

    @field_validator("landmarks")
    @classmethod
    def _few_and_in_order(cls, landmarks: tuple[float, ...]) -> tuple[float, ...]:
        if len(landmarks) > limits.LANDMARKS:
            raise RefusalError(f"There are more than {limits.LANDMARKS} landmarks.", "Use fewer.")
        return tuple(sorted(landmarks))

    @field_validator("data", mode="before")
    @classmethod
    def _one_source_may_stand_alone(cls, given: object) -> object:
        if not isinstance(given, dict) or given.keys().isdisjoint(Source.model_fields):
            return given
        if not given.keys().isdisjoint(NewPatients.model_fields):
            remedy = "Indent `file` and `id` under `subjects` or `visits`."
            raise RefusalError("This mixes one source's keys with named sources.", remedy)
        return {"visits" if given.get("time") or given.get("wide") else "subjects": given}

    @model_validator(mode="after")
    def _folds_split_the_study(self) -> Self:
        if self.folds is not None and self.data is not None:
            cause = "New patients are already out of sample, so they take no `folds`."
            raise RefusalError(cause, "Remove `folds` or `data`.")
        return self
