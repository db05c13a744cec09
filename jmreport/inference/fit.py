"""A fitted model: its estimates, their covariance, and the rule that they rest on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import numpy as np

from jmreport.inference.optimize import (
    Objective,
)
from jmreport.inference.refinement import (
    IntegrationError,
)
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.joint import JointModel
from jmreport.model.likelihood.ladders import SCATTERED
from jmreport.model.likelihood.terms.base import Built
from jmreport.model.parameters.jacobian import jacobian, reported_values
from jmreport.model.protocol import Boundary, Model
from jmreport.model.quadrature.rules import Rule

WALD_95 = 1.959963984540054
FEW_NODES = 600


@dataclass(frozen=True)
class Fit:
    """The maximum-likelihood estimates, with their observed information in θ.

    `theta` and `information` include the last refinement, (18) in docs/algorithm.md. Refits use
    `rule`, the rule before it. `failure` says why there are no usable estimates, and is otherwise
    None.
    """

    model: Model
    data: Dataset
    rule: Rule
    theta: Floats
    log_likelihood: float
    information: Floats | None = None
    last_change: IntegrationError | None = None
    boundaries: tuple[Boundary, ...] = ()
    failure: str | None = None
    imported_errors: Floats | None = None
    """Set for estimates made elsewhere, and NaN where they came without standard errors."""

    @cached_property
    def names(self) -> list[str]:
        return list(self.model.reported(self.theta))

    @property
    def is_irregular(self) -> bool:
        """On a boundary at which simulated references are not known to hold. They do hold where
        random effects or serial errors have a zero variance or a singular covariance."""
        singular = ("zero_variance", "perfect_correlation", "singular_covariance")
        is_copula = not isinstance(self.model, JointModel)
        return any(b.kind not in singular or is_copula for b in self.boundaries)

    @property
    def subject_rule(self) -> Rule:
        """For one subject's numbers, whose errors do not average out: finer, if that is cheap."""
        return self.rule_within(FEW_NODES, 1)

    def rule_within(self, nodes: int, steps: int) -> Rule:
        """The fit's rule, refined up to `steps` times while it has at most this many nodes."""
        rule = self.rule
        for _ in range(steps):
            finer = rule.finer
            if self.model.within_reach(finer) and node_count(self.model, finer) <= nodes:
                rule = finer
        return rule

    def coarser_rules(self, nodes: int) -> Iterator[Rule]:
        """Each a step below the last, until one has at most this many nodes or none is left."""
        rule, least = self.rule, self.model.start(self.data)[1].rungs
        while rule.rungs != least or rule.lifts is not None:
            rungs = tuple(max(r - 1, floor) for r, floor in zip(rule.rungs, least, strict=True))
            yield (rule := Rule(rungs, rule.anchor))
            if node_count(self.model, rule) <= nodes:
                return

    def with_own_time(self, rule: Rule) -> Rule:
        """That rule for the random effects, with the fit's own time nodes."""
        effects = len(rule.rungs) - bool(self.model.structure.hazards)
        return Rule(rule.rungs[:effects] + self.rule.rungs[effects:], self.rule.anchor)

    @cached_property
    def estimates(self) -> Floats:
        return reported_values(self.model.reported, self.theta)

    @cached_property
    def free(self) -> Floats:
        """(parameters, free parameters): the directions in which θ was free to move."""
        return self.model.free

    def free_among(self, directions: Floats) -> Floats:
        """The part of the span of these columns that moves no held parameter, as columns."""
        return self.model.held.free_among(directions)

    @cached_property
    def is_held(self) -> Bools:
        """For each reported parameter."""
        return np.array([name in self.model.held.values for name in self.names])

    @cached_property
    def covariance_root(self) -> Floats:
        """R, (parameters, free parameters), where R R' is the covariance of θ. It is NaN where
        the fit has no information."""
        if self.failure is not None or self.information is None:
            return np.full(self.free.shape, np.nan)
        curvatures, axes = np.linalg.eigh(self.free.T @ self.information @ self.free)
        return np.asarray(self.free @ axes / np.sqrt(np.maximum(np.abs(curvatures), 1e-200)))

    @cached_property
    def influences(self) -> Floats:
        """(subjects, parameters): each subject's pull on θ, I⁻¹ times its score. The sum of their
        outer products is the sandwich estimate of the covariance."""
        root = self.covariance_root
        if not np.isfinite(root).all():
            return np.full((len(self.data), len(root)), np.nan)
        scores = self.model.likelihood(self.data, self.rule).evaluate(self.theta, 1).scores
        return np.asarray((scores - scores.mean(axis=0)) @ root @ root.T)

    @cached_property
    def standard_errors(self) -> Floats:
        """NaN without convergence, and for a parameter that is held or on a boundary."""
        if self.imported_errors is not None:
            return self.imported_errors
        return np.asarray(np.linalg.norm(self.reported_root(self.covariance_root), axis=1))

    @cached_property
    def robust_errors(self) -> Floats:
        """From the sandwich over subjects. NaN where the model's own are, or were imported."""
        return np.asarray(np.linalg.norm(self.reported_root(self.influences.T), axis=1))

    def reported_root(self, root: Floats) -> Floats:
        """J R: from a root of a covariance of θ to one of the reported parameters, by (15) in
        docs/algorithm.md. The row of a parameter that is held or on a boundary is NaN."""
        unknown = self.is_held | np.isin(self.names, [b.parameter for b in self.boundaries])
        with np.errstate(all="ignore"):  # a failed fit may have stopped anywhere
            slopes = jacobian(self.model.reported, self.theta)
            return np.where(unknown[:, None], np.nan, slopes @ root)


