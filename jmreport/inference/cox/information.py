"""Information matrices, judged and inverted whatever the units of their terms."""

import numpy as np

from jmreport.inference.cox.sums import RiskSetSums, normalized
from jmreport.model.arrays import Floats, Ints

# Of the mean squares from which the information is left by subtraction.
SINGULAR = 1e-11
SMALLEST_CURVATURE = 1e-15


def uninformed(information: Floats, sums: RiskSetSums) -> Ints:
    """The coefficients that take part in a direction with no information beyond rounding."""
    squares = np.diagonal(normalized(sums.survivors + sums.failing), axis1=1, axis2=2)[:, 1:]
    curvatures, axes, _ = _decomposed(information, sums.event_counts @ squares)
    return np.flatnonzero(np.linalg.norm(axes[:, curvatures < SINGULAR], axis=1) > 1e-4)


def inverse_root(information: Floats) -> Floats:
    """R such that R Rᵀ is the inverse. It is huge, but finite, along a singular direction."""
    curvatures, axes, sizes = _decomposed(information, np.diag(information))
    root: Floats = axes / np.sqrt(np.maximum(curvatures, SMALLEST_CURVATURE)) / sizes[:, None]
    return root


def standard_errors(information: Floats) -> Floats:
    return np.asarray(np.linalg.norm(inverse_root(information), axis=1))


def _decomposed(information: Floats, squares: Floats) -> tuple[Floats, Floats, Floats]:
    sizes = np.sqrt(np.maximum(squares, 1e-200))
    curvatures, axes = np.linalg.eigh(information / np.outer(sizes, sizes))
    return curvatures, axes, sizes
