"""Pairs of a subject and a time."""

from collections.abc import Iterable

import numpy as np

from jmreport.model.arrays import Floats, Ints


def distinct_moments(parts: Iterable[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    """Each pair that any part holds, once, sorted by subject and time. Times are finite."""
    # Complex numbers sort by real part first, and a stable sort merges sorted parts in one pass.
    pairs = np.concatenate([np.empty(0, complex), *(who + 1j * times for who, times in parts)])
    pairs.sort(kind="stable")
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return pairs.real.astype(np.intp), pairs.imag.copy()
