"""The knots of a baseline hazard."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from jmreport.data.designs.intervals import LEAST_KEPT, IntervalPoints
from jmreport.errors import RefusalError, listed
from jmreport.model.dataset import FollowUp, Occurrences
from jmreport.model.hazards.baselines import BASELINES
from jmreport.spec.survival import BaselineSettings

EVENTS_A_KNOT = 20
# Of the information on each part of a spline's course, for it to get an inner knot by default.
WELL_KEPT = 0.25


def baseline_knots(
    settings: BaselineSettings, follow_up: FollowUp, events: dict[str, Occurrences], to_fit: bool
) -> tuple[float, ...]:
    """With the first entry, or a spline's first look, and the longest follow-up. `events` has each
    stratum's."""
    most, strata = BASELINES[settings.kind].most_knots, list(events.values())
    first, last = float(follow_up.entry.min()), float(follow_up.time.max())
    choices = [settings.knots]
    if settings.knots is None:
        # Few distinct intervals may bear fewer knots than so many events would.
        fewest = min(len(own.unit) for own in strata)
        choices = list(range(min(most, max(fewest // EVENTS_A_KNOT, 1)), -1, -1))
    look = _first_look(strata) if settings.kind == "spline" else None
    if held := look is not None and look < last:
        first = look or first
        strata = [own.where((own.after + own.time) / 2 > first) for own in strata]
    for choice in choices:
        inner = _at_quantiles(choice, strata) if isinstance(choice, int) else choice or ()
        knots = (first, *inner, last) if most else ()
        if outside := [f"{knot:g}" for knot in inner if not first < knot < last]:
            cause = f"The knot {listed(outside)} is not between {first:g} and {last:g}."
            remedy = "Give `knots` inside the follow-up, in its unit of time."
            raise RefusalError(cause, remedy + " This spline starts at the first look." * held)
        if not to_fit:
            return knots
        _require_events_between(knots, events)
        least = WELL_KEPT if held and inner and settings.knots is None else LEAST_KEPT
        hidden = [s for s, own in events.items() if _hides(own, settings.kind, knots, least)]
        if not hidden:
            return knots
    raise RefusalError(
        f"The events{_within(hidden[0])} lie in too few different intervals to tell how this "
        f"{settings.kind} baseline changes with time.",
        "Give fewer `knots`, and put them at the times of visits, or use a simpler baseline."
        if inner
        else "Use a baseline with fewer parameters: `exponential` has one, and `weibull` two.",
    )


def _first_look(strata: Collection[Occurrences]) -> float | None:
    """When the first intervals usually end, unless most events up to then have exact times.

    The data show only the total hazard before it, which a free cubic may heap up at time 0. The
    lower quartile passes over the intervals of those who missed that look.
    """
    after = np.concatenate([own.after for own in strata])
    time = np.concatenate([own.time for own in strata])
    if not (wide := after < time).any():
        return None
    earliest = wide & (after < time[wide].min())
    look = float(np.quantile(time[earliest], 0.25, method="lower"))
    return look if earliest.sum() > np.sum(~wide & (time <= look)) else None


def _within(stratum: str) -> str:
    return f" in the stratum {stratum}" if stratum else ""


def _hides(events: Occurrences, kind: str, knots: tuple[float, ...], least: float) -> bool:
    if (events.after == events.time).all():
        return False
    points = IntervalPoints.of(events, knots)
    return points.hide(BASELINES[kind](1.0, knots).span(0 * points.subjects, points.times), least)


def _require_events_between(knots: tuple[float, ...], events: dict[str, Occurrences]) -> None:
    for stratum, own in events.items():
        for start, stop in pairwise(knots):
            if not ((own.time > start) & ((own.time <= stop) | (own.after < stop))).any():
                where = f"{_within(stratum)} between the knots {start:g} and {stop:g}"
                raise RefusalError(
                    f"There is no event{where}.", "Give fewer `knots`, or other ones."
                )


def _at_quantiles(count: int, strata: Collection[Occurrences]) -> tuple[float, ...]:
    """Without those knots that would leave a stratum no event on some side, as ties can. Where it
    can be done, the whole of that event's interval lies there, so no two knots share a visit."""
    if not len(times := np.concatenate([own.time for own in strata])):
        return ()
    knots = np.unique(np.quantile(times, np.linspace(0, 1, count + 2)[1:-1])).tolist()
    as_found = [Occurrences(own.unit, own.time, own.time) for own in strata]
    return _with_events_between(knots, strata) or _with_events_between(knots, as_found)


def _with_events_between(knots: list[float], strata: Collection[Occurrences]) -> tuple[float, ...]:
    def holds(own: Occurrences, start: float, stop: float) -> bool:
        return bool(((own.after >= start) & (own.time > start) & (own.time <= stop)).any())

    kept, some = [-np.inf], [own for own in strata if len(own.unit)]
    for knot in knots:
        if all(holds(own, kept[-1], knot) and holds(own, knot, np.inf) for own in some):
            kept.append(knot)
    return tuple(kept[1:])
