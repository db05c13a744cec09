"""A few stand-ins for many subjects whose hazards differ only by a constant factor.

A curve's mean over the random effects is then a smooth function of c, the log of that factor. It
is computed at Chebyshev points in c, and interpolated to each subject. As exp(−H exp c) is bounded
within π/2 of the real line, the error falls geometrically at a known rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from jmreport.model.arrays import Floats
from jmreport.model.likelihood.terms.exposure import Exposure

ERROR = 1e-13
# In log hazard. It allows for rounding alone.
ALIKE = 1e-12


@dataclass(frozen=True)
class HazardLevels:
    exposure: Exposure
    """Of the stand-ins."""
    to_subjects: Floats
    """(subjects, stand-ins)"""

    @staticmethod
    def of(hazards: Sequence[Exposure]) -> HazardLevels | None:
        """None for competing events, for hazards that differ in another way, or for too few."""
        hazard, *others = hazards
        weights, gaps = hazard.time_weights, hazard.loadings - hazard.loadings[0]
        if others or not weights.size or (weights != weights[0]).any():
            return None
        levels = gaps[:, 0, 0].copy()
        gaps[:, :, 0] -= levels[:, None]
        if not np.abs(gaps).max() < ALIKE:
            return None
        middle, reach = (levels.max() + levels.min()) / 2, max(np.ptp(levels) / 2, ALIKE)
        count = 2 + int(-np.log(ERROR) / np.arcsinh(np.pi / 2 / reach))
        if 2 * count > len(levels):
            return None
        points, exposure = chebyshev.chebpts1(count), hazard.take(np.zeros(count, np.intp))
        exposure.loadings[:, :, 0] += (middle + reach * points)[:, None]
        known, wanted = (
            chebyshev.chebvander(x, count - 1) for x in (points, (levels - middle) / reach)
        )
        return HazardLevels(exposure, np.asarray(wanted @ np.linalg.inv(known)))
