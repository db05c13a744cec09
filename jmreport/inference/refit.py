"""Refits, which start from the full fit and meet the same convergence test."""

import numpy as np

from jmreport.inference.fit import Fit
from jmreport.inference.optimize import Problem, quasi_newton
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset


def refit(fit: Fit, data: Dataset) -> Floats:
    """The estimates on another data set of the same subjects. Raises NotConverged."""
    assert fit.information is not None
    theta, directions = fit.model.structure.restrict(data, fit.theta)
    problem = Problem(fit.model.likelihood(data, fit.rule), np.ones(len(data)), directions)
    return quasi_newton(problem, problem.start(theta, 1), fit.information).theta
