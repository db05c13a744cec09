"""What the fitted observation process found, and when events are looked for."""

from typing import Literal

from jmreport.results.base import Number, Numbers, Record


class DependenceRecord(Record):
    decision: str
    """soon, late, leaving, stopping or missing."""
    cell: str
    """The endpoint that is missing, or empty."""
    endpoint: str
    aspect: str
    """last, change or earlier."""
    p_value: Number
    visits: tuple[int, ...]
    """In each fifth of the visits, by the aspect. Tied values stay together."""
    observed: Numbers
    """The share of each group in which the decision was made."""
    fitted: Numbers


class ObservationRecord(Record):
    p_value: Number
    """Of no decision resting on any value. None where nothing could be tested."""
    dependences: tuple[DependenceRecord, ...]
    """If there are any, replicates are simulated visit by visit."""
    visits_at_events: int


class LooksRecord(Record):
    """How the replicates find an event that is known only to lie between two looks."""

    made: Literal["visits", "schedule"]
    """At each of the replicate's own visits, or by a schedule built from the observed intervals."""
    endpoints: tuple[str, ...]
    """Those on whose visits the looks fall. A schedule may have none."""
    groups: int
    """Of subjects who keep their own rate of looks."""
