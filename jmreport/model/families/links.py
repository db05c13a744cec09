"""Symmetric distribution functions G, the inverse links of binary and ordinal endpoints."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from jmreport.model.arrays import Floats


@dataclass(frozen=True)
class Link:
    cdf: Callable[[Floats], Floats]
    quantile: Callable[[Floats], Floats]
    log_cdf: Callable[[Floats], Floats]
    log_pdf: Callable[[Floats], Floats]
    log_pdf_slope: Callable[[Floats], Floats]
    spread: float


def _log_logistic_cdf(x: Floats) -> Floats:
    return np.asarray(np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x))))


def _log_logistic_pdf(x: Floats) -> Floats:
    return 2 * _log_logistic_cdf(x) - x


def _log_logistic_pdf_slope(x: Floats) -> Floats:
    return np.asarray(np.tanh(-0.5 * x))


def _log_normal_pdf(x: Floats) -> Floats:
    return np.asarray(-0.5 * (x * x + np.log(2 * np.pi)))


LINKS = {
    "logit": Link(
        special.expit,
        special.logit,
        _log_logistic_cdf,
        _log_logistic_pdf,
        _log_logistic_pdf_slope,
        spread=1.8,
    ),
    "probit": Link(
        special.ndtr, special.ndtri, special.log_ndtr, _log_normal_pdf, np.negative, spread=1.0
    ),
}
