"""Each subject's own turn of a scattered rule, so that the rule's errors do not add up."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Ints
from jmreport.model.likelihood.integrand import Placement


def oriented(placement: Placement, subjects: Ints) -> Placement:
    """With each subject's own order and signs of the axes."""
    axes = np.arange(placement.modes.shape[1], dtype=np.uint64)
    keys = _mix(_mix(subjects.astype(np.uint64))[:, None] + axes)[:, None, :]
    signs = 1.0 - 2.0 * (keys & np.uint64(1))
    turned = np.take_along_axis(placement.factors, np.argsort(keys, axis=2), axis=2)
    return replace(placement, factors=signs * turned)


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scatter 64-bit words by multiplying with odd constants and folding the high bits down."""
    for constant in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        words = (words + np.uint64(1)) * np.uint64(constant)
        words = words ^ (words >> np.uint64(32))
    return words
