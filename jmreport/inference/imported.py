"""Estimates and posterior draws that were made in other software."""

from dataclasses import replace

import numpy as np

from jmreport.data import Imported
from jmreport.errors import InputError, Problem, listed, quoted, suggest
from jmreport.inference.fit import Fit, can_be_measured, objective_of
from jmreport.inference.refinement import IntegrationError, log_likelihood_tolerance
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.parameters.inverse import Impossible
from jmreport.model.protocol import Model
from jmreport.model.quadrature.rules import Rule


def internal_values(model: Model, data: Dataset, given: Imported) -> Floats:
    """θ for each set of values. Raises InputError for a missing, unknown or impossible one."""
    expected, one_set = list(model.reported(model.start(data)[0])), given.values.ndim == 1
    held = model.held.values
    rows = {name: (given.rows[k],) if one_set else () for k, name in enumerate(given.names)}
    missing = [name for name in expected if name not in rows and name not in held]
    problems = [
        Problem(
            given.file,
            f"The model has no parameter {quoted(name)}.",
            suggest(name, missing),
            rows=rows[name],
        )
        for name in given.names
        if name not in expected
    ]
    if missing:
        cause = f"There is no value for {listed(missing, 50)}."
        problems.append(Problem(given.file, cause, "Give every parameter, under these names."))
    for name, column in zip(given.names, given.values.reshape(-1, len(rows)).T, strict=True):
        if name in held and not np.allclose(column, held[name], rtol=1e-6, atol=0):
            cause = f"`fixed` holds {name} at {held[name]:g}, but it has other values here."
            problems.append(Problem(given.file, cause, "Give draws made with it held there."))
    if problems:
        raise InputError(problems)
    thetas = []
    for k, values in enumerate(given.values.reshape(-1, len(rows))):
        try:
            thetas.append(model.internal({**dict(zip(given.names, values, strict=True)), **held}))
        except Impossible as error:
            at = sum((rows.get(name, ()) for name in error.parameters), ()) or (given.rows[k],)
            cause = f"{listed(error.parameters)} must {error.requirement}."
            remedy = "Give each value on its natural scale, as in tables/estimates.csv."
            raise InputError([Problem(given.file, cause, remedy, rows=at)]) from None
    return np.reshape(thetas, (*given.values.shape[:-1], -1))


def imported_fit(model: Model, data: Dataset, given: Imported) -> Fit:
    """The model as it stands. No estimate moves, so the rule is refined on the log-likelihood."""
    theta = internal_values(model, data, given)
    order = [given.names.index(name) for name in model.reported(theta)]
    errors = np.full(len(order), np.nan) if given.errors is None else given.errors[order]

    def value(rule: Rule) -> float:
        point = objective_of(model, data, rule).evaluate(theta, 0, None)
        return np.nan if point is None else point.value

    rule = Rule(model.start(data)[1].rungs, theta)
    while True:
        coarse = value(rule)
        gains = np.array([value(rule.refined([k])) - coarse for k in range(len(rule.rungs))])
        change, total = float(np.abs(gains).sum()), coarse + float(gains.sum())
        settled = change < log_likelihood_tolerance(len(data)) and np.isfinite(total)
        finer = rule.refined(
            [int(k) for k in np.flatnonzero(np.abs(gains) >= change / (len(gains) or 1))]
        )
        if settled or not np.isfinite(total) or not can_be_measured(model, finer):
            failure = None if settled else "the likelihood cannot be integrated at these estimates"
            found = Fit(model, data, rule, theta, total, failure=failure, imported_errors=errors)
            return replace(found, last_change=IntegrationError(np.nan, np.nan, change))
        rule = finer
