"""An endpoint on centred, scaled columns, with its places in the parameter vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints, whitener
from jmreport.model.dataset import Dataset, Measurements
from jmreport.model.design import INTERCEPT, Endpoint, Rows, Trajectory
from jmreport.model.families import Family
from jmreport.model.parameters.naming import Parameter, named


class Positions:
    """Hands out consecutive slices."""

    def __init__(self) -> None:
        self.used = 0

    def take(self, count: int) -> slice:
        self.used += count
        return slice(self.used - count, self.used)


def indices(*parts: slice) -> Ints:
    return np.concatenate([np.arange(part.start, part.stop) for part in parts])


@dataclass(frozen=True)
class ScaledEndpoint:
    """An endpoint as the optimizer sees it: (14) in docs/algorithm.md.

    `fixed_map` and `random_map` take the optimizer's coefficients and effects to the reported ones.
    `beta` and `ancillary` are places in θ, and `effects` is the endpoint's place in b.
    """

    source: Endpoint
    unit: float
    """The rough SD of the response if errors are additive, and otherwise 1."""
    centre: Floats
    """The fixed columns' means where there is no intercept, and otherwise zeros."""
    fixed_map: Floats
    random_map: Floats
    first_beta: Floats
    """The least-squares starting values, on the optimizer's scale."""
    beta: slice
    ancillary: slice
    effects: slice

    @staticmethod
    def of(
        endpoint: Endpoint, values: Measurements, subjects: Ints, places: Positions, effects: slice
    ) -> ScaledEndpoint:
        family = endpoint.family_at(subjects[values.unit], values.time)
        rows = endpoint.trajectory.design(subjects[values.unit], values.time)
        if family.additive:
            target = family.without_outliers(values.y - rows.offset)
            unit = float(target.std())
        else:
            target, unit = family.start(values.y)[0] - rows.offset, 1.0
        centre = rows.fixed.mean(axis=0) * (not family.takes_intercept)
        fixed_map = unit * whitener(rows.fixed - centre)
        first_beta = target @ (rows.fixed - centre) @ fixed_map / (len(values) * unit**2)
        return ScaledEndpoint(
            endpoint,
            unit,
            centre,
            fixed_map,
            unit * whitener(rows.random),
            first_beta,
            places.take(len(centre)),
            places.take(len(family.parameter_names)),
            effects,
        )

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def trajectory(self) -> Trajectory:
        return self.source.trajectory

    @property
    def family(self) -> Family:
        return self.source.family

    @property
    def is_normal(self) -> bool:
        return self.source.measurement.is_normal

    def family_of(self, data: Dataset, values: Measurements) -> Family:
        """The family of these rows of `data`."""
        return self.source.family_at(data.subjects[values.unit], values.time)

    def rows(self, subjects: Ints, times: Floats) -> Rows:
        """The scaled design, with one row for each pair of subject and time."""
        rows = self.source.trajectory.design(subjects, times)
        fixed = rows.fixed if self.family.takes_intercept else rows.fixed - self.centre
        return Rows(fixed @ self.fixed_map, rows.random @ self.random_map, rows.offset)

    def loadings(self, theta: Floats, subjects: Ints, times: Floats) -> Floats:
        """(rows, 1 + the endpoint's effects): the predictor at b = 0, then its slopes in b."""
        rows = self.rows(subjects, times)
        return np.column_stack([rows.offset + rows.fixed @ theta[self.beta], rows.random])

    def predictor(
        self, theta: Floats, data: Dataset, at: Measurements, effects: Floats | None = None
    ) -> Floats:
        """The linear predictor, (2) in docs/algorithm.md, in these rows of `data`.

        It is taken at b = 0, or at `effects` of shape ([draws,] units, all effects). The result is
        ([draws,] rows).
        """
        rows = self.source.trajectory.design(data.subjects[at.unit], at.time)
        eta = rows.offset + rows.fixed @ self.coefficients(theta) - self.centring(theta)
        if effects is not None:
            eta = eta + np.zeros((*effects.shape[:-2], 1))
            for k, column in enumerate((rows.random @ self.random_map).T, self.effects.start):
                for row, draw in zip(
                    np.atleast_2d(eta), np.atleast_2d(effects[..., k]), strict=True
                ):
                    row += draw.take(at.unit) * column
        return np.asarray(eta)

    def coefficients(self, theta: NDArray[Any]) -> NDArray[Any]:
        """β in the data's units."""
        return np.asarray(theta[..., self.beta] @ self.fixed_map.T)

    def centring(self, theta: NDArray[Any]) -> NDArray[Any]:
        """What centring the columns took out of the predictor."""
        return np.asarray(theta[..., self.beta] @ (self.centre @ self.fixed_map))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """In the reported order, in which thresholds stand where the intercept would."""
        name, terms = self.source.name, self.source.trajectory.fixed_names
        fixed = [
            Parameter(name, "intercept" if t == INTERCEPT else "coefficient", t) for t in terms
        ]
        others = [
            Parameter(
                name,
                "ancillary",
                own.name,
                of_spread=own.effect,
                decay=own.decay,
                visits=own.visits,
            )
            for own in self.family.parameters
        ]
        return tuple(fixed + others if self.family.takes_intercept else others + fixed)

    def reported(self, theta: NDArray[Any]) -> dict[str, NDArray[Any]]:
        beta = self.coefficients(theta)
        ancillary = self.family.natural(
            theta[..., self.ancillary], -self.centring(theta)[..., None]
        )
        return named(
            self.parameters,
            *(beta, ancillary) if self.family.takes_intercept else (ancillary, beta),
        )
