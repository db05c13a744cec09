"""What the fitted observation process found."""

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
