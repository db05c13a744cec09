"""Settings of a check of the dependence between endpoints' residuals."""

from typing import Literal, get_args

from pydantic import Field

from jmreport.spec.checks.reference import SimulatedCheck, Target
from jmreport.spec.fields import EndpointName, Several

Measure = Literal["pearson", "spearman", "upper_tail", "lower_tail", "distance"]


class AssociationSettings(SimulatedCheck):
    endpoints: Several[EndpointName] = Field(default=(), min_length=2)
    """All of them, unless given."""
    target: Target = "population"
    statistics: Several[Measure] = Field(default=get_args(Measure), min_length=1)
    pairing: Literal["auto", "visit", "subject"] = "auto"
