"""Quasi-random nodes, for more random effects than a product rule can serve.

All subjects share one set of points, so its errors would add up over them. Two things prevent
that. Each subject takes the axes in its own order and with its own signs, which averages out every
error that is not symmetric. And the weights are tilted to make the symmetric normal moments exact.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtri, softmax

from jmreport.model.arrays import Floats, Ints
from jmreport.model.rules import Grid, normal_grid

SPREAD = 1.15
POINTS_A_MOMENT = 6


@cache
def sobol_grid(size: int, count: int) -> Grid:
    """Mirrored Sobol points, spread a little wider than the target."""
    from scipy.stats import qmc  # slow to import, and only large models need it

    half = ndtri(qmc.Sobol(size, scramble=True, rng=0).random(count // 2).T + 2.0**-31)
    points = SPREAD * np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
    log_weights = -0.5 * (1 - SPREAD**-2) * np.sum(points**2, axis=0)
    weights = np.tile(_tilted(log_weights, _zero_moments(points)), 2) / 2
    grid = normal_grid(np.hstack([points, -points]), weights, (count,) + (1,) * size)
    return replace(grid, scattered=True)


def oriented(factors: Floats, subjects: Ints) -> Floats:
    """Each subject's own order and signs of the axes."""
    axes = np.arange(factors.shape[2], dtype=np.uint64)
    keys = _mix(_mix(subjects.astype(np.uint64))[:, None] + axes)[:, None, :]
    signs = 1.0 - 2.0 * (keys & np.uint64(1))
    return np.asarray(signs * np.take_along_axis(factors, np.argsort(keys, axis=2), axis=2))


def _zero_moments(x: Floats) -> Floats:
    """Polynomials of normal mean zero: the symmetric ones to degree 6, and the covariances."""
    h2, h4, h6 = x**2 - 1, x**4 - 6 * x**2 + 3, x**6 - 15 * x**4 + 45 * x**2 - 15
    s2, s4, s22 = h2.sum(axis=0), h4.sum(axis=0), np.sum(h2**2, axis=0)
    moments = [s4, s2**2 - s22, h6.sum(axis=0), s4 * s2 - np.sum(h4 * h2, axis=0)]
    moments.append(s2**3 - 3 * s2 * s22 + 2 * np.sum(h2**3, axis=0))
    i, j = np.triu_indices(len(x))
    room = x.shape[1] >= POINTS_A_MOMENT * len(i)
    return np.vstack([*moments, x[i] * x[j] - (i == j)[:, None] if room else s2])


def _tilted(log_weights: Floats, moments: Floats) -> Floats:
    """The nearest weights under which the moments vanish. A small ridge ensures that some exist."""
    from scipy.optimize import minimize

    moments, ridge = moments / moments.std(axis=1, keepdims=True), 1e-6

    def objective(tilt: Floats) -> tuple[float, Floats]:
        tilted = log_weights + tilt @ moments
        value = float(logsumexp(tilted) + 0.5 * ridge * tilt @ tilt)
        return value, moments @ softmax(tilted) + ridge * tilt

    best = minimize(objective, np.zeros(len(moments)), jac=True, method="BFGS", tol=1e-8).x
    return np.asarray(np.maximum(softmax(log_weights + best @ moments), 1e-300))


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scatter 64-bit words by multiplying with odd constants and folding the high bits down."""
    for constant in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        words = (words + np.uint64(1)) * np.uint64(constant)
        words = words ^ (words >> np.uint64(32))
    return words
