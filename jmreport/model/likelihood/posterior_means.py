"""Means over each subject's posterior: martingale residuals, and the random effects themselves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.blocks import Block, make_blocks
from jmreport.model.likelihood.ladders import Quadrature, quadrature_of
from jmreport.model.likelihood.pilots import adapt
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.likelihood.terms.interval import Interval
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.nodes import Posterior
from jmreport.model.quadrature.rules import Rule


def martingale_residuals(structure: Structure, theta: Floats, data: Dataset, rule: Rule) -> Floats:
    """(subjects, events): occurrences less the cumulative hazard since entry, averaged over b and,
    for an event within an interval, over its time."""
    assert data.follow_up is not None
    # The fit's rule was measured on sums over subjects, and a residual is one subject's.
    quadrature = quadrature_of(structure, rule)
    quadrature = replace(quadrature, time_points=2 * quadrature.time_points)
    residuals = np.empty((len(data), len(structure.hazards)))
    for block, posterior in posteriors(structure, theta, data, quadrature):
        at_risk, nodes = data.follow_up.take(block.units), (quadrature.time_points, rule.anchor)
        for cause in structure.hazards:
            exact = at_risk if cause.frailty else at_risk.before_intervals
            since_entry = Hazard.of(cause, structure.n_effects, block.subjects, exact, *nodes)
            increments = since_entry.at(theta).increments(posterior.nodes)
            expected = -np.vecdot(increments.total, posterior.weights)
            residuals[block.units, cause.index] = since_entry.events.sum(axis=1) - expected
        if at_risk.in_interval.any():
            interval = Interval.of(structure, block.subjects, at_risk, *nodes).at(theta)
            within = interval.cells(posterior.nodes.values).residuals.sum(axis=2)
            residuals[block.units, : len(within)] += np.vecdot(within, posterior.weights).T
    return residuals


def effects_given_measurements(
    structure: Structure, theta: Floats, data: Dataset, rule: Rule
) -> Floats:
    """E[b | Y], which leaves the event record out: (subjects, effects)."""
    return effects_given_data(structure, theta, replace(data, follow_up=None), rule)


def effects_given_data(structure: Structure, theta: Floats, data: Dataset, rule: Rule) -> Floats:
    """The mean of b given all that each subject's data hold: (subjects, effects)."""
    means = np.zeros((len(data), structure.n_effects))
    if structure.n_effects:
        for block, posterior in posteriors(structure, theta, data, quadrature_of(structure, rule)):
            means[block.units] = posterior.mean_effects
    return means


def posteriors(
    structure: Structure, theta: Floats, data: Dataset, quadrature: Quadrature
) -> Iterator[tuple[Block, Posterior]]:
    """Each block of units, with the nodes and weights of their posteriors of b."""
    factor = structure.covariance.factor(theta)
    for block in make_blocks(structure, data, quadrature):
        start = np.zeros((len(block.units), structure.n_effects))
        integrand = block.at(theta, factor)
        placement, grid = adapt(block, integrand, quadrature.grid, integrand.place(start))
        yield block, integrand.integrate(placement, grid, 0)[1]
