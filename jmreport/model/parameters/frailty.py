"""The random effect of a recurrent event."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints
from jmreport.model.design import FRAILTY, Rows
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint

# An SD cannot be held at zero. One held at this or less changes no subject's rate by much over 2%.
NO_FRAILTY = 0.01


@dataclass(frozen=True)
class Level:
    """The trajectory of one random effect that stays as it is, with no fixed part."""

    fixed_names = ()
    random_names = (FRAILTY,)

    @property
    def breaks(self) -> Floats:
        return np.empty((0, 0))

    @property
    def knots(self) -> Floats:
        return np.empty(0)

    def design(self, subjects: Ints, times: Floats) -> Rows:
        return Rows(np.empty((len(times), 0)), np.ones((len(times), 1)), np.zeros(len(times)))

    def slope(self, subjects: Ints, times: Floats) -> Rows:
        return Rows(np.empty((len(times), 0)), np.zeros((len(times), 1)), np.zeros(len(times)))

    def held_after(self, time: float) -> Level:
        return self


@dataclass(frozen=True)
class Frailty:
    """It adds to its event's log hazard as it is. To the covariance and to an association it looks
    like an endpoint with a random intercept and nothing else."""

    name: str
    """Of the recurrent event."""
    effects: slice
    """Its place in b."""

    trajectory = Level()
    is_normal = False
    unit = 1.0
    beta = slice(0, 0)
    first_beta = np.empty(0)
    fixed_map = np.eye(0)
    random_map = np.eye(1)

    def coefficients(self, theta: NDArray[Any]) -> NDArray[Any]:
        return theta[..., self.beta]


type EffectOwner = ScaledEndpoint | Frailty
