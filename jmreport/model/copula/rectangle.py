"""The log probability of a rectangle under two correlated standard normals, to about 8 digits."""

from itertools import product

import numpy as np
from scipy.special import logsumexp, ndtr, owens_t

from jmreport.model.arrays import Floats
from jmreport.model.copula.interval import log_interval, log_pdf, mirrored
from jmreport.model.copula.jet import Jet
from jmreport.model.quadrature.rules import unit_legendre

# The sum over corners is good to 1e-16 absolutely, so smaller probabilities are integrated.
LEAST_BY_CORNERS = 1e-7
NO_MASS_BEYOND = 9.0
NEGLIGIBLE_LOG = 32.0
POINTS = 40
ZOOMS = 16
SIGNS = (-1.0, 1.0)


def rectangle(limits: Floats, rho: float, order: int) -> Jet:
    """`limits` is (axis, lower or upper, units). The variables are those four, then rho."""
    log = _log_rectangle(limits, rho)
    if order == 0:
        return Jet((log,))
    # Every derivative is a density on an edge or at a corner, which has a closed form.
    variance = (1 - rho) * (1 + rho)
    spread = np.sqrt(variance)
    on_edge = log_pdf(limits) - log
    first = np.zeros((5, len(log)))
    second = np.zeros((5, 5, len(log) * (order > 1)))
    for axis, side in product(range(2), repeat=2):
        units = np.flatnonzero(on_edge[axis, side] > -700)
        across = (limits[1 - axis][:, units] - rho * limits[axis, side, units]) / spread
        edge = np.exp(on_edge[axis, side, units] + log_interval(*across))
        first[2 * axis + side, units] = SIGNS[side] * edge
    for i, j in product(range(2), repeat=2):
        x, y = limits[0, i], limits[1, j]
        decay_x, decay_y = (x - rho * y) / variance, (y - rho * x) / variance
        corner = SIGNS[i] * SIGNS[j] / spread * np.exp(on_edge[0, i] + log_pdf(decay_y * spread))
        first[4] += corner
        if order > 1:
            second[i, 2 + j] = second[2 + j, i] = corner
            second[4, 4] += corner * (rho / variance + decay_x * decay_y)
            for k, decay in ((i, decay_x), (2 + j, decay_y)):
                second[k, k] -= rho * corner
                second[k, 4] = second[4, k] = second[k, 4] - corner * decay
    if order == 1:
        return Jet((log, first))
    second[range(4), range(4)] -= limits.reshape(4, -1) * first[:4]
    return Jet((log, first, second - first * first[:, None]))


def _log_rectangle(limits: Floats, rho: float) -> Floats:
    # Mirroring turns every open end into a lower one, whose corners hold no mass.
    flipped = limits.sum(axis=1) > 0
    signed = np.where(flipped[0] == flipped[1], rho, -rho)
    xs, ys = mirrored(*limits[0]), mirrored(*limits[1])
    total = np.zeros(len(signed))
    for i, j in product(range(2), repeat=2):
        units = np.flatnonzero(np.minimum(xs[i], ys[j]) > -NO_MASS_BEYOND)
        total[units] += SIGNS[i] * SIGNS[j] * _cdf(xs[i][units], ys[j][units], signed[units])
    log = np.log(np.maximum(total, LEAST_BY_CORNERS))
    if (small := total < LEAST_BY_CORNERS).any():
        log[small] = _integrated(limits[..., small], rho)
    return np.asarray(log)


def _cdf(x: Floats, y: Floats, rho: Floats) -> Floats:
    """By Owen's T function, whose formula divides by each limit."""
    x, y = np.where(x == 0, 1e-100, x), np.where(y == 0, 1e-100, y)
    spread = np.sqrt((1 - rho) * (1 + rho))
    wedges = owens_t(x, (y - rho * x) / (x * spread)) + owens_t(y, (x - rho * y) / (y * spread))
    return np.asarray(0.5 * (ndtr(x) + ndtr(y) - ((x < 0) != (y < 0))) - wedges)


@np.errstate(divide="ignore")  # a piece can be empty
def _integrated(limits: Floats, rho: float) -> Floats:
    """With X = cU + dW and Y = cU − dW, integrate P(U fits | W) over W.

    As d <= c, the integrand has no step at any correlation. It is log-concave, and smooth on each
    of three pieces, so a piece can be narrowed to where its mass lies.
    """
    x_lower, x_upper = limits[0, :, :, None, None]
    y_lower, y_upper = (limits[1] if rho >= 0 else -limits[1, ::-1])[:, :, None, None]
    c, d = np.sqrt((1 + abs(rho)) / 2), np.sqrt((1 - abs(rho)) / 2)
    corners = [x - y for x in (x_lower, x_upper) for y in (y_lower, y_upper)]
    edges = np.sort(np.concatenate(corners, axis=1), axis=1) / (2 * d)
    start, width = edges[:, :-1], np.diff(edges, axis=1)
    nodes, weights = unit_legendre(POINTS)
    fences = np.concatenate([[0], nodes, [1]])
    for _ in range(ZOOMS):
        w = start + width * nodes
        lower = np.maximum(x_lower - d * w, y_lower + d * w) / c
        upper = np.minimum(x_upper - d * w, y_upper + d * w) / c
        log = log_pdf(w) + log_interval(lower, upper)
        log_mass = log + np.log(width * weights)
        matters = log >= log.max(axis=2, keepdims=True) - NEGLIGIBLE_LOG
        left = fences[matters.argmax(axis=2, keepdims=True)]
        right = fences[POINTS + 1 - matters[..., ::-1].argmax(axis=2, keepdims=True)]
        if (right - left > 0.7).all():
            break
        start, width = start + width * left, width * (right - left)
    return np.asarray(logsumexp(log_mass, axis=(1, 2)))
