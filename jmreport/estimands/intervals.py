"""An estimand's rows with their standard errors and intervals: (31) in docs/algorithm.md."""

import numpy as np
from scipy.special import expit, logit, ndtr

from jmreport.estimands.estimand import Estimand
from jmreport.inference.boundaries import FLAT
from jmreport.inference.fit import WALD_95, Fit
from jmreport.model.arrays import Bools, Floats
from jmreport.model.parameters.jacobian import jacobian
from jmreport.results.answer.estimands import EstimandRow

SIDES = np.array([-WALD_95, WALD_95])
# As a share of a gradient's length. Some derivatives are differences, which are no more exact.
ROUNDING = 1e-7


def estimated_rows(
    estimand: Estimand, fit: Fit, jets: Floats, robust: bool = True
) -> tuple[EstimandRow, ...]:
    """By the delta method, from the estimand's jets at the fit. The sandwich costs one pass."""
    values, slopes = jets[:, 0], jets[:, 1 : 1 + len(fit.theta)]
    slopes = slopes * ~is_held(fit, jets)[:, None]
    errors = np.linalg.norm(slopes @ fit.covariance_root, axis=1)
    sandwich = np.linalg.norm(fit.influences @ slopes.T, axis=0) if robust else np.nan * errors
    each = zip(estimand.rows, values, errors, sandwich, strict=True)
    return tuple(_row(estimand, *row) for row in each)


def is_held(fit: Fit, jets: Floats) -> Bools:
    """The rows that move with held parameters alone."""
    slopes = jets[:, 1 : 1 + len(fit.theta)]
    free = np.linalg.norm(slopes @ fit.free, axis=1)
    return np.asarray(free < ROUNDING * np.linalg.norm(slopes, axis=1))


def without_runaways(
    rows: tuple[EstimandRow, ...], fit: Fit, jets: Floats
) -> tuple[EstimandRow, ...]:
    """Withholds the interval of each row that owes most of its variance to parameters with no
    finite estimate, and of each comparison with such an arm: it would take that arm as known."""
    lost = [b.parameter for b in fit.boundaries if b.kind in ("infinite", "unidentified")]
    if not lost:
        return rows
    root = fit.covariance_root
    variances = (jets[:, 1 : 1 + len(root)] @ root) ** 2
    # A coefficient can run off along a normal tail with a modest standard error.
    endless = [b.parameter for b in fit.boundaries if b.kind == "infinite"]
    parts = (jacobian(fit.model.reported, fit.theta)[np.isin(fit.names, endless)] @ root) ** 2
    flat = np.sum(root**2, axis=0) > 1 / FLAT
    flat |= np.any(parts > 0.2 * parts.sum(axis=1, keepdims=True), axis=0)
    swamped = variances[:, flat].sum(axis=1) > variances[:, ~flat].sum(axis=1)
    values = (row for row, s in zip(rows, swamped, strict=True) if s and row.quantity == "value")
    arms = {(row.time, row.category, row.level) for row in values}

    def shown(row: EstimandRow, is_swamped: bool) -> EstimandRow:
        levels = {row.level} if row.quantity == "value" else {row.level, rows[0].level}
        if not row.se or not (is_swamped or arms & {(row.time, row.category, x) for x in levels}):
            return row
        withheld = ["se", "se_robust", "lower", "upper", "p_value"]
        withheld += ["estimate"] * (row.quantity == "ratio")
        return row.model_copy(update=dict.fromkeys(withheld) | {"rests_on": ", ".join(lost)})

    return tuple(map(shown, rows, swamped, strict=True))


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
    tested = tested and not estimand.effect_is_held
    numbers = {"estimate": value, "se": error, "se_robust": robust}
    numbers |= {"lower": ends[0], "upper": ends[1]}
    return EstimandRow(**dict(row) | numbers | {"p_value": 2 * ndtr(-abs(z)) if tested else None})
