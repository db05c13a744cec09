"""How the reported parameters move with the optimizer's."""

from collections.abc import Callable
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


def running_off(reported: Reporter, theta: Floats, drift: Floats) -> list[str]:
    """The reported parameters that move along `drift`."""
    if not drift.any():
        return []
    slopes = jacobian(reported, theta)
    shares = np.abs(slopes @ drift) / (np.linalg.norm(slopes, axis=1) + 1e-300)
    names = reported(theta)
    return [name for name, share in zip(names, shares, strict=True) if share > 0.3 * shares.max()]
