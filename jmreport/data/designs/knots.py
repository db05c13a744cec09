"""The knots of a baseline hazard."""

import numpy as np

from jmreport.errors import RefusalError, listed
from jmreport.model.arrays import Floats
from jmreport.model.dataset import FollowUp, Occurrences
from jmreport.model.hazards.baselines import BASELINES
from jmreport.spec.survival import BaselineSettings

EVENTS_A_KNOT = 20


def baseline_knots(
    settings: BaselineSettings, follow_up: FollowUp, events: dict[str, Occurrences], to_fit: bool
) -> tuple[float, ...]:
    """With the first entry and the longest follow-up. `events` has each stratum's."""
    most, inner = BASELINES[settings.kind].most_knots, settings.knots
    if not most:
        return ()
    times = {stratum: own.time for stratum, own in events.items()}
    if inner is None:
        inner = min(most, max(min(map(len, times.values())) // EVENTS_A_KNOT, 1))
    if isinstance(inner, int):
        shares = np.linspace(0, 1, inner + 2)[1:-1]
        quantiles = np.unique(np.quantile(np.concatenate(list(times.values())), shares))
        inner = _with_events_between(quantiles, list(times.values()))
    knots = (follow_up.entry.min(), *inner, follow_up.time.max())
    if outside := [f"{knot:g}" for knot in inner if not knots[0] < knot < knots[-1]]:
        cause = f"The knot {listed(outside)} is not between {knots[0]:g} and {knots[-1]:g}."
        raise RefusalError(cause, "Give `knots` inside the follow-up, in its unit of time.")
    for stratum, own in times.items() if to_fit else ():
        counts = np.bincount(np.searchsorted(inner, own), minlength=len(inner) + 1)
        for k in np.flatnonzero(counts == 0):
            where = f" in the stratum {stratum}" if stratum else ""
            cause = f"There is no event{where} between the knots {knots[k]:g} and {knots[k + 1]:g}."
            raise RefusalError(cause, "Give fewer `knots`, or other ones.")
    return tuple(map(float, knots))


def _with_events_between(knots: Floats, strata: list[Floats]) -> tuple[float, ...]:
    """Without those knots that would leave a stratum no event in some interval, as ties can."""
    kept = [-np.inf]
    for knot in knots:
        sides = (((own > kept[-1]) & (own <= knot), own > knot) for own in strata if len(own))
        if all(before.any() and after.any() for before, after in sides):
            kept.append(knot)
    return tuple(kept[1:])
