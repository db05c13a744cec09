"""The parameters whose maximum is no ordinary point: at an edge, at infinity or on a ridge."""

import numpy as np

from jmreport.inference.optimize import NOISE, Objective, Optimum
from jmreport.model.parameters.jacobian import jacobian, running_off
from jmreport.model.parameters.naming import names_of
from jmreport.model.protocol import Boundary, Model

# A standard error above 10 on the optimizer's scale, where any real effect is of order one.
FLAT = 0.01
SWAMPED = 100.0
# No coefficient that runs off stops with a smaller standard error on that scale.
WIDE = 0.2


def all_boundaries(model: Model, objective: Objective, optimum: Optimum) -> tuple[Boundary, ...]:
    found = _boundaries_and_ridges(model, optimum)
    named = {each.parameter for each in found}
    return found + tuple(b for b in _endless(model, objective, optimum) if b.parameter not in named)


def boundaries_at(model: Model, optimum: Optimum) -> tuple[Boundary, ...]:
    return tuple(model.boundaries(optimum.theta, optimum.drift)) if optimum.drift.any() else ()


def _unidentified(model: Model, optimum: Optimum) -> tuple[Boundary, ...]:
    """The parameters along a ridge of the likelihood, where any point is as good as another."""
    free = model.free
    curvatures, axes = np.linalg.eigh(free.T @ optimum.last.evaluation.information @ free)
    flat, axes = np.abs(curvatures) < FLAT, free @ axes
    if not flat.any():
        return ()
    names = running_off(model.reported, optimum.theta, *axes.T[flat])
    # A parameter that moves little along the ridge can still owe nearly all its variance to it.
    slopes = jacobian(model.reported, optimum.theta) @ axes
    variances = slopes**2 / np.maximum(np.abs(curvatures), FLAT**3)
    swamped = variances[:, flat].sum(axis=1) > SWAMPED * variances[:, ~flat].sum(axis=1)
    each = zip(model.reported(optimum.theta), swamped, strict=True)
    return tuple(Boundary("unidentified", name) for name, lost in each if lost or name in names)


def _boundaries_and_ridges(model: Model, optimum: Optimum) -> tuple[Boundary, ...]:
    """The likelihood is flat towards any boundary, so a ridge is named only without one. But a
    serial correlation that has vanished also leaves its SD and the noise's as one."""
    if not (found := boundaries_at(model, optimum)):
        return _unidentified(model, optimum)
    reached, lost = {each.parameter for each in found}, set[str]()
    for endpoint in model.structure.endpoints:
        own = set(names_of(endpoint.parameters, "ancillary"))
        if endpoint.family.serial and own & reached:
            lost |= own - reached
    ridges = _unidentified(model, optimum) if lost else ()
    return found + tuple(each for each in ridges if each.parameter in lost)


def _endless(model: Model, objective: Objective, optimum: Optimum) -> tuple[Boundary, ...]:
    """The coefficients that run off in steps too short to count as drift, as they do along a normal
    tail or for a rare level. Two SEs along the last step, the likelihood has not fallen."""
    last, is_coefficient = optimum.last, model.structure.coefficient_axes(len(optimum.theta))
    free = model.held.free_among(np.eye(len(optimum.theta))[:, is_coefficient])
    step = free @ free.T @ (optimum.theta - last.theta)
    squared_length = step @ last.evaluation.information @ step
    if not step @ step > WIDE**2 * squared_length > 0:
        return ()
    further = last.theta + 2 * step / np.sqrt(squared_length)
    point = objective.evaluate(further, 0, last.evaluation)
    if point is None or point.value < last.value - 2 * NOISE:
        return ()
    names = running_off(model.reported, optimum.theta, step)
    return tuple(Boundary("infinite", name) for name in names)
