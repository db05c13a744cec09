"""Martingale residuals: events less the cumulative hazard since entry, averaged over b."""

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.blocks import make_blocks
from jmreport.model.dataset import Dataset
from jmreport.model.integration import integrate
from jmreport.model.likelihood import adapt
from jmreport.model.quadrature import quadrature_of
from jmreport.model.rules import Rule
from jmreport.model.structure import Structure
from jmreport.model.terms.hazard import Hazard


def martingale_residuals(structure: Structure, theta: Floats, data: Dataset, rule: Rule) -> Floats:
    """(subjects, causes)"""
    assert data.follow_up is not None
    quadrature, size = quadrature_of(structure, rule), structure.n_effects
    residuals = np.empty((len(data), len(structure.causes)))
    for block in make_blocks(structure, data, quadrature):
        terms, placement = adapt(block, theta, quadrature.grid, np.zeros((len(block.units), size)))
        _, posterior, _ = integrate(terms, placement, quadrature.grid, 0)
        at_risk = data.follow_up.take(block.units)
        for cause in structure.causes:
            since_entry = Hazard.of(
                cause, size, block.subjects, at_risk, quadrature.time_points, quadrature.anchor
            )
            hazard = since_entry.at(theta)
            cumulative = hazard.cumulative(hazard.rates(posterior.nodes.values))
            expected = np.einsum("nk,nk->n", cumulative, posterior.weights)
            residuals[block.units, cause.index] = since_entry.event - expected
    return residuals
