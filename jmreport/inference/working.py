"""The working estimator, which stands in for exact refits of a hard model.

A simulated reference is valid if one estimator serves the observed data and every replicate. It
need not be the reported one. This one maximizes, on a coarse rule and only roughly,

    ℓ(θ) + Σₖ log Lₖₖ − |α|² / (2 RIDGE²),

where L is the Cholesky factor of the random effects' covariance and α holds the associations, both
on the optimizer's scale. So the covariance is never singular, and no association runs off.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from jmreport.inference.fit import Fit, node_count, objective_of
from jmreport.inference.optimize import NotConverged, Objective, Point, bfgs_update, newton
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.evaluation import Evaluation, Likelihood
from jmreport.model.likelihood.ladders import SCATTERED
from jmreport.model.parameters.structure import Structure
from jmreport.model.protocol import Model
from jmreport.model.quadrature.rules import Rule

MANY_NODES, SEVERAL_EFFECTS, MANY_EFFECTS = 600, 4, 7
# The least eigenvalue of the effects' correlations, and an association's standard error.
NEARLY_SINGULAR, VAGUE = 0.05, 0.5
RIDGE = 3.0
# Squared distances in standard errors, for each free parameter. Sampling error itself gives 1.
RULE_ERROR, LOOSE = 0.1, 0.01
MOST_PASSES, PATIENCE = 60, 6
# On the optimizer's scale, where a parameter's effect is of order one.
LEAST_DIAGONAL, LONGEST_STEP, LEAST_CURVATURE = 0.05, 1.0, 0.1


def is_hard(fit: Fit) -> bool:
    """Whether exact refits would take many passes or dear ones, or would often run off."""
    structure = fit.model.structure
    if not structure.n_effects or fit.failure is not None:
        return False
    factor = structure.covariance.factor(fit.theta)
    sds = np.linalg.norm(factor, axis=1, keepdims=True)
    least = np.linalg.svdvals(factor / np.maximum(sds, LEAST_DIAGONAL))[-1] ** 2
    errors = np.linalg.norm(fit.covariance_root[structure.association_places], axis=1)
    return bool(
        node_count(fit.model, fit.rule) > MANY_NODES
        or fit.rule.lifts is not None
        or structure.n_effects >= MANY_EFFECTS
        or (structure.n_effects >= SEVERAL_EFFECTS and least < NEARLY_SINGULAR)
        or (structure.recurrent and (errors > VAGUE).any())
    )


@dataclass(frozen=True)
class Penalized:
    """A likelihood in which the subjects, all of weight one, share the penalty equally."""

    likelihood: Likelihood
    structure: Structure

    def __len__(self) -> int:
        return len(self.likelihood)

    def evaluate(
        self,
        theta: Floats,
        order: int,
        weights: Floats | None = None,
        near: Evaluation | None = None,
    ) -> Evaluation:
        found = self.likelihood.evaluate(theta, order, weights, near)
        slopes, curvatures = np.zeros((2, len(theta)))
        slopes[self.structure.covariance.diagonal_places] = 1
        curvatures[self.structure.association_places] = RIDGE**-2
        value, gradient = (slopes - curvatures * theta / 2) @ theta, slopes - curvatures * theta
        return replace(
            found,
            log_likelihoods=found.log_likelihoods + value / len(self),
            scores=found.scores + gradient / len(self) if order else found.scores,
            information=found.information + np.diag(curvatures) if order > 1 else found.information,
        )


@dataclass(frozen=True)
class WorkingEstimator:
    """BFGS from the working maximum of one data set, for any other.

    The first matrix is the mean of that data set's information and the `expected` one. Either alone
    takes nearly twice the steps near a singular covariance.
    """

    model: Model
    rule: Rule
    start: Floats
    information: Floats
    expected: Floats | None = None

    @staticmethod
    def of(fit: Fit, pilots: Iterable[Dataset]) -> WorkingEstimator:
        """From the fit's own data, and a few studies simulated from it. Raises NotConverged."""
        theta, places = fit.theta.copy(), fit.model.structure.covariance.diagonal_places
        theta[places] = np.maximum(theta[places], np.log(LEAST_DIAGONAL))
        theta = fit.model.held.nearest(fit.model.structure, theta)
        rule = _coarsest_that_serves(fit)
        own = WorkingEstimator(fit.model, rule, theta, np.empty(0))._settled(fit.data, theta)
        points = (objective_of(fit.model, d, rule).evaluate(own.start, 1, None) for d in pilots)
        scores = (point.evaluation.scores for point in points if point is not None)
        products = [len(each) * np.cov(each, rowvar=False, bias=True) for each in scores]
        return replace(own, expected=np.mean(products, axis=0)) if products else own

    def started_from(self, data: Dataset) -> WorkingEstimator:
        """The same estimator, with these data's start and information. Raises NotConverged."""
        return self._settled(data, self.estimates(data))

    def estimates(self, data: Dataset) -> Floats:
        """Raises NotConverged."""
        objective, theta = self._objective(data, self.rule, self.start)
        if not objective.directions.size:
            return theta
        other = self.information if self.expected is None else self.expected
        matrix = (self.information + other) / 2
        return _roughly_maximized(objective, objective.start(theta, 1), matrix)

    def _objective(self, data: Dataset, rule: Rule, theta: Floats) -> tuple[Objective, Floats]:
        structure = self.model.structure
        theta, directions = self.model.held.restrict(structure, data, theta)
        plain = objective_of(self.model, data, rule, directions)
        penalized = Penalized(plain.likelihood, structure)
        return replace(plain, likelihood=penalized, covariance=None), theta

    def _settled(self, data: Dataset, theta: Floats) -> WorkingEstimator:
        # A shortcut is good for scores, but too rough for the information.
        objective, start = self._objective(data, replace(self.rule, shortcut=None), theta)
        point = objective.start(start, 2)
        if size := objective.directions.shape[1]:
            point = newton(objective, point, (LOOSE * size) ** 0.5, PATIENCE).last
        curvatures, axes = np.linalg.eigh(point.evaluation.information)
        information = axes * np.maximum(np.abs(curvatures), LEAST_CURVATURE) @ axes.T
        return replace(self, start=point.theta, information=information)


