"""An estimand's rows with their standard errors and intervals: (31) in docs/algorithm.md."""

import numpy as np
from scipy.special import expit, logit, ndtr

from jmreport.estimands.estimand import Estimand
from jmreport.inference.fit import WALD_95, Fit
from jmreport.model.arrays import Floats
from jmreport.results.answer.estimands import EstimandRow

SIDES = np.array([-WALD_95, WALD_95])


def estimated_rows(
    estimand: Estimand, fit: Fit, jets: Floats, robust: bool = True
) -> tuple[EstimandRow, ...]:
    """By the delta method, from the estimand's jets at the fit. The sandwich costs one pass."""
    values, slopes = jets[:, 0], jets[:, 1 : 1 + len(fit.theta)]
    errors = np.linalg.norm(slopes @ fit.covariance_root, axis=1)
    sandwich = np.linalg.norm(fit.influences @ slopes.T, axis=0) if robust else np.nan * errors
    each = zip(estimand.rows, values, errors, sandwich, strict=True)
    return tuple(_row(estimand, *row) for row in each)


def _row(
    estimand: Estimand, row: EstimandRow, value: float, error: float, robust: float
) -> EstimandRow:
    ceiling = estimand.ceiling(row) if row.quantity == "value" else None
    is_ratio = row.quantity == "ratio"
    with np.errstate(all="ignore"):
        z = np.log(value) * value / error if is_ratio else value / error
        if is_ratio or ceiling == np.inf:
            ends = value * np.exp(SIDES * error / value)
        elif ceiling is None:
            ends = value + SIDES * error
        else:
            share = value / ceiling
            ends = ceiling * expit(logit(share) + SIDES * error / (value * (1 - share)))
    tested = error > 0 and (row.quantity != "value" or estimand.settings.kind == "contrast")
    numbers = {"estimate": value, "se": error, "se_robust": robust}
    numbers |= {"lower": ends[0], "upper": ends[1]}
    return EstimandRow(**dict(row) | numbers | {"p_value": 2 * ndtr(-abs(z)) if tested else None})
