"""Reported parameters that are held at given values, as an affine subspace of θ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Bools, Floats
from jmreport.model.dataset import Dataset
from jmreport.model.parameters.naming import names_of
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.parameters.structure import Structure

ROUNDING = 1e-10


@dataclass(frozen=True)
class Constraint:
    """The θ with `rows` @ θ = `levels`, at which each parameter of `values` has its value.

    `rows` is (held parameters, parameters), and each has length one. By default nothing is held.
    """

    values: Mapping[str, float] = field(default_factory=dict)
    rows: Floats = field(default_factory=lambda: np.empty((0, 0)))
    levels: Floats = field(default_factory=lambda: np.empty(0))

    def imposed_on(self, reported: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Free of rounding error, so that a held parameter has no slope and no spread at all."""
        return reported | {n: np.full_like(reported[n], x) for n, x in self.values.items()}

    def free_among(self, directions: Floats) -> Floats:
        """Columns that span the combinations of these columns which move no held parameter.

        They are orthonormal if the given ones are.
        """
        return directions @ null_space(self.rows @ directions) if self.values else directions

    def nearest(self, structure: Structure, theta: Floats, along: Floats | None = None) -> Floats:
        """The nearest θ that has the held values, reached along these columns or along any."""
        if not self.values:
            return theta
        along = np.eye(len(theta)) if along is None else along
        step = along @ np.linalg.lstsq(self.rows @ along, self.levels - self.rows @ theta)[0]
        for endpoint, held in held_thresholds(structure, self.values):
            # The free thresholds go with the held ones, and so stay in order.
            before, own = theta[endpoint.ancillary], step[endpoint.ancillary]
            own[:] = np.interp(before, before[held], own[held])
        return np.asarray(theta + step)

    def restrict(self, structure: Structure, data: Dataset, theta: Floats) -> tuple[Floats, Floats]:
        """As `Structure.restrict`, within the constraint.

        An absent level is not merged away if that would move a held threshold. So where no level
        between two held thresholds occurs, or none beyond the last, one is taken to.
        """
        responses = [values.y for values in data.measurements]
        places = {endpoint.source.name: j for j, endpoint in enumerate(structure.endpoints)}
        for endpoint, held in held_thresholds(structure, self.values):
            j, levels = places[endpoint.source.name], np.arange(len(held) + 1.0)
            stretches = np.split(levels, np.flatnonzero(held) + 1)
            unseen = [each[0] for each in stretches if not np.isin(each, responses[j]).any()]
            responses[j] = np.append(responses[j], unseen)
        start, directions = structure.restrict(responses, theta)
        return self.nearest(structure, start, directions), self.free_among(directions)


def held_thresholds(
    structure: Structure, values: Mapping[str, float]
) -> Iterator[tuple[ScaledEndpoint, Bools]]:
    """Each ordinal endpoint with a held threshold, and which of its thresholds are held."""
    for endpoint in structure.endpoints:
        held = np.array([name in values for name in names_of(endpoint.parameters, "ancillary")])
        if held.any() and not endpoint.family.takes_intercept:
            yield endpoint, held


def null_space(rows: Floats) -> Floats:
    """Orthonormal columns at right angles to rows of length about one. An axis that no row
    involves is kept as it is."""
    involved, axes = np.any(np.abs(rows) > ROUNDING**1.5, axis=0), np.eye(rows.shape[1])
    _, sizes, ways = np.linalg.svd(rows[:, involved])
    mixed = axes[:, involved] @ ways[np.count_nonzero(sizes > ROUNDING) :].T
    return np.hstack([axes[:, ~involved], mixed])
