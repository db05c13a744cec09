"""The nonparametric estimate of incidence, where events are known only within intervals."""

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import FollowUp

TOLERANCE, MOST_STEPS = 1e-7, 2000
# Keeps the intervals after an emptied risk set from having no chance at all.
LEAST_SURVIVING = 1e-9


def interval_incidence(follow_up: FollowUp, n_causes: int, since: float, times: Floats) -> Floats:
    """(causes, times), among those event-free at `since`: Turnbull's estimate, by EM in hazards.

    An event of cause k in (a, t] is shared among the points s in that interval as S(s−) hₖ(s), and
    hₖ(s) is then the events' shares at s over the expected number at risk. With exact times that is
    Aalen-Johansen. The points are the ends of the intervals and the entries, so an event counts at
    the latest time that the data allow.
    """
    ended = ~follow_up.censored
    cause, time, after = (a[ended] for a in (follow_up.cause, follow_up.time, follow_up.last_free))
    points = np.unique(np.concatenate([time, follow_up.entry[follow_up.entry > 0]]))
    size, stop = len(points) + 1, np.searchsorted(points, time, "right")
    start = np.minimum(np.searchsorted(points, after, "right"), stop - 1)
    start, stop = start + cause * size, stop + cause * size
    entered = np.searchsorted(np.sort(follow_up.entry), points)
    staying = entered - np.searchsorted(np.sort(follow_up.time[~ended]), points)
    mass = np.ones((n_causes, size))
    for _ in range(MOST_STEPS):
        tails = np.cumsum(mass[:, ::-1], axis=1)[:, ::-1].ravel()
        weights = 1 / np.maximum(tails[start] - tails[stop], 1e-300)
        steps = np.bincount(start, weights, mass.size) - np.bincount(stop, weights, mass.size)
        events = np.maximum(mass * np.cumsum(steps.reshape(mass.shape), axis=1), 0)[:, :-1]
        total = events.sum(axis=0)
        at_risk = np.maximum(staying - (np.cumsum(total) - total), total)
        hazards = events / np.maximum(at_risk, 1e-300)
        mass, before = np.pad(_masses(hazards), ((0, 0), (0, 1))), mass
        if np.abs(np.cumsum(mass - before, axis=1)).max() < TOLERANCE:
            break
    incidence = np.cumulative_sum(_masses(hazards * (points > since)), axis=1, include_initial=True)
    return np.asarray(np.minimum(incidence[:, np.searchsorted(points, times, "right")], 1))


def _masses(hazards: Floats) -> Floats:
    surviving = np.maximum(1 - hazards.sum(axis=0), LEAST_SURVIVING)
    return np.asarray(hazards * np.cumulative_prod(surviving, include_initial=True)[:-1])
