"""Gamma functions in the forms that the densities need."""

from collections.abc import Iterator

import numpy as np
from scipy.special import digamma, gammaln

from jmreport.model.arrays import Floats

STIRLING_FROM = 1e3
RECURRENCES = 8


def trigamma(x: Floats) -> Floats:
    """By recurrence and an asymptotic series, several times faster than SciPy's zeta."""
    inverse = 1 / (x + RECURRENCES)
    square = inverse * inverse
    series = 1 / 6 - square * (1 / 30 - square * (1 / 42 - square * (1 / 30 - square * 5 / 66)))
    total = inverse + square * (0.5 + inverse * series)
    for k in range(RECURRENCES):
        total = total + 1 / np.square(x + k)
    return total


def log_rising(a: Floats, y: Floats) -> Iterator[Floats]:
    """log(Γ(a + y) / (Γ(a) aʸ)), then its first two derivatives in log a.

    All three vanish like 1 / a. Differences of gamma functions would leave only rounding error
    there, and the optimizer could not tell that a runs off to infinity.
    """
    large = a >= STIRLING_FROM
    if large.all() == large.any():
        return (_by_stirling if large.any() else _by_gamma_functions)(a, y)
    both = zip(_by_stirling(a, y), _by_gamma_functions(a, y), strict=True)
    return (np.where(large, *pair) for pair in both)


def _by_gamma_functions(a: Floats, y: Floats) -> Iterator[Floats]:
    total = a + y
    yield gammaln(total) - gammaln(a) - y * np.log(a)
    yield (first := a * (digamma(total) - digamma(a)) - y)
    yield first + y + a * a * (trigamma(total) - trigamma(a))


def _by_stirling(a: Floats, y: Floats) -> Iterator[Floats]:
    total = a + y
    growth, share = np.log1p(y / a), y / total
    yield (total - 0.5) * growth - y - share / (12 * a)
    yield (first := a * growth - y + share / 2 + share * (2 - share) / (12 * a))
    yield first + y * share - share * (2 - share) / 2 + ((1 - share) ** 3 - 1) / (6 * a)
