"""Refits, which start from the full fit and meet the same convergence test."""

from dataclasses import replace

import numpy as np

from jmreport.inference.fit import Fit, boundaries_at
from jmreport.inference.optimize import Problem, quasi_newton
from jmreport.model.dataset import Dataset


def refitted(fit: Fit, data: Dataset) -> Fit:
    """The fit of another data set of the same subjects. Raises NotConverged.

    It keeps the first fit's rule and information, which serve as a start and for nothing else.
    """
    assert fit.information is not None
    theta, directions = fit.model.structure.restrict(data, fit.theta)
    problem = Problem(fit.model.likelihood(data, fit.rule), np.ones(len(data)), directions)
    optimum = quasi_newton(problem, problem.start(theta, 1), fit.information)
    return replace(
        fit,
        data=data,
        theta=optimum.theta,
        log_likelihood=optimum.last.value,
        boundaries=boundaries_at(fit.model, optimum),
    )
