"""The tails of a discrete endpoint, on values of the predictor that all rows share.

One table of P(Y <= k | predictor) then serves every row and every cut.
"""

from typing import cast

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.families import Family
from jmreport.model.predictive.predictor_density import REACH, PredictorDensity

# As a share of the narrowest feature. The trapezoid rule's error is then about 1e-7.
SPACING = 0.6
MOST_LEVELS, VALUES_AT_ONCE = 2000, 200_000
# Beyond these, a grid for each row is quicker. A count's tails are slow to compute.
MOST_POINTS, MOST_POINTS_FOR_COUNTS = 80, 400


def lattice_tails(
    family: Family, ancillary: Floats, density: PredictorDensity, cut: Floats
) -> Floats | None:
    """(2, ..., rows): P(Y <= cut) and P(Y > cut), or zeros past the last level in the table. None
    where no small lattice serves."""
    if not family.discrete or family.varies_by_row or density.reach > REACH or not cut.size:
        return None
    top = np.clip(np.floor(cut.max()), 0, min(MOST_LEVELS, np.max(family.limits[1])))
    width = family.transition(np.array([top]), ancillary)[1][0]
    width = min(width, 1.0) if family.counts else width
    step = SPACING / np.hypot(1 / density.spread.min(), 1 / width)
    low = np.min(density.centre - (REACH + 1) * density.spread)
    high = np.max(density.centre + (REACH + 1) * density.spread)
    if not high - low < step * (MOST_POINTS_FOR_COUNTS if family.counts else MOST_POINTS):
        return None
    eta = np.arange(low, high + step, step)
    table = _table(family, ancillary, eta, top)
    level = np.clip(cut + 1, 0, top + 1 + (top == MOST_LEVELS)).astype(np.intp)
    tails = np.empty((2, *cut.shape))
    at_once = VALUES_AT_ONCE // max(table.shape)
    for first in range(0, cut.shape[-1], at_once):
        rows = slice(first, first + at_once)
        part = density.take(rows)
        mass = part.at((eta - part.centre[:, None]) / part.spread[:, None])
        mass *= 1 / (mass @ np.ones((len(eta), 1)))
        places = level[..., rows] + table.shape[2] * np.arange(len(mass))
        for side, by_level in zip(tails, table, strict=True):
            side[..., rows] = (mass @ by_level).take(places, mode="clip")
    return cast(Floats | None, np.minimum(tails, 1, out=tails))


def _table(family: Family, ancillary: Floats, eta: Floats, top: float) -> Floats:
    """(2, points, levels from −1 to `top` + 1). Summing each tail from its own end keeps digits."""
    with np.errstate(over="ignore"):
        chances = np.exp(family.density(np.arange(top + 1), eta[:, None], ancillary, 0).log)
        beyond = family.upper_tail(np.array([top]), eta[:, None], ancillary)
    table = np.zeros((2, len(eta), int(top) + 3))
    np.cumsum(chances, axis=1, out=table[0, :, 1:-1])
    np.cumsum(np.hstack([beyond, chances[:, ::-1]]), axis=1, out=table[1, :, -2::-1])
    return table
