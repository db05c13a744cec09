"""What families share whose value is the predictor plus a symmetric error of scale sigma."""

from typing import ClassVar

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Family, Parameter

SIGMA = Parameter("sigma")


class LocationFamily(Family):
    links: ClassVar[tuple[str, ...]] = ("identity",)
    support = "finite numbers"
    discrete = False
    additive = True

    @property
    def limits(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def mean(self, eta: Floats, own: Floats) -> Floats:
        return eta

    def upper_tail(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        return self.cdf(eta, y, own)

    def transition(self, y: Floats, own: Floats) -> tuple[Floats, Floats]:
        return y, np.full_like(y, np.exp(own[0]))
