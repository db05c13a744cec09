"""A coarse integration rule that stands in for a fine one.

Over a posterior, the gap between two rules' log-likelihoods is nearly linear in θ, and so is each
subject's mode. Both slopes are measured once, one SD to each side along each axis.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from jmreport.inference.fit import Fit, node_count
from jmreport.inference.optimize import Objective
from jmreport.inference.posterior.chain import NormalApproximation
from jmreport.inference.posterior.density import Parts, log_posterior
from jmreport.inference.posterior.integration import INTEGRATION_TOLERANCE
from jmreport.inference.posterior.priors import Prior
from jmreport.model.arrays import Floats
from jmreport.model.joint import JointModel
from jmreport.model.likelihood.evaluation import Evaluation, Likelihood
from jmreport.model.quadrature.rules import Rule

# A few trials only estimate the error, and the first of several rules that passes is taken.
TOLERANCE = 0.75 * INTEGRATION_TOLERANCE
LEAST_SAVING = 2


@dataclass(frozen=True)
class StandIn:
    rule: Rule
    normal: NormalApproximation
    at_centre: Evaluation
    mode_slopes: Floats
    """(axes of `normal`, all modes)"""
    value_slopes: Floats
    """Of the gap, along those axes."""
    gradient_gap: Floats
    """At the centre. Scores have an integration error of their own."""

    def posterior(self, prior: Prior, parts: Parts) -> Objective:
        coarse = log_posterior(prior, parts, self.rule, guided=True)
        return replace(coarse, likelihood=_Corrected(coarse.likelihood, self))


@dataclass(frozen=True)
class _Corrected:
    coarse: Likelihood
    stand_in: StandIn

    def __len__(self) -> int:
        return len(self.coarse)

    def evaluate(
        self,
        theta: Floats,
        order: int,
        weights: Floats | None = None,
        near: Evaluation | None = None,
    ) -> Evaluation:
        stand_in, centre = self.stand_in, self.stand_in.at_centre
        z = stand_in.normal.standardized(theta)
        modes = centre.modes + (z @ stand_in.mode_slopes).reshape(centre.modes.shape)
        found = self.coarse.evaluate(theta, order, weights, replace(centre, modes=modes))
        found.log_likelihoods[0] += z @ stand_in.value_slopes
        if order:
            found.scores[0] += stand_in.gradient_gap
        return found


def stand_in_for(
    fit: Fit,
    rule: Rule,
    prior: Prior,
    parts: Parts,
    normal: NormalApproximation,
    trials: Floats,
    values: Floats | None = None,
) -> tuple[StandIn, float] | None:
    """The coarsest stand-in for this rule whose error has a small enough SD over the
    `trials` of θ, with that SD. `values` are the best log posteriors there, by default that rule's.
    """
    if not (rules := list(_far_coarser(replace(fit, rule=rule)))):
        return None
    # Slopes are needed only once, so they can come from the fit's rule where that is finer.
    finest = Rule(tuple(map(max, rule.rungs, fit.rule.rungs, strict=True)), rule.anchor)
    fine = log_posterior(prior, parts, rule if values is None or rule.lifts else finest)
    if (centre := fine.evaluate(normal.centre, 1, None)) is None:
        return None

    def passes(posterior: Objective, thetas: Floats) -> tuple[Floats, Floats]:
        """The values and the modes, which are NaN where a pass fails."""
        near = centre.evaluation
        points = [posterior.evaluate(theta, 0, near) for theta in thetas]
        modes = [(p.evaluation.modes if p else np.nan * near.modes).ravel() for p in points]
        return np.array([p.value if p else np.nan for p in points]), np.array(modes)

    def slopes(around: Floats) -> Floats:
        return np.asarray(around[: normal.size] - around[normal.size :]) / 2

    around = normal.centre + np.vstack([normal.factor.T, -normal.factor.T])
    wanted, mode_slopes = map(slopes, passes(fine, around))
    values = passes(fine, trials)[0] if values is None else values
    for coarser in reversed(rules):
        plain = StandIn(
            coarser, normal, centre.evaluation, mode_slopes, 0 * wanted, 0 * centre.gradient
        )
        coarse = plain.posterior(prior, parts)
        value_slopes = wanted - slopes(passes(coarse, around)[0])
        corrected = passes(coarse, trials)[0] + normal.standardized(trials) @ value_slopes
        error, own = float(np.std(values - corrected)), coarse.evaluate(normal.centre, 1, None)
        if own and error < TOLERANCE:
            gap = centre.gradient - own.gradient
            return replace(plain, value_slopes=value_slopes, gradient_gap=gap), error
    return None


def _far_coarser(fit: Fit) -> Iterator[Rule]:
    """Each coarser than the last. The time nodes stay, since a baseline's tails need them."""
    model, rule = fit.model, fit.rule
    count = last = node_count(model, rule)
    for coarser in fit.coarser_rules(0) if isinstance(model, JointModel) else ():
        if (own := node_count(model, coarser)) < last and LEAST_SAVING * own <= count:
            effects = len(rule.rungs) - bool(model.structure.hazards)
            yield Rule(coarser.rungs[:effects] + rule.rungs[effects:], rule.anchor)
            last = own
