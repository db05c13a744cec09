"""Coordinates for one Newton step, in which a nearly singular covariance is an ordinary point.

θ holds the logs of a Cholesky factor's diagonal. On that scale zero is infinitely far, and a step
cannot cross it, though the maximum may lie just beyond. So a small entry moves on its own scale,
and where it crosses zero, the rest of its column changes sign in its place.
"""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.parameters.covariance import Covariance

SMALL = 0.2
LEAST_FACTOR = 0.05
# Both in standard errors. Going nearer to zero gains nothing, and a maximum that seems to lie only
# just beyond zero is one that integration error has put there.
NEGLIGIBLE, JUST_BEYOND = 0.002, 0.1


@dataclass(frozen=True)
class BoundaryCoordinates:
    theta: Floats
    covariance: Covariance | None
    linear: Ints
    """The places in θ of the small entries."""
    errors: Floats
    """Their standard errors, given all other parameters."""
    pinned: Bools
    """Those that stay at zero."""
    gradient: Floats
    information: Floats

    @staticmethod
    def at(
        theta: Floats,
        covariance: Covariance | None,
        gradient: Floats,
        information: Floats,
        free: Bools,
    ) -> BoundaryCoordinates:
        """`free` marks the entries of θ that may move alone. A column with any other stays on
        θ's own scale."""
        places = np.empty(0, np.intp) if covariance is None else covariance.diagonal_places
        linear = places[theta[places] < np.log(SMALL)]
        if covariance is not None:
            linear = linear[[free[k] and free[covariance.below(k)].all() for k in linear]]
        scales, information = np.ones(len(theta)), information.copy()
        scales[linear] = np.exp(-theta[linear])
        information[linear, linear] += gradient[linear]
        information *= np.outer(scales, scales)
        gradient, curvatures = gradient * scales, information[linear, linear]
        errors = np.maximum(curvatures, 1.0) ** -0.5
        pinned = (np.exp(theta[linear]) < 2 * NEGLIGIBLE * errors) & (curvatures > 0)
        pinned &= (gradient[linear] < 0) & (gradient[linear] * errors > -JUST_BEYOND)
        held = linear[pinned]
        gradient[held], information[held], information[:, held] = 0, 0, 0
        information[held, held] = curvatures[pinned]
        return BoundaryCoordinates(theta, covariance, linear, errors, pinned, gradient, information)

    def moved(self, step: Floats, final: bool = False) -> Floats:
        """A `final` step shows a fall to zero in full, so that it can be named."""
        theta, linear = self.theta + step, self.linear
        before = np.exp(self.theta[linear])
        after, least = before + step[linear], LEAST_FACTOR * before
        if final:
            theta[linear] = np.log(np.maximum(after * ~self.pinned, least))
            return theta
        crossed = after < -JUST_BEYOND * self.errors
        least = np.maximum(least, np.minimum(before, NEGLIGIBLE * self.errors))
        theta[linear] = np.log(np.maximum(np.where(crossed, -after, after), least))
        for place in linear[crossed]:
            assert self.covariance is not None
            theta[self.covariance.below(place)] *= -1
        return theta
