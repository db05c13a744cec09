"""Choosing among the intervals that hold a moment, for many moments at once."""

import numpy as np

from jmreport.model.arrays import Floats, Ints

NONE = -1
_GOLDEN = (np.sqrt(5) - 1) / 2


def choose_spells(keys: Ints, starts: Floats, stops: Floats, wanted: Ints, moments: Floats) -> Ints:
    """For each moment, a spell with the wanted key and start <= moment < stop, or NONE.

    Those who ask alike are spread evenly over their candidates, without random numbers.
    """
    # NumPy orders complex numbers by real part first.
    opening, closing, asked = keys + 1j * starts, keys + 1j * stops, wanted + 1j * moments
    by_start, by_stop = np.argsort(opening, kind="stable"), np.argsort(closing, kind="stable")
    begun = np.searchsorted(opening[by_start], asked, side="right")
    ended = np.searchsorted(closing[by_stop], asked, side="right")
    chosen, found = np.full(len(asked), NONE), begun > ended
    if found.any():
        turn = _ranks(np.argsort(asked[found], kind="stable"))
        share = (0.5 + turn * _GOLDEN) % 1
        # Of the spells that have begun, those that have also ended come first in order of stop.
        k = ended[found] + (share * (begun - ended)[found]).astype(np.intp)
        chosen[found] = by_stop[_kth_smallest(_ranks(by_stop)[by_start], begun[found], k)]
    return chosen


def _ranks(order: Ints) -> Ints:
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks


def _kth_smallest(ranks: Ints, lengths: Ints, k: Ints) -> Ints:
    """Of ranks[:length], counting from 0. A wavelet matrix: each pass settles one bit."""
    window = np.array([np.zeros_like(lengths), lengths])
    for bit in reversed(range(len(ranks).bit_length())):
        clear = (ranks >> bit) & 1 == 0
        before = np.concatenate([[0], np.cumsum(clear)])
        smaller = before[window[1]] - before[window[0]]
        beyond = k >= smaller
        k = k - beyond * smaller
        window = np.where(beyond, before[-1] + window - before[window], before[window])
        ranks = np.concatenate([ranks.compress(clear), ranks.compress(~clear)])
    return np.asarray(ranks[window[0]])
