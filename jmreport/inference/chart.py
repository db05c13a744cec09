"""Coordinates for one Newton step, in which a nearly singular covariance is an ordinary point.

θ holds the logs of a Cholesky factor's diagonal. On that scale zero is infinitely far, and a step
cannot cross it, though the maximum may lie just beyond. So a small entry moves on its own scale,
and where it crosses zero, the rest of its column changes sign in its place.
"""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.covariance import Covariance

SMALL = 0.2
LEAST_FACTOR = 0.05
# In standard errors. Going nearer to zero gains nothing, and loses digits.
NEGLIGIBLE = 0.003


@dataclass(frozen=True)
class Chart:
    theta: Floats
    covariance: Covariance | None
    linear: Ints
    """The places in θ of the small entries."""
    gradient: Floats
    information: Floats

    @staticmethod
    def at(
        theta: Floats, covariance: Covariance | None, gradient: Floats, information: Floats
    ) -> "Chart":
        places = np.empty(0, np.intp) if covariance is None else covariance.diagonal_places
        linear = places[theta[places] < np.log(SMALL)]
        scales, information = np.ones(len(theta)), information.copy()
        scales[linear] = np.exp(-theta[linear])
        information[linear, linear] += gradient[linear]
        information *= np.outer(scales, scales)
        return Chart(theta, covariance, linear, gradient * scales, information)

    def moved(self, step: Floats, final: bool = False) -> Floats:
        """A `final` step shows a fall to zero in full, so that it can be named."""
        theta, linear = self.theta + step, self.linear
        before = np.exp(self.theta[linear])
        after, least = before + step[linear], LEAST_FACTOR * before
        if not final:
            curvatures = np.maximum(np.abs(self.information[linear, linear]), 1.0)
            least = np.maximum(least, np.minimum(before, NEGLIGIBLE / np.sqrt(curvatures)))
        theta[linear] = np.log(np.maximum(np.abs(after), least))
        if self.covariance is not None and not final:
            for place in linear[after < 0]:
                theta[self.covariance.below(place)] *= -1
        return theta
