"""Means over each subject's posterior: martingale residuals, and the random effects themselves."""

from collections.abc import Iterator

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.blocks import Block, make_blocks
from jmreport.model.likelihood.ladders import Quadrature, quadrature_of
from jmreport.model.likelihood.marginal import adapt
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.nodes import Posterior
from jmreport.model.quadrature.rules import Rule


def martingale_residuals(structure: Structure, theta: Floats, data: Dataset, rule: Rule) -> Floats:
    """(subjects, causes): events less the cumulative hazard since entry, averaged over b."""
    assert data.follow_up is not None
    quadrature, size = _finer_in_time(structure, rule), structure.n_effects
    residuals = np.empty((len(data), len(structure.causes)))
    for block, posterior in posteriors(structure, theta, data, quadrature):
        at_risk = data.follow_up.take(block.units)
        for cause in structure.causes:
            since_entry = Hazard.of(
                cause, size, block.subjects, at_risk, quadrature.time_points, quadrature.anchor
            )
            lost = np.vecdot(
                since_entry.at(theta).increments(posterior.nodes).total, posterior.weights
            )
            residuals[block.units, cause.index] = since_entry.events.sum(axis=1) + lost
    return residuals


def effects_given_measurements(
    structure: Structure, theta: Floats, data: Dataset, rule: Rule
) -> Floats:
    """E[b | Y], which leaves the event record out: (subjects, effects)."""
    means = np.zeros((len(data), structure.n_effects))
    if structure.n_effects:
        measured = Dataset(data.subjects, data.measurements, None)
        for block, posterior in posteriors(
            structure, theta, measured, quadrature_of(structure, rule)
        ):
            means[block.units] = posterior.mean_effects
    return means


def _finer_in_time(structure: Structure, rule: Rule) -> Quadrature:
    """The fit's rule was measured on sums over subjects, and a residual is one subject's."""
    quadrature = quadrature_of(structure, rule)
    return Quadrature(quadrature.grid, 2 * quadrature.time_points, quadrature.anchor)


def posteriors(
    structure: Structure, theta: Floats, data: Dataset, quadrature: Quadrature
) -> Iterator[tuple[Block, Posterior]]:
    for block in make_blocks(structure, data, quadrature):
        start = np.zeros((len(block.units), structure.n_effects))
        integrand = block.at(theta, structure.covariance.factor(theta))
        placement = adapt(block, integrand, quadrature.grid, integrand.place(start))
        yield block, integrand.integrate(placement, quadrature.grid, 0)[1]
