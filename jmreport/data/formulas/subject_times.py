"""Pairs of a subject and a time."""

from collections.abc import Iterable

import numpy as np

from jmreport.model.arrays import Floats, Ints, distinct_keys


def distinct_moments(parts: Iterable[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    """Each pair that any part holds, once, sorted by subject and time. Times are finite."""
    pairs = distinct_keys([who + 1j * times for who, times in parts])
    return pairs.real.astype(np.intp), pairs.imag.copy()
