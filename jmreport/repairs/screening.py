"""A rough fit of a repaired model, where a full one would be dear."""

from contextlib import suppress

import numpy as np

from jmreport.inference.fit import Fit, objective_of
from jmreport.inference.optimize import NotConverged, newton
from jmreport.inference.starting import starting_point
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.parameters.inverse import Impossible
from jmreport.model.parameters.naming import Parameter
from jmreport.model.protocol import Model
from jmreport.model.quadrature.rules import Rule

# The step that is left to take, in standard errors: to screen an edit, and to report on it.
TO_SCREEN, TO_REPORT = 2.0, 0.5
PATIENCE = 5


def rough_fit(model: Model, data: Dataset, near: Fit, tolerance: float = TO_REPORT) -> Fit:
    """On the coarsest rule, from the estimates of a like model.

    The last step is not evaluated. It is taken to gain half of score′ information⁻¹ score, as in a
    score test.
    """
    own, rule = model.start(data)
    theta = _carried_over(model, own, near)
    if theta is None:
        theta = starting_point(model, data)[0]
    rule = Rule(rule.rungs, theta)
    objective = objective_of(model, data, rule)
    try:
        found = newton(objective, objective.start(theta, 2), tolerance, PATIENCE)
    except NotConverged as stopped:
        return Fit(model, data, rule, stopped.theta, np.nan, failure=stopped.cause)
    last = found.last
    value = last.value + 0.5 * last.gradient @ ((found.theta - last.theta) @ model.free)
    return Fit(model, data, rule, found.theta, float(value), last.evaluation.information)


def _carried_over(model: Model, own: Floats, near: Fit) -> Floats | None:
    """θ with the shared parameters at their estimates, and the new coefficients at zero. A part
    that lost a parameter keeps its `own` start, since the others then mean something else."""
    if model.parameters == near.model.parameters:
        # The optimizer's scale is standardized, so it holds under a transformation too.
        return near.theta
    values = {name: float(value) for name, value in model.reported(own).items()}
    values |= {p.name: 0.0 for p in model.parameters if p.role in ("coefficient", "association")}
    values |= dict(zip(near.names, near.estimates, strict=True))
    lost: set[Parameter] = set(near.model.parameters) - set(model.parameters)
    with suppress(Impossible):
        theta, changed = model.internal(values), {p.part for p in lost if p.role != "sd"}
        for endpoint in model.structure.endpoints:
            if endpoint.source.name in changed:
                theta[endpoint.beta] = own[endpoint.beta]
        for hazard in model.structure.hazards:
            if hazard.source.name in changed:
                theta[hazard.omega] = own[hazard.omega]
        return model.held.nearest(model.structure, theta)
    return None
