"""Settings that all checks against simulated data share."""

from typing import Annotated, Any, Literal

from pydantic import Field

from jmreport.spec import limits
from jmreport.spec.fields import Section, Several, Text

Target = Literal["population", "conditional", "sequential"]
Refits = Literal["auto", "exact", "working"]
Replicates = Annotated[int, Field(ge=1, le=limits.REPLICATES)]
Level = Annotated[float, Field(ge=0.5, lt=1)]


def default_replicates(reference: object) -> int:
    return 200 if reference == "refit" else 1000


class SimulatedCheck(Section):
    reference: Literal["refit", "fixed", "posterior"] = "refit"
    replicates: Replicates = 200
    level: Level = 0.95
    prespecified: bool = True

    @classmethod
    def default_reference(cls, given: dict[str, Any]) -> str:
        return "refit"

    @classmethod
    def defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        reference = given.get("reference", cls.default_reference(given))
        return {"reference": reference, "replicates": default_replicates(reference)}


class AutomaticChecks(Section):
    """The checks of the hazards, the random effects and dropout that every report carries."""

    reference: Literal["refit", "fixed", "posterior", "none"] = "refit"
    replicates: Replicates = 200
    level: Level = 0.95
    by: Several[Text] = ()
    """Columns within whose groups the incidence is checked, beside the hazards' own factors."""

    @classmethod
    def defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"replicates": default_replicates(given.get("reference", "refit"))}
