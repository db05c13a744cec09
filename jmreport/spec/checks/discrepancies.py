"""Settings of a check of the user's own statistic."""

from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from jmreport.errors import RefusalError
from jmreport.spec.checks.reference import SimulatedCheck
from jmreport.spec.fields import Several, Text, parsed_by
from jmreport.spec.syntax.expression import parse_statistic


class DiscrepancySettings(SimulatedCheck):
    statistic: Annotated[Text, parsed_by(parse_statistic)]
    target: Literal["population", "conditional"] = "population"
    by: Several[Text] = ()
    alternative: Literal["two_sided", "greater", "less"] = "two_sided"
    question: Text | None = None

    @classmethod
    def default_reference(cls, given: dict[str, Any]) -> str:
        return "fixed" if given.get("target") == "conditional" else "refit"

    @model_validator(mode="after")
    def _conditional_is_not_refitted(self) -> Self:
        if self.target == "conditional" and self.reference == "refit":
            raise RefusalError(
                "A conditional discrepancy reuses each subject's own effects, so it cannot take "
                "`reference: refit`.",
                "Use `reference: fixed` or `posterior`, or `target: population`.",
            )
        return self
