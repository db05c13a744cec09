"""How the reported parameters move with the optimizer's."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats

COMPLEX_STEP = 1e-30
Reporter = Callable[[NDArray[Any]], dict[str, NDArray[Any]]]


def reported_values(reported: Reporter, theta: NDArray[Any]) -> NDArray[Any]:
    return np.stack(list(reported(theta).values()), axis=-1)


def jacobian(reported: Reporter, theta: Floats) -> Floats:
    """(reported, internal). A complex step subtracts nothing, so it is exact to rounding."""
    moved = reported_values(reported, theta + 1j * COMPLEX_STEP * np.eye(len(theta)))
    return np.asarray(moved.imag.T / COMPLEX_STEP)


def running_off(reported: Reporter, theta: Floats, *drifts: Floats) -> list[str]:
    """The reported parameters that move along any of the `drifts`."""
    if not np.any(drifts):
        return []
    slopes = jacobian(reported, theta)
    shares = np.abs(np.array(drifts) @ slopes.T) / (np.linalg.norm(slopes, axis=1) + 1e-300)
    moves = np.any(shares > 0.3 * shares.max(axis=1, keepdims=True), axis=0)
    return list(compress(reported(theta), moves))
