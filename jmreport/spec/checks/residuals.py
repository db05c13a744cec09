"""Settings of a check of randomized quantile residuals."""

from pydantic import Field

from jmreport.spec.checks.reference import SimulatedCheck, Target
from jmreport.spec.fields import EndpointName, Several, Text

BUILT_IN_AXES = ("time", "fitted")
"""Every other entry of `against` is a column."""


class ResidualSettings(SimulatedCheck):
    target: Target = "population"
    endpoints: Several[EndpointName] = Field(default=(), min_length=1)
    """All of them, unless given."""
    against: Several[Text] = BUILT_IN_AXES
    by: Several[Text] = ()
