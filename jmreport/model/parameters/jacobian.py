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
    """From θ of shape (..., parameters) to (..., reported parameters)."""
    return np.stack(list(reported(theta).values()), axis=-1)


def jacobian(reported: Reporter, theta: Floats) -> Floats:
    """J of (15) in docs/algorithm.md, as (reported parameters, the optimizer's).

    It is found by a complex step, which subtracts nothing and so is exact to rounding.
    """
    moved = reported_values(reported, theta + 1j * COMPLEX_STEP * np.eye(len(theta)))
    return np.asarray(moved.imag.T / COMPLEX_STEP)


def running_off(reported: Reporter, theta: Floats, *drifts: Floats) -> list[str]:
    """The names of the reported parameters that move along any of these directions in θ.

    A parameter counts if its gradient's cosine with a direction is over 0.3 of the largest one.
    """
    if not np.any(drifts):
        return []
    slopes = jacobian(reported, theta)
    shares = np.abs(np.array(drifts) @ slopes.T) / (np.linalg.norm(slopes, axis=1) + 1e-300)
    moves = np.any(shares > 0.3 * shares.max(axis=1, keepdims=True), axis=0)
    return list(compress(reported(theta), moves))
