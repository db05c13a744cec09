"""The posterior's integration rule: it needs less precision than a fit, but over a wider range."""

import numpy as np

from jmreport.inference.fit import FEW_NODES, Fit, can_be_measured, node_count, objective_of
from jmreport.inference.posterior.density import Parts, log_posterior
from jmreport.inference.posterior.priors import Prior
from jmreport.model.arrays import Floats
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.parameters.scaled_endpoint import indices
from jmreport.model.quadrature.rules import Rule

# The SD, over the posterior, of what a finer rule adds to the log-likelihood. No posterior mean
# can be out by more than this many SDs.
INTEGRATION_TOLERANCE, INTEGRATION_TRIALS = 0.1, 12
# The same between the baseline's extreme draws, where an error would shift an interval's end.
TAIL_TOLERANCE, SMALL_SHAPE = 0.03, 0.05


def first_rule(fit: Fit) -> Rule:
    """Where the fit's rule is costly, the coarsest that leaves the maximum nearly in its place."""
    rule = fit.rule
    if fit.information is None or fit.boundaries or node_count(fit.model, rule) <= FEW_NODES:
        return rule
    for coarser in fit.coarser_rules(FEW_NODES):
        objective = objective_of(fit.model, fit.data, coarser)
        point = objective.evaluate(fit.theta, 1, None)
        if (
            not point
            or point.gradient @ np.linalg.solve(objective.project(fit.information), point.gradient)
            > INTEGRATION_TOLERANCE**2
        ):
            break
        rule = coarser
    return rule


def trials_among(thetas: Floats) -> Floats:
    return thetas[:: len(thetas) // INTEGRATION_TRIALS]


def sufficient_rule(
    prior: Prior, parts: Parts, rule: Rule, thetas: Floats, near: Evaluation
) -> tuple[Rule, float, Floats]:
    """Measured on the pilots' draws. With it come the SD of what finer rules would add, and the log
    posteriors that they would give at the `trials_among` those draws."""
    model, trials = prior.model, trials_among(thetas)

    def gains(rule: Rule, points: Floats, directions: range) -> tuple[Floats, Floats]:
        posteriors = (
            log_posterior(prior, parts, r) for r in (rule, *(rule.refined([k]) for k in directions))
        )
        values = np.array([[p.start(theta, 0, near).value for theta in points] for p in posteriors])
        return values[0], np.asarray(values[1:] - values[0])

    every = range(len(rule.rungs))
    if model.structure.hazards:
        own = indices(*(cause.omega for cause in model.structure.hazards))
        anchor = rule.anchor.copy()
        # Time nodes that suit one Weibull shape serve larger ones better than smaller ones.
        anchor[own] = np.quantile(thetas[:, own], SMALL_SHAPE, axis=0)
        ends = np.column_stack([thetas[:, own].argmin(axis=0), thetas[:, own].argmax(axis=0)])
        rule, extremes, time = Rule(rule.rungs, anchor), thetas[np.unique(ends)], every[-1:]
        while can_be_measured(model, finer := rule.refined(list(time))):
            if np.ptp(gains(rule, extremes, time)[1]) < TAIL_TOLERANCE:
                break
            rule = finer
    while True:
        values, found = gains(rule, trials, every)
        measured = rule, float(np.std(found.sum(axis=0))), values + found.sum(axis=0)
        if measured[1] < INTEGRATION_TOLERANCE:
            return measured
        finer = rule.refined([int(np.argmax(np.std(found, axis=1)))])
        if not can_be_measured(model, finer):
            return measured
        rule = finer
