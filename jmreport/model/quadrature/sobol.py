"""Quasi-random nodes, for many random effects whose posterior is far from normal.

The weights are tilted to make the symmetric normal moments exact, since errors in those would add
up over subjects however each one turns the points.
"""

from functools import cache

import numpy as np
from scipy.special import logsumexp, softmax, stdtrit
lazy from scipy.optimize import minimize
lazy from scipy.stats import norm, qmc, t

from jmreport.model.arrays import Floats
from jmreport.model.quadrature.grid import Grid

FEWEST_DF = 4
POINTS_A_MOMENT = 6


@cache
def sobol_grid(size: int, count: int) -> Grid:
    """Mirrored Sobol points, spread as t on each axis: a posterior can reach as far as the prior on
    one side, and normal points would leave that tail to a few heavy nodes.

    The moments carry the ratio of the normal density to t's, so far points are not tilted.
    """
    # With many axes, heavier tails would leave few points near the centre.
    df = max(FEWEST_DF, size * 2 // 3)
    half = stdtrit(df, qmc.Sobol(size, scramble=True, rng=count).random(count // 2).T + 2.0**-31)
    log_density = np.sum(t.logpdf(half, df), axis=0)
    ratios = np.exp(np.sum(norm.logpdf(half), axis=0) - log_density)
    shares = _tilted(np.vstack([ratios - 1, ratios * _zero_moments(half)]))
    log_weights = np.tile(np.log(shares / 2) - log_density, 2)
    return Grid(np.hstack([half, -half]), log_weights, scattered=True)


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
