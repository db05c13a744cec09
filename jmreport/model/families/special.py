"""Gamma functions in the forms that the densities need."""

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


def log_rising(a: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """log(Γ(a + y) / (Γ(a) aʸ)), with its first two derivatives in log a, for one value of a.

    All three vanish like 1 / a. Differences of gamma functions would leave only rounding error
    there, and the optimizer could not tell that a runs off to infinity.
    """
    total = a + y
    if a < STIRLING_FROM:
        first = a * (digamma(total) - digamma(a)) - y
        second = first + y + a * a * (trigamma(total) - trigamma(a))
        return gammaln(total) - gammaln(a) - y * np.log(a), first, second
    growth, share = np.log1p(y / a), y / total
    value = (total - 0.5) * growth - y - share / (12 * a)
    first = a * growth - y + share / 2 + share * (2 - share) / (12 * a)
    second = first + y * share - share * (2 - share) / 2 + ((1 - share) ** 3 - 1) / (6 * a)
    return value, first, second
