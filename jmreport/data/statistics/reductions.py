"""The functions of a statistic that reduce many values to one for each of `n` owners."""

from collections.abc import Callable
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats, Ints


def total(owner: Ints, n: int, x: Floats) -> Floats:
    return np.bincount(owner, x, n).astype(float)


def mean(owner: Ints, n: int, x: Floats) -> Floats:
    return total(owner, n, x) / np.bincount(owner, minlength=n)


def _centred(owner: Ints, n: int, x: Floats) -> Floats:
    # Taking off one of the owner's own values first leaves exact zeros where all are equal.
    anchor = np.zeros(n)
    anchor[owner] = x
    x = x - anchor[owner]
    return x - mean(owner, n, x)[owner]


def sd(owner: Ints, n: int, x: Floats) -> Floats:
    freedom = np.maximum(np.bincount(owner, minlength=n) - 1, 0)
    return cast(Floats, np.sqrt(total(owner, n, _centred(owner, n, x) ** 2) / freedom))


def corr(owner: Ints, n: int, x: Floats, y: Floats) -> Floats:
    x, y = _centred(owner, n, x), _centred(owner, n, y)
    return cast(
        Floats, total(owner, n, x * y) / np.sqrt(total(owner, n, x * x) * total(owner, n, y * y))
    )


def odds_ratio(owner: Ints, n: int, x: Floats, y: Floats) -> Floats:
    agree = total(owner, n, x * y) * total(owner, n, (1 - x) * (1 - y))
    return agree / (total(owner, n, x * (1 - y)) * total(owner, n, (1 - x) * y))


def quantile(owner: Ints, n: int, x: Floats, p: Floats) -> Floats:
    """Each owner's p-quantile, interpolated as by R's default (type 7)."""
    result = np.full(n, np.nan)
    if not len(x):
        return result
    order = np.argsort(x)
    ranked = x[order][np.argsort(owner[order], kind="stable")]
    counts = np.bincount(owner, minlength=n)
    some = counts > 0
    starts, position = (np.cumsum(counts) - counts)[some], (counts[some] - 1) * p[0]
    low = ranked[starts + np.floor(position).astype(np.intp)]
    high = ranked[starts + np.ceil(position).astype(np.intp)]
    result[some] = low + (position - np.floor(position)) * (high - low)
    result[total(owner, n, np.isnan(x).astype(float)) > 0] = np.nan
    return result


def _over_runs(reduce: np.ufunc, owner: Ints, n: int, x: Floats) -> Floats:
    """Visits are sorted by their owner, as for all the functions below."""
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    result = np.full(n, np.nan)
    result[owner[starts]] = reduce.reduceat(x, starts)
    return result


def highest(owner: Ints, n: int, x: Floats) -> Floats:
    return _over_runs(np.maximum, owner, n, x)


def lowest(owner: Ints, n: int, x: Floats) -> Floats:
    return _over_runs(np.minimum, owner, n, x)


def first(owner: Ints, n: int, x: Floats) -> Floats:
    starts = np.diff(owner, prepend=-1) != 0
    result = np.full(n, np.nan)
    result[owner[starts]] = x[starts]
    return result


def last(owner: Ints, n: int, x: Floats) -> Floats:
    return first(owner[::-1], n, x[::-1])


def ever(owner: Ints, n: int, x: Floats) -> Floats:
    return cast(Floats, np.minimum(total(owner, n, x), 1))


REDUCTIONS: dict[str, Callable[..., Floats]] = {
    "ever": ever,
    "always": lowest,
    "first": first,
    "last": last,
    "highest": highest,
    "lowest": lowest,
    "total": total,
    "count": total,
    "mean": mean,
    "sd": sd,
    "quantile": quantile,
    "corr": corr,
    "odds_ratio": odds_ratio,
}
DEFINED_WITHOUT_VISITS = ("ever", "total")