def objective_of(
    model: Model, data: Dataset, rule: Rule, free: Floats | None = None, built: Built | None = None
) -> Objective:
    """The log-likelihood of all subjects. θ moves along the columns of `free`, which must move no
    held parameter, or else along all the model's free directions."""
    likelihood = model.likelihood(data, rule, built)
    free = model.free if free is None else free
    if model.held.free_among(free).shape != free.shape:
        # The model would go on reporting the held values, so nothing later could show it.
        raise ValueError("these directions move a held parameter")
    return Objective(likelihood, np.ones(len(data)), free, model.structure.covariance)


@dataclass(frozen=True)
class Objectives:
    """One data set's log-likelihood under any rule. The rules share what terms they can."""

    model: Model
    data: Dataset
    built: Built = field(default_factory=dict)

    def on(self, rule: Rule) -> Objective:
        return objective_of(self.model, self.data, rule, built=self.built)


def unspared(model: Model, rule: Rule) -> Rule:
    """A product rule with its full count for every subject. Scattered points keep their lifts."""
    return rule if is_scattered(model, rule) else replace(rule, lifts=None)


def node_count(model: Model, rule: Rule) -> int:
    """For the random effects. Where subjects have their own scattered points, this is the mean."""
    return int(own_node_counts(model, unspared(model, rule)).mean())


def own_node_counts(model: Model, rule: Rule) -> Ints:
    """Each subject's, or one for all."""
    if rule.lifts is None:
        return np.array([prod(model.describe(rule)[1])])
    each = zip(model.ladders, rule.rungs, rule.lifts.T, strict=False)
    counts = [np.take(ladder, rung + own, mode="clip") for ladder, rung, own in each]
    return np.asarray(np.prod(counts, axis=0))


def is_scattered(model: Model, rule: Rule) -> bool:
    """Whether the random effects are too many, or too far from normal, for a product rule."""
    return model.describe(rule)[0] in SCATTERED


def can_be_measured(model: Model, rule: Rule) -> bool:
    """Whether each direction has a finer rule, against which its error can be measured."""
    return all(model.within_reach(rule.refined([k])) for k in range(len(rule.rungs)))
