"""The probability that a standard normal lies in an interval, on the log scale."""

import numpy as np
from scipy.special import log_ndtr

from jmreport.model.arrays import Floats
from jmreport.model.copula.jet import Jet
from jmreport.model.families.links import LINKS

# Stands in for an infinite limit, and keeps 0 * inf out of the derivatives.
FAR = 1e5

log_pdf = LINKS["probit"].log_pdf


def mirrored(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The interval or its mirror image, whichever lies further left, where Φ keeps its digits."""
    return np.minimum(lower, -upper), np.minimum(upper, -lower)


def log_difference(log_inner: Floats, log_outer: Floats) -> Floats:
    return np.asarray(log_outer + np.log(-np.expm1(np.minimum(log_inner - log_outer, 0))))


def log_interval(lower: Floats, upper: Floats) -> Floats:
    inner, outer = mirrored(lower, upper)
    return log_difference(log_ndtr(inner), log_ndtr(outer))


def interval_slopes(limits: Floats, log: Floats) -> Floats:
    """The derivatives of the log probability in the limits, which are stacked lower first."""
    slopes = np.exp(log_pdf(limits) - log)
    slopes[0] *= -1
    return np.asarray(slopes)


def interval_hessian(limits: Floats, slopes: Floats) -> Floats:
    """The second derivatives of the log probability in the limits: (2, 2, units)."""
    hessian = -slopes * slopes[:, None]
    hessian[[0, 1], [0, 1]] -= limits * slopes
    return np.asarray(hessian)


def interval(limits: Floats, order: int) -> Jet:
    """The log probability of each interval, as a jet in its two `limits`: (2, units)."""
    parts = [log_interval(*limits)]
    if order > 0:
        parts.append(interval_slopes(limits, parts[0]))
    if order > 1:
        parts.append(interval_hessian(limits, parts[1]))
    return Jet(tuple(parts))
