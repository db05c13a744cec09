"""Settings of an analysis of influence by deletion."""

from typing import Literal, Self

from pydantic import field_validator, model_validator

from jmreport.errors import RefusalError, quoted
from jmreport.spec.fields import Section, Text

SUBJECT = "subject"


class DeletionSettings(Section):
    kind: Literal["conditional", "full", "risk_set"] = "conditional"
    ties: Literal["efron", "breslow"] = "efron"
    unit: Text = SUBJECT
    refit: Literal["all"] | int = "all"

    @field_validator("refit", mode="before")
    @classmethod
    def _is_all_or_a_count(cls, given: object) -> object:
        text = str(given)
        if text == "all":
            return text
        if not (text.isascii() and text.isdigit() and len(text) < 10):
            remedy = "Write `all`, or how many of the largest one-step shifts to refit."
            raise RefusalError(f"{quoted(text)} is neither `all` nor a whole number.", remedy)
        return int(text)

    @model_validator(mode="after")
    def _ties_belong_to_risk_sets(self) -> Self:
        if self.ties != "efron" and self.kind != "risk_set":
            raise RefusalError("`ties` applies only to `kind: risk_set`.", "Remove it.")
        return self
