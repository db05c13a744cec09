"""The part of each risk set that belongs to a unit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jmreport.inference.cox.likelihood import PartialLikelihood
from jmreport.inference.cox.rows import Members
from jmreport.inference.cox.sums import RiskSetSums
from jmreport.inference.cox.tree import Spans
from jmreport.model.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class UnitParts:
    """Each row is what one unit adds to one risk set."""

    unit: Ints
    risk_set: Ints
    sums: RiskSetSums

    def __getitem__(self, rows: Ints | Bools) -> UnitParts:
        return UnitParts(self.unit[rows], self.risk_set[rows], self.sums[rows])


def listed_parts(
    members: Members, keys: Ints, index: Ints, coefficients: Floats, at_once: int
) -> Iterator[UnitParts]:
    """The parts, `at_once` at a time. `keys` holds unit × sets + position for each part, in rising
    order, and `index` gives each member's part."""
    sizes, stride = np.bincount(index), len(members.sets)
    order, stops = np.argsort(index, kind="stable"), np.cumsum(sizes)
    for first in range(0, len(keys), at_once):
        own = keys[first : first + at_once]
        rows = order[stops[first] - sizes[first] : stops[first + len(own) - 1]]
        sums = members.take(rows).sums_by(index[rows] - first, len(own), coefficients)
        yield UnitParts(own // stride, members.sets[own % stride], sums)


def lasting_parts(
    likelihood: PartialLikelihood, units: Ints, coefficients: Floats
) -> tuple[UnitParts, Ints]:
    """With time-fixed terms, a unit's part stays the same until a subject of its own joins, fails
    or leaves. Gives each part at its first set, and the set before which it stops.

    There are at most three for each subject, and one that holds an event lasts for one set.
    """
    sets = likelihood.risk_sets
    stride = len(sets) + 1
    ends = units * stride + np.array([sets.first, sets.survived, sets.stop])
    keys, index = np.unique(ends.ravel(), return_inverse=True)
    first, survived, _ = index.reshape(ends.shape)
    sums = likelihood.fixed_sums(Spans.between(first, survived, len(keys)), survived, coefficients)
    held = np.flatnonzero((sums.weight > 0) | (sums.event_counts > 0))
    return UnitParts(keys[held] // stride, keys[held] % stride, sums[held]), keys[held + 1] % stride
