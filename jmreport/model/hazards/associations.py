"""How an endpoint enters a hazard: the linear map from (β, b) to one term of the log hazard."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.design import FRAILTY, Rows, Trajectory
from jmreport.model.hazards.clocks import JUST_BEFORE
from jmreport.model.quadrature.rules import time_nodes

# In the square root of time: exact for polynomials to degree 7, and for their products with √t.
AREA_POINTS, AREA_POWER = 8, 2.0
AREA_ROWS_AT_ONCE = 20_000

Form = Callable[[Trajectory, Ints, Floats], Rows]


def value(trajectory: Trajectory, subjects: Ints, times: Floats) -> Rows:
    return trajectory.design(subjects, times)


def slope(trajectory: Trajectory, subjects: Ints, times: Floats) -> Rows:
    return trajectory.slope(subjects, times)


def area(trajectory: Trajectory, subjects: Ints, times: Floats) -> Rows:
    """The design's integral from time 0 to each time.

    The whole pieces between a subject's breaks are integrated once and accumulated. Each time then
    adds only the part of its own piece.
    """
    who, place = np.unique(subjects, return_inverse=True)
    shared = np.tile(np.append(0.0, trajectory.knots), (len(who), 1))
    last, jumps = times.max(initial=0), trajectory.breaks[who]
    edges = np.sort(np.hstack([shared, jumps[:, (jumps < last).any(axis=0)]]).clip(0, last))
    whole = _integrals(
        trajectory, np.repeat(who, edges.shape[1] - 1), edges[:, :-1].ravel(), edges[:, 1:].ravel()
    )
    totals = np.zeros((*edges.shape, whole.shape[1]))
    np.cumsum(whole.reshape(totals[:, 1:].shape), axis=1, out=totals[:, 1:])
    piece = np.sum(edges[place, 1:] < times[:, None], axis=1)
    columns = totals[place, piece] + _integrals(trajectory, subjects, edges[place, piece], times)
    size = len(trajectory.fixed_names)
    return Rows(columns[:, :size], columns[:, size:-1], columns[:, -1])


def _integrals(trajectory: Trajectory, subjects: Ints, start: Floats, stop: Floats) -> Floats:
    """Of the fixed columns, the random ones and the offset, side by side."""
    found = np.zeros((len(subjects), len(trajectory.fixed_names + trajectory.random_names) + 1))
    wide = np.flatnonzero(stop > start)
    for first in range(0, len(wide), AREA_ROWS_AT_ONCE):
        part = wide[first : first + AREA_ROWS_AT_ONCE]
        unbroken = np.empty((len(part), 0))
        nodes, weights = time_nodes(start[part], stop[part], unbroken, AREA_POINTS, AREA_POWER)
        rows = trajectory.design(np.repeat(subjects[part], AREA_POINTS), nodes.ravel())
        columns = np.column_stack([rows.fixed, rows.random, rows.offset])
        found[part] = (weights[:, None] @ columns.reshape(*nodes.shape, -1))[:, 0]
    return found


def effect(k: int, trajectory: Trajectory, subjects: Ints, times: Floats) -> Rows:
    """Rows that pick out the endpoint's k-th random effect, at any time."""
    random = np.zeros((len(subjects), len(trajectory.random_names)))
    random[:, k] = 1
    return Rows(np.zeros((len(subjects), len(trajectory.fixed_names))), random, random[:, k] * 0)


def lagged(form: Form, lag: float, trajectory: Trajectory, subjects: Ints, times: Floats) -> Rows:
    """The form at t − lag. Until t reaches the lag, that is the form at time 0."""
    return form(trajectory, subjects, np.maximum(times * JUST_BEFORE - lag, 0))


def _each_effect(trajectory: Trajectory) -> dict[str, Form]:
    return {name: partial(effect, k) for k, name in enumerate(trajectory.random_names)}


@dataclass(frozen=True)
class AssociationKind:
    terms: Callable[[Trajectory], dict[str, Form]]
    """An endpoint's terms, each by the name of its random effect if it is one, or else by ""."""
    follows_trajectory: bool = True
    """Then the endpoint's design must have a value at every time, and not just at visits."""
    of_recurrent: bool = False
    """It is a form of a recurrent event, and of no endpoint."""


ASSOCIATIONS = {
    "value": AssociationKind(lambda _: {"": value}),
    "slope": AssociationKind(lambda _: {"": slope}),
    "area": AssociationKind(lambda _: {"": area}),
    "random_effects": AssociationKind(_each_effect, follows_trajectory=False),
    FRAILTY: AssociationKind(lambda _: {"": value}, follows_trajectory=False, of_recurrent=True),
}
