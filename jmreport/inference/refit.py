"""Refits, which start from the full fit and meet the same convergence test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jmreport.inference.boundaries import boundaries_at
from jmreport.inference.fit import FEW_NODES, Fit, node_count, objective_of, unspared
from jmreport.inference.fitting import RUN_OFF, run_off
from jmreport.inference.optimize import NotConverged, newton, quasi_newton
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Boundary, Model
from jmreport.model.quadrature.rules import Rule

# Passes near the maximum on one rule, and how many times as many the last rule gets.
PATIENCE, LAST_CHANCE = 30, 3
# At most so many finer rules, with at most so many times the nodes of the fit's.
FINER_RULES, MOST_GROWTH = 3, 4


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
    """Quasi-Newton steps from the first fit's estimates and information. Raises NotConverged.

    Data that lead to where the first fit's rule is too coarse go on with a few finer ones.
    """
    assert fit.information is not None
    model = fit.model
    start, directions = model.held.restrict(model.structure, data, fit.theta)
    theta, rules = start, list(_rules(fit))
    for rule in rules:
        objective = objective_of(model, data, rule, directions)
        patience = PATIENCE * (LAST_CHANCE if rule is rules[-1] else 1)
        if not directions.size:
            return Refit(model, data, rule, theta, objective.start(theta, 0).value, ())
        try:
            if rule is rules[0]:
                point = objective.start(theta, 1)
                optimum = quasi_newton(objective, point, fit.information, patience)
            else:
                optimum = newton(objective, objective.start(theta, 2), patience=patience)
            if not optimum.stalled:
                found = optimum.theta, optimum.last.value, boundaries_at(model, optimum)
                return Refit(model, data, rule, *found)
            cause, theta = "the refit did not settle", optimum.theta
        except NotConverged as stopped:
            cause, theta = stopped.cause, stopped.theta
        # No finer rule brings back an association that has gone so far.
        gone = np.abs(theta - start)[model.structure.association_places] > RUN_OFF
        if gone.any() and (named := run_off(model, start, theta)):
            raise NotConverged(named, theta)
    raise NotConverged(cause, theta)


def _rules(fit: Fit) -> Iterator[Rule]:
    """The fit's own, and those after it that a single replicate can afford."""
    most = max(FEW_NODES, MOST_GROWTH * node_count(fit.model, fit.rule))
    # A product rule spares subjects for their own values, and these data have others.
    yield (rule := unspared(fit.model, fit.rule))
    for _ in range(FINER_RULES if rule.rungs else 0):
        rule = rule.finer
        if not fit.model.within_reach(rule) or node_count(fit.model, rule) > most:
            return
        yield rule
