"""Settings of a check of sequential residuals."""

from typing import Annotated

from pydantic import AfterValidator, Field

from jmreport.spec.checks.reference import SimulatedCheck
from jmreport.spec.fields import EndpointName, distinct

Ordering = Annotated[
    tuple[EndpointName, ...], Field(min_length=1), AfterValidator(lambda names: distinct(names))
]


class SequentialSettings(SimulatedCheck):
    orderings: Annotated[
        tuple[Ordering, ...], AfterValidator(lambda orderings: distinct(orderings))
    ] = Field(default=(), min_length=1)
    """The endpoints in the spec's order, unless given."""
