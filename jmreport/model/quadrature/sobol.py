"""Quasi-random nodes, for many random effects whose posterior is far from normal.

The weights are tilted to make the symmetric normal moments exact, since errors in those would add
up over subjects however each one turns the points.
"""

from functools import cache

import numpy as np
from scipy.special import betaln, logsumexp, softmax, stdtrit
lazy from scipy.optimize import minimize
lazy from scipy.stats import qmc

from jmreport.model.arrays import LOG_TWO_PI, Floats, Ints
from jmreport.model.quadrature.grid import Grid

FEWEST_DF = 4
SHARED_POINTS = 32768
POINTS_A_MOMENT = 6


@cache
def sobol_grid(size: int, count: int) -> Grid:
    """Mirrored Sobol points, spread as t on each axis: a posterior can reach as far as the prior on
    one side, and normal points would leave that tail to a few heavy nodes.

    The moments carry the ratio of the normal density to t's, so far points are not tilted.
    """
    half = _sequence(size, count // 2, count)
    ratios = np.exp(-0.5 * np.sum(half**2 + LOG_TWO_PI, axis=0) - log_density(half))
    shares = _tilted(np.vstack([ratios - 1, ratios * _zero_moments(half)]))
    log_weights = np.tile(np.log(shares / 2) - log_density(half), 2)
    return Grid(np.hstack([half, -half]), log_weights, scattered=True)


def own_grid(size: int, count: int, keys: Ints) -> Grid:
    """Mirrored points that are not tilted, each key with its own stretch of the sequence,
    so that the errors of small rules cancel over subjects."""
    stretches = max(2, SHARED_POINTS // count)
    table = _sequence(size, stretches * count // 2, count + 1).reshape(size, stretches, -1)
    half = table[:, keys % stretches].swapaxes(0, 1)
    points = np.concatenate([half, -half], axis=2)
    return Grid(points, -np.log(count) - log_density(points), scattered=True)


@cache
def _sequence(size: int, count: int, seed: int) -> Floats:
    uniform = qmc.Sobol(size, scramble=True, rng=seed).random(count).T + 2.0**-31
    return np.asarray(stdtrit(_df(size), uniform))


def log_density(points: Floats) -> Floats:
    """Of the law by which the points are spread: from (..., effects, nodes) to (..., nodes)."""
    size, df = points.shape[-2], _df(points.shape[-2])
    constant = size * (betaln(0.5, df / 2) + np.log(df) / 2)
    return np.asarray(-(df + 1) / 2 * np.log(np.prod(1 + points**2 / df, axis=-2)) - constant)


def _df(size: int) -> int:
    """With many axes, heavier tails would leave few points near the centre."""
    return max(FEWEST_DF, size * 2 // 3)


def _zero_moments(x: Floats) -> Floats:
    """Polynomials of normal mean zero: the symmetric ones to degree 6, and the covariances."""
    h2, h4, h6 = x**2 - 1, x**4 - 6 * x**2 + 3, x**6 - 15 * x**4 + 45 * x**2 - 15
    s2, s4, s22 = h2.sum(axis=0), h4.sum(axis=0), np.sum(h2**2, axis=0)
    moments = [s4, s2**2 - s22, h6.sum(axis=0), s4 * s2 - np.sum(h4 * h2, axis=0)]
    moments.append(s2**3 - 3 * s2 * s22 + 2 * np.sum(h2**3, axis=0))
    i, j = np.triu_indices(len(x))
    room = x.shape[1] >= POINTS_A_MOMENT * len(i)
    return np.vstack([*moments, x[i] * x[j] - (i == j)[:, None] if room else s2])


def _tilted(moments: Floats) -> Floats:
    """The most even weights under which the moments vanish. A ridge ensures that some exist."""

    moments, ridge = moments / moments.std(axis=1, keepdims=True), 1e-6

    def objective(tilt: Floats) -> tuple[float, Floats]:
        tilted = tilt @ moments
        value = float(logsumexp(tilted) + 0.5 * ridge * tilt @ tilt)
        return value, moments @ softmax(tilted) + ridge * tilt

    best = minimize(objective, np.zeros(len(moments)), jac=True, method="BFGS", tol=1e-8).x
    return np.asarray(np.maximum(softmax(best @ moments), 1e-300))
