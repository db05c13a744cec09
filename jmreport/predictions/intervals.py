"""Outcomes where an event's interval holds the landmark or the window's end.

All such subjects have events, so the rest cannot be scored alone. Each event is instead given a
time, evenly at random within its interval and with no help from the model that is being judged.
"""

from collections.abc import Callable

import numpy as np

from jmreport.model.arrays import Bools, Floats
from jmreport.model.dataset import ROUNDING, FollowUp
from jmreport.predictions.outcomes import Outcomes

MOST_LEFT_TO_CHANCE = 0.15
"""Of the cases. The bias from an uneven hazard within intervals grows with this share."""


def _doubts(follow_up: FollowUp, cause: int, start: float, stop: float) -> Floats:
    """(edges, subjects): the chance of the less likely side of each time that decides an outcome.
    It is zero where the interval does not hold that time."""
    outcomes, after, found = (
        Outcomes.within(follow_up, cause, start, stop),
        follow_up.last_free,
        follow_up.time,
    )
    edges = np.repeat([[start], [outcomes.horizon]], len(found), axis=1).astype(float)
    if cause in follow_up.recurrences:
        # An occurrence within the interval may have come after the terminal event.
        edges[1] = np.where(
            outcomes.case, np.minimum(outcomes.time, found * (1 - ROUNDING)), edges[1]
        )
    held = (after < edges * (1 - ROUNDING)) & (found > edges)
    return np.asarray(
        held * np.minimum(edges - after, found - edges) / np.where(held, found - after, 1)
    )


def unknown_outcomes(follow_up: FollowUp, cause: int, start: float, stop: float) -> int:
    """How many had a terminal event in an interval that leaves open whether they were at risk at
    `start`, or whether they are cases."""
    return int(_doubts(follow_up, cause, start, stop).any(axis=0).sum())


def too_uncertain(follow_up: FollowUp, cause: int, start: float, stop: float) -> bool:
    cases = Outcomes.within(follow_up, cause, start, stop).case.sum()
    return bool(_doubts(follow_up, cause, start, stop).sum() > MOST_LEFT_TO_CHANCE * cases)


def placed_outcomes(
    follow_up: FollowUp, cause: int, start: float, stop: float, shares: Callable[[], Floats]
) -> tuple[Bools, Outcomes]:
    """Who was at risk at `start`, and their outcomes. `shares` gives a uniform number for each
    subject, and is not called if every outcome is known."""
    at_risk = np.ones(len(follow_up.time), bool)
    if unknown_outcomes(follow_up, cause, start, stop):
        times = follow_up.time - shares() * (follow_up.time - follow_up.last_free)
        seen = follow_up.until(times).recurrences
        at_risk = times > start
        placed = FollowUp(follow_up.entry, times, follow_up.cause, None, seen)
        follow_up = placed.take(np.flatnonzero(at_risk))
    return at_risk, Outcomes.within(follow_up, cause, start, stop)
