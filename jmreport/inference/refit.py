"""Refits, which start from the full fit and meet the same convergence test."""

from dataclasses import dataclass

import numpy as np

from jmreport.inference.boundaries import boundaries_at
from jmreport.inference.fit import Fit, fit_from, objective_of
from jmreport.inference.optimize import NotConverged, quasi_newton
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Boundary, Model
from jmreport.model.quadrature.rules import Rule

PATIENCE = 30


@dataclass(frozen=True)
class Refit:
    """The estimates from another data set of the same subjects. It has no standard errors."""

    model: Model
    data: Dataset
    rule: Rule
    theta: Floats
    log_likelihood: float
    boundaries: tuple[Boundary, ...]

    def as_fit(self) -> Fit:
        """With the information of its own data, which takes one more pass. Raises NotConverged."""
        point = objective_of(self.model, self.data, self.rule).start(self.theta, 2)
        found = self.theta, self.log_likelihood, point.evaluation.information
        return Fit(self.model, self.data, self.rule, *found, boundaries=self.boundaries)


def refitted(fit: Fit, data: Dataset) -> Refit:
    """Quasi-Newton steps from the first fit's estimates and information. Raises NotConverged."""
    assert fit.information is not None
    theta, directions = fit.model.held.restrict(fit.model.structure, data, fit.theta)
    objective = objective_of(fit.model, data, fit.rule, directions)
    whole = directions.shape[1] == fit.free.shape[1]
    start = objective.start(theta, 1)
    if not directions.size:
        return Refit(fit.model, data, fit.rule, theta, start.value, ())
    try:
        optimum = quasi_newton(objective, start, fit.information, PATIENCE if whole else np.inf)
    except NotConverged:
        if not whole:
            raise
    else:
        if not optimum.stalled:
            found = boundaries_at(fit.model, optimum)
            return Refit(fit.model, data, fit.rule, optimum.theta, optimum.last.value, found)
    # These data have led to where the first fit's rule is too coarse, so they get their own.
    afresh = fit_from(fit.model, data, theta, fit.rule)
    if afresh.failure is not None:
        raise NotConverged(afresh.failure, afresh.theta)
    return Refit(
        fit.model, data, afresh.rule, afresh.theta, afresh.log_likelihood, afresh.boundaries
    )