def _serves(fit: Fit, rule: Rule) -> bool:
    """Whether its error moves the estimates by far less than their sampling error does."""
    root = fit.free.T @ fit.covariance_root
    point = objective_of(fit.model, fit.data, rule).evaluate(fit.theta, 1, None)
    return point is not None and bool(
        np.sum((point.gradient @ root) ** 2) <= RULE_ERROR * len(root)
    )


def _coarsest_that_serves(fit: Fit) -> Rule:
    """Failing that, the finest that is affordable."""
    rule, *finer = reversed([fit.rule, *fit.coarser_rules(0)])
    for following in finer:
        too_dear = node_count(fit.model, following) > MANY_NODES or following.lifts is not None
        if too_dear or _serves(fit, rule):
            break
        rule = following
    if fit.model.describe(rule)[0] not in SCATTERED:
        return rule
    shortcuts = replace(rule, shortcut="axes"), replace(rule, shortcut="mode")
    return next((each for each in shortcuts if _serves(fit, each)), rule)


def _roughly_maximized(objective: Objective, point: Point, information: Floats) -> Floats:
    """BFGS with Powell's damping, which keeps the matrix positive where the surface is not concave.

    On a coarse rule, values and scores disagree a little. So a step stands if either shows a gain.
    """
    matrix, reach = objective.project(information), LONGEST_STEP
    for _ in range(MOST_PASSES):
        step = np.linalg.solve(matrix, point.gradient)
        distance = step @ point.gradient
        step /= max(1.0, np.abs(step).max() / reach)
        theta: Floats = point.theta + objective.directions @ step
        if distance < LOOSE * len(step):
            return theta
        moved = objective.evaluate(theta, 1, point.evaluation)
        if moved is None:
            reach = np.abs(step).max() / 4
            continue
        change, expected = point.gradient - moved.gradient, matrix @ step
        promised = step @ expected
        if (seen := change @ step) < 0.2 * promised:
            change = expected + (change - expected) * 0.8 * promised / (promised - seen)
        gain = step @ (point.gradient + moved.gradient) / 2
        if moved.value < point.value - 2 and gain < -promised:
            reach = np.abs(step).max() / 3
            continue
        matrix = bfgs_update(matrix, step, change)
        if gain > 0 or moved.value > point.value:
            point, reach = moved, min(2 * reach, LONGEST_STEP)
    raise NotConverged(f"no working estimates were reached in {MOST_PASSES} steps", point.theta)
