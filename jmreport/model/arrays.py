"""Array types, and index arithmetic on rows that are sorted by their owner."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

LOG_TWO_PI = float(np.log(2 * np.pi))


def ranges(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Join the ranges [start, start + count): gives each element's range, and the element."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(counts) + counts)[owner]


def rows_of[Key: np.generic](owners: NDArray[Key], wanted: NDArray[Key]) -> tuple[Ints, Ints]:
    """Each row of the `wanted` owners: its owner's position among them, and its own index."""
    starts = np.searchsorted(owners, wanted)
    return ranges(starts, np.searchsorted(owners, wanted, "right") - starts)


def cut_at(cuts: Floats, start: Floats, stop: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """Each stretch (start, stop], in one piece for each bin between the sorted `cuts` that it
    meets. Gives each piece's stretch, bin, start and stop."""
    first, last = np.searchsorted(cuts, start, "right"), np.searchsorted(cuts, stop)
    owner, bins = ranges(first, np.maximum(last - first + 1, 0))
    edges = np.concatenate([[0], cuts, [np.inf]])
    ends = np.maximum(start[owner], edges[bins]), np.minimum(stop[owner], edges[bins + 1])
    return owner, bins, *ends


def side_by_side(owners: Ints, values: Floats, padding: Floats) -> Floats:
    """(owners, at least one): each owner's values in a row, filled up with its own `padding`."""
    place = np.arange(len(owners)) - np.searchsorted(owners, owners)
    table = np.repeat(padding[:, None].astype(float), place.max(initial=0) + 1, axis=1)
    table[owners, place] = values
    return table


def distinct_pairs(owners: Ints, values: Floats, whole: bool) -> tuple[Ints, Floats, Ints]:
    """Each pair once, and where the given ones lie among those. Only `whole` numbers repeat."""
    if not whole:
        return owners, values, np.arange(len(owners))
    codes = np.unique(values, return_inverse=True)[1]
    keys = owners * len(codes) + codes
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return owners[first], values[first], places


def distinct_keys(parts: list[NDArray[np.complex128]]) -> NDArray[np.complex128]:
    """The sorted union of arrays of owner + i·time. np.unique is far slower on these."""
    keys = np.sort(np.concatenate([np.empty(0, complex), *parts]), kind="stable")
    return np.asarray(keys[np.diff(keys, prepend=-1) != 0])


def whitener(columns: Floats) -> Floats:
    """The upper triangular map that makes columns orthogonal, each with mean square 1."""
    triangle = np.linalg.qr(columns / np.sqrt(len(columns)), mode="r")
    return np.asarray(np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None]))


def quick_exp(x: Floats) -> Floats:
    """In place, to about six digits, and held within e⁻⁸⁰ to e⁸⁰. NumPy vectorizes only the single
    precision on most processors, and is slower still where a double underflows."""
    return np.asarray(np.exp(np.clip(x, -80, 80, out=x), dtype=np.float32, out=x))
