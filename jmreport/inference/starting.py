"""Where a fit starts."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from jmreport.inference.fit import is_scattered, objective_of
from jmreport.inference.optimize import NotConverged, Objective, newton
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.joint import JointModel
from jmreport.model.likelihood.blocks import make_blocks
from jmreport.model.likelihood.integrand import ROUGHLY
from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.protocol import Model
from jmreport.model.quadrature.rules import Rule

WARM_UP_TOLERANCE = 5.0
# On too coarse a rule, scores and values disagree and Newton's method crawls.
PATIENCE = 5
EM_STEPS = 25
# A held association is reached in steps of about this length on the optimizer's scale, and in at
# most so many.
STRIDE, MOST_STRIDES = 1.0, 12


def starting_point(model: Model, data: Dataset) -> tuple[Floats, Rule]:
    """θ, and the coarsest rule."""
    theta, rule = model.start(data)
    if is_scattered(model, rule):
        theta = _with_likely_covariance(model, data, theta, rule)
    enters_late = data.follow_up is not None and data.follow_up.entry.any()
    if model.structure.linked and (enters_late or model.held.values):
        theta = _unlinked_estimates(model, data, theta, rule)
        theta = _linked_by_degrees(model, data, theta, rule)
    return theta, Rule(rule.rungs, theta)


def _with_likely_covariance(model: Model, data: Dataset, theta: Floats, rule: Rule) -> Floats:
    """EM steps for the covariance alone, with normal posteriors given the measurements.

    With many effects, one costs a twentieth of a Newton step, and does more while far away.
    """
    structure, theta = model.structure, theta.copy()
    covariance, measured = structure.covariance, replace(data, follow_up=None)
    blocks = list(make_blocks(structure, measured, quadrature_of(structure, rule)))
    modes = np.zeros((len(data), covariance.size))
    pattern = covariance.factor(np.ones(len(theta)))
    may_covary = pattern.T @ pattern > 0
    with suppress(FloatingPointError, np.linalg.LinAlgError):
        for _ in range(EM_STEPS):
            factor, squares = covariance.factor(theta), np.zeros((covariance.size,) * 2)
            for block in blocks:
                found = block.at(theta, factor).place(modes[block.units], ROUGHLY)
                modes[block.units] = found.modes
                squares += found.modes.T @ found.modes
                squares += np.einsum("nik,njk->ij", found.factors, found.factors)
            root = factor @ np.linalg.cholesky(squares * may_covary / len(data))
            theta[covariance.places] = covariance.entries(root)
    return model.held.nearest(structure, theta)


def _unlinked_estimates(model: Model, data: Dataset, theta: Floats, rule: Rule) -> Floats:
    """Rough estimates with the associations at zero, from which the joint fit starts.

    From a constant hazard, an association would first take up the hazard's rise with time. Far from
    time 0 that leads where almost nobody survives to entry, and the integrals fail. The
    associations' entries of θ have no effect here, and keep their values.
    """
    structure = model.structure
    others = np.delete(np.eye(len(theta)), structure.association_places, axis=1)
    free = model.held.free_among(others)
    return _warmed_up(
        objective_of(JointModel(structure.unlinked), data, for_warm_up(model, rule), free), theta
    )


def _linked_by_degrees(model: Model, data: Dataset, theta: Floats, rule: Rule) -> Floats:
    """Rough estimates under a strong held association, by way of weaker ones.

    Set at once, it would give some subjects hazards that are out by many powers of ten.
    """
    links = np.zeros(len(theta))
    links[model.structure.association_places] = theta[model.structure.association_places]
    strides = min(int(np.linalg.norm(links) / STRIDE), MOST_STRIDES)
    stride = links / (strides + 1)
    theta = theta - strides * stride
    for _ in range(strides):
        theta = _warmed_up(objective_of(model, data, Rule(rule.rungs, theta)), theta) + stride
    return theta


def for_warm_up(model: Model, rule: Rule) -> Rule:
    """Far from the maximum, two nodes on each axis can stand for scattered points."""
    is_first = is_scattered(model, rule) and not rule.rungs[0] and rule.lifts is None
    return replace(rule, shortcut="axes") if is_first else rule


def _warmed_up(objective: Objective, theta: Floats) -> Floats:
    if not objective.directions.size:
        return theta
    try:
        return newton(objective, objective.start(theta, 2), WARM_UP_TOLERANCE, PATIENCE).theta
    except NotConverged:
        return theta
