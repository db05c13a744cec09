"""Refits, which start from the full fit and meet the same convergence test."""

from dataclasses import replace

import numpy as np

from jmreport.inference.fit import Fit, boundaries_at, fit_from, objective_of
from jmreport.inference.optimize import NotConverged, quasi_newton
from jmreport.model.dataset import Dataset

PATIENCE = 30


def refitted(fit: Fit, data: Dataset) -> Fit:
    """The fit of another data set of the same subjects. Raises NotConverged.

    It keeps the first fit's rule, and its information, which serves as a start and nothing else.
    """
    assert fit.information is not None
    theta, directions = fit.model.structure.restrict(data, fit.theta)
    objective = objective_of(fit.model, data, fit.rule, directions)
    whole = directions.shape[1] == len(theta)
    start = objective.start(theta, 1)
    try:
        optimum = quasi_newton(objective, start, fit.information, PATIENCE if whole else np.inf)
    except NotConverged:
        if not whole:
            raise
    else:
        if not optimum.stalled:
            found = boundaries_at(fit.model, optimum)
            value = optimum.last.value
            return replace(
                fit, data=data, theta=optimum.theta, log_likelihood=value, boundaries=found
            )
    # These data have led to where the first fit's rule is too coarse, so they get their own.
    afresh = fit_from(fit.model, data, theta, fit.rule)
    if afresh.failure is not None:
        raise NotConverged(afresh.failure, afresh.theta)
    return afresh
