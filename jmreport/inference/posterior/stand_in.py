"""A coarse integration rule that stands in for a fine one.

Over a posterior, the gap between two rules' log-likelihoods is nearly linear in θ, and so is each
subject's mode. Both slopes are measured once, one SD to each side along each axis. The gap bends
most in the direction in which it is steepest, so that bend is measured too.
"""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.inference.fit import Fit, is_scattered, node_count
from jmreport.inference.optimize import Objective
from jmreport.inference.posterior.chain import NormalApproximation
from jmreport.inference.posterior.density import Parts, log_posterior
from jmreport.inference.posterior.integration import INTEGRATION_TOLERANCE
from jmreport.inference.posterior.priors import Prior
from jmreport.model.arrays import Floats
from jmreport.model.joint import JointModel
from jmreport.model.likelihood.evaluation import Evaluation, Likelihood
from jmreport.model.protocol import Model
from jmreport.model.quadrature.grid import Grid, hermite_grid
from jmreport.model.quadrature.rules import Rule

# A few trials only estimate the error, and the first of several rules that passes is taken.
TOLERANCE = 0.75 * INTEGRATION_TOLERANCE
LEAST_SAVING = 2
# In SDs: where the bend is measured.
FAR = 2.0
# With fewer nodes than this, most of a pass is spent on placing them.
WORTH_THINNING = 100


@dataclass(frozen=True)
class StandIn:
    rule: Rule
    grid: Grid | None
    """In the place of the rule's own."""
    normal: NormalApproximation
    at_centre: Evaluation
    mode_slopes: Floats
    """(axes of `normal`, all modes)"""
    value_slopes: Floats
    """Of the gap, along those axes."""
    gradient_gap: Floats
    """At the centre. Scores have an integration error of their own."""
    bend: float = 0.0
    """The gap's coefficient of the square of its linear part."""

    def gap(self, z: Floats) -> Floats:
        linear = z @ self.value_slopes
        return np.asarray(linear + self.bend * linear**2)

    def posterior(self, prior: Prior, parts: Parts) -> Objective:
        coarse = log_posterior(prior, parts, self.rule, guided=True, grid=self.grid)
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
        found.log_likelihoods[0] += stand_in.gap(z)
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
    if not (rules := _far_coarser(replace(fit, rule=rule))):
        return None
    # Slopes are needed only once, so they can come from the fit's rule where that is finer.
    finest = Rule(tuple(map(max, rule.rungs, fit.rule.rungs, strict=True)), rule.anchor)
    fine = log_posterior(prior, parts, rule if values is None or rule.lifts is not None else finest)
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
    for coarser, grid in rules:
        plain = StandIn(
            coarser, grid, normal, centre.evaluation, mode_slopes, 0 * wanted, 0 * centre.gradient
        )
        coarse = plain.posterior(prior, parts)
        value_slopes = wanted - slopes(passes(coarse, around)[0])
        steepness, own = np.linalg.norm(value_slopes), coarse.evaluate(normal.centre, 1, None)
        if not own or not steepness > 0:
            continue
        far = normal.centre + np.outer([FAR, -FAR], normal.factor @ value_slopes / steepness)
        rise = np.mean(passes(fine, far)[0] - passes(coarse, far)[0]) - (centre.value - own.value)
        found = replace(
            plain,
            value_slopes=value_slopes,
            gradient_gap=centre.gradient - own.gradient,
            bend=float(rise / (FAR * steepness) ** 2),
        )
        corrected = passes(coarse, trials)[0] + found.gap(normal.standardized(trials))
        if (error := float(np.std(values - corrected))) < TOLERANCE:
            return found, error
    return None


def _far_coarser(fit: Fit) -> list[tuple[Rule, Grid | None]]:
    """From the fewest nodes. The time nodes stay, since a baseline's tails need them."""
    model, rule, found = fit.model, fit.rule, dict[int, tuple[Rule, Grid | None]]()
    for own in (rule, *fit.coarser_rules(0)) if isinstance(model, JointModel) else ():
        coarser = fit.with_own_time(own)
        if own is not rule:
            found.setdefault(node_count(model, coarser), (coarser, None))
        if grid := _thinned(model, coarser):
            found.setdefault(len(grid), (coarser, grid))
    return [found[n] for n in sorted(found) if LEAST_SAVING * n <= node_count(model, rule)]


def _thinned(model: Model, rule: Rule) -> Grid | None:
    """Two points in place of three for the effects of normal endpoints. Given the other effects,
    only the hazard keeps their posterior from being normal."""
    if is_scattered(model, rule) or node_count(model, rule) < WORTH_THINNING:
        return None
    counts = np.array(model.describe(rule)[1])
    for own in (e.effects for e in model.structure.endpoints if e.is_normal):
        counts[own] -= counts[own] == 3
    return hermite_grid(tuple(counts.tolist())) if 2 in counts else None
