"""Settings of an analysis of influence by deletion."""

from typing import Literal, Self

from pydantic import field_validator, model_validator

from jmreport.errors import RefusalError, quoted
from jmreport.spec.fields import Section, Text

SUBJECT = "subject"
TABLE_COLUMNS = (
    *("parameter", "shift", "shift_one_step", "converged", "failure", "se"),
    *("score_residual", "score_own_event", "score_at_risk"),
)
"""The table of deletions holds these beside a column that is named after the unit."""


class DeletionSettings(Section):
    kind: Literal["conditional", "full", "risk_set"] = "conditional"
    ties: Literal["efron", "breslow"] = "efron"
    unit: Text = SUBJECT
    refit: Literal["all"] | int = "all"

    @field_validator("unit")
    @classmethod
    def _has_a_name_of_its_own(cls, unit: str) -> str:
        if unit.casefold() in TABLE_COLUMNS:
            cause = f"The table of deletions has a column {quoted(unit.casefold())} of its own."
            raise RefusalError(cause, "Rename the column in the data.")
        return unit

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
