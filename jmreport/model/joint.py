"""The joint model: endpoints and hazards that share normal random effects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood import ladders as quadrature
from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.likelihood.marginal import JointLikelihood, survival_to_entry
from jmreport.model.likelihood.terms.base import Built
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.predictive.marginals import predictives
from jmreport.model.protocol import Boundary, Model, Predictive, Scheme
from jmreport.model.quadrature.rules import Rule
from jmreport.model.simulation.courses import Courses
from jmreport.model.simulation.random_effects import EffectSampler


class JointModel(Model):
    @property
    def ladders(self) -> list[tuple[int, ...]]:
        return quadrature.ladders(self.structure)

    def start(self, data: Dataset) -> tuple[Floats, Rule]:
        theta = self.held.nearest(self.structure, self.structure.start(data))
        return theta, Rule(quadrature.first_rungs(self.structure), theta)

    def dependence_prior(self, theta: Floats, scales: Floats, shape: float) -> tuple[float, Floats]:
        return self.structure.covariance.log_prior(theta, scales, shape)

    def singularities(self, theta: Floats, drift: Floats) -> tuple[slice, list[Boundary]]:
        covariance, found = self.structure.covariance, []
        if drift[covariance.diagonal_places].any():
            at_zero, tied = covariance.collapsed(theta)
            found += [Boundary("zero_variance", name) for name in at_zero]
            values = covariance.reported(theta)
            perfect = [name for name in tied if abs(values[name]) > 0.99]
            found += [Boundary("perfect_correlation", name) for name in perfect]
            found += [Boundary("singular_covariance", name) for name in tied if not perfect]
        return covariance.places, found

    def describe(self, rule: Rule) -> tuple[str, tuple[int, ...], int]:
        return quadrature.method_of(self.structure), *quadrature.node_counts(self.structure, rule)

    def likelihood(self, data: Dataset, rule: Rule, built: Built | None = None) -> JointLikelihood:
        return JointLikelihood(
            self.structure, data, quadrature_of(self.structure, rule), built=built
        )

    def effects(
        self, theta: Floats, data: Dataset, rule: Rule, draws: int, rng: np.random.Generator
    ) -> Floats:
        nodes = quadrature_of(self.structure, rule)
        return EffectSampler.of(self.structure, data, nodes, draws).draw(theta, rng)

    def courses(
        self,
        theta: Floats,
        data: Dataset,
        rule: Rule,
        scheme: Scheme,
        copies: int,
        rng: np.random.Generator,
    ) -> Courses:
        given = data if scheme is Scheme.CONDITIONAL else data.without_measurements()
        if scheme is Scheme.SIMULATED and data.follow_up is not None:
            late_entry = data.follow_up.entry.any()
            given = survival_to_entry(data) if late_entry else replace(given, follow_up=None)
        effects = self.effects(theta, given, rule, copies, rng)
        nodes = quadrature_of(self.structure, rule)
        return Courses(self.structure, theta, data, effects, nodes, scheme is not Scheme.SIMULATED)

    def predictives(
        self, theta: Floats, data: Dataset, rule: Rule, wanted: Sequence[ConditioningSet]
    ) -> Sequence[Predictive]:
        return predictives(self.structure, theta, data, quadrature_of(self.structure, rule), wanted)
