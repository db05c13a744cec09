"""Summaries of residuals. Each takes (randomizations, rows) and keeps the first axis."""

from collections.abc import Callable
from functools import wraps
from math import prod
from typing import cast

import numpy as np
from scipy.special import ndtr, ndtri

from jmreport.model.arrays import Floats, Ints

VALUES_AT_ONCE = 1_000_000
QQ_POINTS = 15
HISTOGRAM_BINS = 10
BIN_CENTRES = (np.arange(HISTOGRAM_BINS) + 0.5) / HISTOGRAM_BINS
SMOOTH_POINTS, SMOOTH_BINS = 10, 40
_CENTRES = (np.arange(SMOOTH_BINS) + 0.5) * SMOOTH_POINTS / SMOOTH_BINS
_KERNEL = np.exp(-0.5 * (_CENTRES[:, None] - np.arange(SMOOTH_POINTS) - 0.5) ** 2)


def randomization_parts(count: int, rows: int) -> list[slice]:
    at_once = max(1, VALUES_AT_ONCE // max(rows, 1))
    return [slice(k, min(k + at_once, count)) for k in range(0, count, at_once)]


def in_parts(summary: Callable[..., Floats]) -> Callable[..., Floats]:
    """A few randomizations at a time, so that a large study's temporaries stay small."""

    @wraps(summary)
    def joined(*arrays: Floats) -> Floats:
        count, rows = max(len(a) if a.ndim > 1 else 1 for a in arrays), arrays[0].shape[-1]
        if len(parts := randomization_parts(count, rows)) < 2:
            return summary(*arrays)
        each = ([a[part] if a.size > a.shape[-1] else a for a in arrays] for part in parts)
        return np.concatenate([summary(*some) for some in each])

    return joined


@in_parts
def midranks(x: Floats) -> Floats:
    """Ranks along the last axis as shares in (0, 1); ties share their mean."""
    size = x.shape[-1]
    order = np.argsort(x, axis=-1)
    order += size * np.arange(prod(x.shape[:-1])).reshape(*x.shape[:-1], 1)
    ordered, new = x.take(order), np.ones(x.shape, bool)
    np.greater(ordered[..., 1:], ordered[..., :-1], out=new[..., 1:])
    position = np.arange(size)
    sorted_ranks = np.broadcast_to(position + 0.5, x.shape)
    if not new.all():
        first = np.maximum.accumulate(new * position, axis=-1)
        ends = np.where(np.roll(new, -1, axis=-1), position, size)
        last = np.minimum.accumulate(ends[..., ::-1], axis=-1)[..., ::-1]
        sorted_ranks = (first + last + 1) / 2
    ranks = np.empty(x.size)
    ranks[order] = sorted_ranks / size
    return ranks.reshape(x.shape)


def binned_sums(bins: Ints, count: int, weights: Floats | None = None) -> Floats:
    """The sum of the weights in each of `count` bins: (randomizations, count).

    `bins` and `weights` are (randomizations, rows), and either may have one row for all.
    """
    bins = np.atleast_2d(bins)
    if weights is None:
        return np.array([np.bincount(row, None, count) for row in bins], float)
    rows = zip(*np.broadcast_arrays(bins, weights), strict=True)
    return np.array([np.bincount(row, values, count) for row, values in rows], float)


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN, for undefined, where there is nothing to divide by."""
    return np.asarray(above / np.where(below > 0, below, np.nan))


@in_parts
def correlation(x: Floats, y: Floats) -> Floats:
    if x.shape[-1] < 3:
        return np.full(max(len(x), len(y)), np.nan)
    x, y = x - x.mean(axis=-1, keepdims=True), y - y.mean(axis=-1, keepdims=True)
    return ratio(np.vecdot(x, y), np.sqrt(np.vecdot(x, x) * np.vecdot(y, y)))


def qq_positions(rows: int) -> Floats:
    """Normal quantiles that reach about as far as this many rows do."""
    return cast(
        Floats, np.linspace(-1, 1, QQ_POINTS) * np.clip(-ndtri(min(2 / rows, 0.5)), 0.5, 3.0)
    )


def quantiles(ordered: Floats, positions: Floats) -> Floats:
    place = ndtr(positions) * (ordered.shape[1] - 1)
    low = place.astype(np.intp)
    below, above = ordered[:, low], ordered[:, np.ceil(place).astype(np.intp)]
    return np.asarray(below + (place - low) * (above - below))


def histogram(ordered: Floats) -> Floats:
    """The density in each bin, on the uniform scale."""
    edges = ndtri(np.arange(1, HISTOGRAM_BINS) / HISTOGRAM_BINS)
    below = [row.searchsorted(edges) for row in ordered]
    counts = np.diff(below, prepend=0, append=ordered.shape[1])
    return np.asarray(counts * HISTOGRAM_BINS / ordered.shape[1])


def smooth(residuals: Floats, x: Floats) -> tuple[Floats, Floats, Floats]:
    """Positions, and the local mean and SD there, by a normal kernel on the ranks of x.

    On ranks, each point rests on a like share of the rows in every data set, and none is empty.
    """
    positions, mean, sd = _local_moments(residuals, np.atleast_2d(x)).swapaxes(0, 1)
    return positions.mean(axis=0), mean, sd


def axis_ranks(x: Floats) -> Floats:
    # Rounding keeps ties that the last bit of a matrix product would split.
    return midranks(np.round((x - x.min()) / np.ptp(x), 10))


@in_parts
def _local_moments(residuals: Floats, x: Floats) -> Floats:
    bins = (axis_ranks(x) * SMOOTH_BINS).astype(np.intp)
    mass = binned_sums(bins, SMOOTH_BINS) @ _KERNEL
    positions, mean, square = (
        binned_sums(bins, SMOOTH_BINS, values) @ _KERNEL / mass
        for values in (x, residuals, residuals**2)
    )
    sd = np.sqrt(np.maximum(square - mean**2, 0))
    return np.stack(np.broadcast_arrays(positions, mean, sd), axis=1)
