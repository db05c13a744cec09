"""What families share whose value is the predictor plus a symmetric error of scale sigma."""

from typing import ClassVar

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Ancillary, Family

SIGMA = Ancillary("sigma", scale=True)


class LocationFamily(Family):
    links: ClassVar[tuple[str, ...]] = ("identity",)
    support = "finite numbers"
    discrete = False
    additive = True
    limits = (-np.inf, np.inf)

    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        return eta

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return self.cdf(eta, y, ancillary)

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        return y, np.full_like(y, np.exp(ancillary[0]))
