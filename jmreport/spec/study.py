"""The whole spec, and the defaults that one section takes from another."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from jmreport.errors import RefusalError, quoted
from jmreport.spec import limits
from jmreport.spec.answer.alternatives import Alternatives
from jmreport.spec.answer.estimands import EstimandSettings, TippingSettings
from jmreport.spec.checks.associations import AssociationSettings
from jmreport.spec.checks.discrepancies import DiscrepancySettings
from jmreport.spec.checks.reference import AutomaticChecks, Refits
from jmreport.spec.checks.residuals import ResidualSettings
from jmreport.spec.checks.sequential import SequentialSettings
from jmreport.spec.deletions import DeletionSettings
from jmreport.spec.document import KeyPath
from jmreport.spec.endpoints import EndpointSettings
from jmreport.spec.fields import (
    Keyed,
    Named,
    Section,
    Several,
    Text,
    as_list,
    choose,
    not_supported,
)
from jmreport.spec.posterior import EstimatesSettings, PosteriorSettings
from jmreport.spec.predictions import PredictionSettings
from jmreport.spec.report import ReportSettings
from jmreport.spec.sources import Data
from jmreport.spec.survival import HazardSettings, RecurrentSettings, Survival

FORMAT_VERSION = 1
SIMULATED_CHECKS = ("residuals", "associations", "sequential", "discrepancies")
_NAMED_PARTS = (*SIMULATED_CHECKS, "deletions", "predictions")
_EVENT_CHECKS = (
    "incidence",
    "proportional_hazards",
    "form",
    "association",
    "last_visit",
    "mean_count",
    "counts",
    "time_scale",
)
_FIXED_PARTS = (
    *("summary", "model", "estimands", "alternatives", "repairs", "posterior"),
    *("effects.distribution", "dropout.outcomes"),
    *(f"events.{name}" for name in _EVENT_CHECKS),
)
_FOLDER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}(?<!\.)")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


class StudyHeader(Section):
    id: str
    title: Text
    version: Text
    protocol: Text | None = None
    authors: Several[Text] = ()
    date: Text | None = None
    purpose: Text | None = None
    chosen_on_data: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = Field(
        default=(), exclude_if=lambda v: not v
    )
    """The changes that were made to the prespecified model after seeing these data."""

    @field_validator("id")
    @classmethod
    def _can_name_a_folder(cls, name: str) -> str:
        if not _FOLDER_NAME.fullmatch(name) or _WINDOWS_DEVICE.fullmatch(name):
            raise RefusalError(
                f"The id {quoted(name)} cannot name a folder on every system.",
                "Use up to 64 letters (A to Z) and digits, with `_`, `-` or `.` between them.",
            )
        return name


class Seeds(Section):
    master: int = Field(ge=0, lt=2**128)
    randomizations: int = Field(default=20, ge=1, le=limits.RANDOMIZATIONS)


class Spec(Section):
    jmreport: int
    study: StudyHeader
    seeds: Seeds
    data: Data
    endpoints: Named[EndpointSettings] = Field(default_factory=dict)
    dependence: Literal["correlated", "independent", "copula"] = "correlated"
    survival: Survival | None = None
    recurrent: Named[RecurrentSettings] = Field(default_factory=dict, exclude_if=lambda v: not v)
    fixed: Keyed[Text, float] = Field(default_factory=dict)
    estimands: Named[EstimandSettings] = Field(default_factory=dict)
    """The first is the primary one."""
    alternatives: Alternatives = Field(default_factory=dict)
    """In a loaded spec, each holds all that differs once both models have their defaults."""
    tipping_points: Named[TippingSettings] = Field(default_factory=dict)
    residuals: Named[ResidualSettings] = Field(default_factory=dict)
    associations: Named[AssociationSettings] = Field(default_factory=dict)
    sequential: Named[SequentialSettings] = Field(default_factory=dict)
    discrepancies: Named[DiscrepancySettings] = Field(default_factory=dict)
    deletions: Named[DeletionSettings] = Field(default_factory=dict)
    automatic_checks: AutomaticChecks = Field(default_factory=AutomaticChecks)
    refits: Refits = Field(default="auto", exclude_if=lambda v: v == "auto")
    """The estimator behind every `refit` reference."""
    repairs: Literal["auto", "always", "none"] = "auto"
    """`auto` tries them after a flag that survives adjustment."""
    estimates: EstimatesSettings | None = None
    posterior: PosteriorSettings | None = None
    """Never None in a loaded spec that needs a posterior."""
    predictions: Named[PredictionSettings] = Field(default_factory=dict)
    report: ReportSettings = Field(default_factory=ReportSettings)

    @model_validator(mode="before")
    @classmethod
    def _follow_imports(cls, given: Any) -> Any:
        """Imported estimates are checked as they stand, so no default may ask for a fit."""
        if not isinstance(given, dict):
            return given
        given = given | {key: {} for key in ("estimates", "posterior") if given.get(key, 0) is None}
        if "estimates" not in given:
            return given
        defaults = {section: {"reference": "fixed"} for section in SIMULATED_CHECKS}
        if not (isinstance(given.get("posterior"), dict) and given["posterior"].get("file")):
            defaults["predictions"] = {"parameters": "estimates"}
        for section, keys in defaults.items():
            if isinstance(named := given.get(section), dict):
                given[section] = {name: _with_keys(each, keys) for name, each in named.items()}
        automatic = _with_keys(given.get("automatic_checks"), {"reference": "fixed"})
        return {"repairs": "none"} | given | {"automatic_checks": automatic}

    @field_validator("jmreport")
    @classmethod
    def _is_this_format(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise not_supported(f"Format version {version}", f"Write `jmreport: {FORMAT_VERSION}`.")
        return version

    @field_validator("report")
    @classmethod
    def _comments_have_a_place(cls, report: ReportSettings, info: ValidationInfo) -> ReportSettings:
        # A section that is itself in error is absent, and its names are not known.
        if all(section in info.data for section in _NAMED_PARTS):
            named = [f"{section}.{name}" for section in _NAMED_PARTS for name in info.data[section]]
            for place in report.comments:
                choose(place, "check or section", (*named, *_FIXED_PARTS))
        return report

    @property
    def hazards(self) -> dict[str, HazardSettings]:
        """Every event, in the order of their indices: the terminal ones, then the recurrent."""
        return {**(self.survival.events if self.survival else {}), **self.recurrent}

    def hazard_key(self, name: str) -> tuple[str, ...]:
        """Where an event's settings stand."""
        return ("recurrent", name) if name in self.recurrent else ("survival", "events", name)

    def references(self) -> Iterator[tuple[KeyPath, str]]:
        """Each check's reference, with the key that sets it."""
        for section in SIMULATED_CHECKS:
            for name, check in getattr(self, section).items():
                yield (section, name, "reference"), check.reference
        yield ("automatic_checks", "reference"), self.automatic_checks.reference

    def check_ids(self) -> list[str]:
        """Of all the checks that it can have. The data decide whether some automatic ones apply."""
        ids = [f"{kind}.{name}" for kind in SIMULATED_CHECKS for name in getattr(self, kind)]
        if self.automatic_checks.reference == "none":
            return ids
        terminal = bool(self.survival and self.survival.events)
        has_effects = bool(self.recurrent) or any(e.random for e in self.endpoints.values())
        needs = {"incidence": terminal, "last_visit": terminal and bool(self.endpoints)}
        needs |= dict.fromkeys(("mean_count", "counts", "time_scale"), bool(self.recurrent))
        needs["association"] = bool(self.hazards) and has_effects
        ids += [f"events.{name}" for name in _EVENT_CHECKS if needs.get(name, self.hazards)]
        return (
            ids
            + ["effects.distribution"] * has_effects
            + ["dropout.outcomes"] * bool(self.endpoints)
        )

    def posterior_uses(self) -> list[KeyPath]:
        """The keys that ask for a posterior."""
        choices = dict(self.references())
        for name, prediction in self.predictions.items():
            choices["predictions", name, "parameters"] = prediction.parameters
        return [key for key, choice in choices.items() if choice == "posterior"]

    def resolved(self) -> Self:
        sampled = self.estimates is None and self.posterior_uses()
        names = tuple(self.endpoints)
        subjects, visits = self.data.subjects, self.data.visits
        return self.model_copy(
            update={
                "endpoints": {
                    name: _filled(endpoint, label=name, data=visits or subjects)
                    for name, endpoint in self.endpoints.items()
                },
                "survival": self.survival and _filled(self.survival, data=subjects or visits),
                "residuals": _all_filled(self.residuals, endpoints=names),
                "associations": _all_filled(self.associations, endpoints=names),
                "sequential": _all_filled(self.sequential, orderings=(names,)),
                "posterior": self.posterior or (PosteriorSettings() if sampled else None),
            }
        )


def _with_keys(given: object, defaults: dict[str, str]) -> object:
    """Of a section that has not been validated yet."""
    given = {} if given is None else given
    return defaults | given if isinstance(given, dict) else given


def _filled[S: Section](section: S, **defaults: object) -> S:
    absent = {key: value for key, value in defaults.items() if not getattr(section, key)}
    return section.model_copy(update=absent)


def _all_filled[S: Section](sections: dict[str, S], **defaults: object) -> dict[str, S]:
    return {name: _filled(section, **defaults) for name, section in sections.items()}
