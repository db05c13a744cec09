"""Maximum likelihood, with the integration rule refined until the answer holds still."""

from dataclasses import replace

import numpy as np

from jmreport.inference.fit import FEW_NODES, WALD_95, Fit, Objectives, can_be_measured, node_count
from jmreport.inference.optimize import (
    NotConverged,
    Objective,
    Optimum,
    Point,
    newton,
    quasi_newton,
)
from jmreport.inference.starting import PATIENCE, WARM_UP_TOLERANCE, for_warm_up, starting_point
from jmreport.inference.trials import Trial, climbed, is_costly, tried
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.parameters.jacobian import running_off
from jmreport.model.protocol import Model
from jmreport.model.quadrature.rules import Rule

RESCUES = 3
# On the optimizer's scale, where any real effect is of order one.
RUN_OFF = 6.0
# Log-likelihoods that no test at the 5% level tells apart.
ALIKE = WALD_95**2 / 2
# In standard errors. The first rule is seldom the last, so it is tried this far from its maximum.
EARLY = 0.8


def fit(model: Model, data: Dataset) -> Fit:
    """Fit the model from its own starting values. A failure is reported in `Fit.failure`."""
    return fit_from(model, data, *starting_point(model, data))


def fit_from(model: Model, data: Dataset, theta: Floats, rule: Rule) -> Fit:
    """Fit from θ and this rule. If the optimizer fails, go on from its best point with a finer
    rule."""
    start = theta = model.held.nearest(model.structure, theta)
    for _ in range(RESCUES):
        try:
            with np.errstate(all="ignore"):  # a fit that runs off overflows, and is named below
                return _refining(model, data, theta, rule)
        except NotConverged as stopped:
            cause = run_off(model, start, stopped.theta) or stopped.cause
            failed = Fit(model, data, rule, stopped.theta, np.nan, failure=cause)
        theta, rule = failed.theta, rule.finer
        if not can_be_measured(model, rule):
            break
    return failed


def run_off(model: Model, start: Floats, theta: Floats) -> str | None:
    """A cause of failure that names the parameters which have gone too far from their start."""
    moved = theta - start
    with np.errstate(all="ignore"):
        names = running_off(model.reported, theta, moved * (np.abs(moved) > RUN_OFF))
    verb = "run" if names[1:] else "runs"
    return f"{', '.join(names)} {verb} off without end" if names else None


def _refining(model: Model, data: Dataset, theta: Floats, rule: Rule) -> Fit:
    """Maximize, measure the integration error, and refine the rule, until the error is small.

    A direction of integration is *rough* while its error exceeds the tolerances. Raises
    NotConverged.
    """
    objectives = Objectives(model, data)
    rule, optimum = _near_the_maximum(objectives, theta, rule)
    trial: Trial | None = None
    patience: float = PATIENCE
    path: list[Point] = []
    while True:
        path.append(optimum.last)
        names = _growing_for_nothing(model, path)
        failed = Fit(model, data, rule, optimum.theta, np.nan, failure=_no_maximum(names))
        if names and optimum.stalled:
            return failed
        trial = tried(objectives, rule, optimum, trial)
        candidate = trial.fit
        if not trial.rough and optimum.converged:
            return candidate
        if names:
            return failed
        # A direction at the end of its ladder stays, while others or further steps can still help.
        left = [k for k in trial.rough if trial.refined([k])]
        if left or (not optimum.converged and patience == PATIENCE):
            trial = replace(trial, rough=left)
        finer = trial.refined(trial.rough)
        assert candidate.last_change is not None
        is_measured = optimum.converged and len(trial.differences) == len(rule.rungs)
        if is_costly(model, finer) and candidate.last_change.acceptable and is_measured:
            # Standard errors may still move a little; the results say by how much.
            return candidate
        if finer is None:
            ridge = [b.parameter for b in candidate.boundaries if b.kind == "unidentified"]
            cause = "the finest integration rule still moves the estimates"
            cause = f"the data cannot determine {', '.join(ridge)}" if ridge else cause
            return replace(candidate, failure=cause)
        patience = PATIENCE if trial.rough else np.inf
        rule, optimum = _on_next_rule(objectives, finer, optimum, trial, patience)


def _near_the_maximum(objectives: Objectives, theta: Floats, rule: Rule) -> tuple[Rule, Optimum]:
    """On the first rule, with its time nodes set anew. Only convergence shows whether long steps
    lead to a boundary, so those are followed to their end."""
    objective = objectives.on(for_warm_up(objectives.model, rule))
    optimum = newton(objective, objective.start(theta, 2), WARM_UP_TOLERANCE, PATIENCE)
    objective = objectives.on(rule := replace(rule, anchor=optimum.theta))
    start = objective.start(optimum.theta, 2, optimum.last.evaluation)
    if rule.rungs:
        optimum = newton(objective, start, EARLY, PATIENCE)
        if optimum.stalled or not optimum.drift.any():
            return rule, optimum
        start = optimum.last
    return rule, newton(objective, start, patience=PATIENCE)


def _on_next_rule(
    objectives: Objectives, rule: Rule, last: Optimum, trial: Trial, patience: float
) -> tuple[Rule, Optimum]:
    """The maximum on this rule, or on a finer one where scores show that this one is rough too."""
    candidate, near = trial.fit, last.last.evaluation
    at_edge = bool(candidate.boundaries)
    is_ordinary = bool(trial.rough) and not (last.stalled or at_edge)
    theta = candidate.theta if is_ordinary else last.theta
    if node_count(objectives.model, rule) <= FEW_NODES:
        objective = objectives.on(rule)
        return rule, newton(objective, objective.start(theta, 2, near), patience=patience)
    start = objectives.on(rule).start(last.last.theta if at_edge else theta, 1, near)
    if not at_edge:
        rule, start = climbed(objectives, rule, start, trial)
    assert candidate.information is not None
    return rule, _by_scores(objectives.on(rule), start, candidate.information, patience, at_edge)


def _by_scores(
    objective: Objective, start: Point, information: Floats, patience: float, at_edge: bool
) -> Optimum:
    """As `newton`, but with the information of another rule until the last pass. At the edge of
    the model, that changes too fast to serve for more than the first step."""
    if at_edge:
        start = replace(start, evaluation=replace(start.evaluation, information=information))
    found = (
        newton(objective, start, patience=patience)
        if at_edge
        else quasi_newton(objective, start, information, patience)
    )
    if found.last is not start and found.last.evaluation.information.size:
        return found
    last = objective.start(found.last.theta if at_edge else found.theta, 2, found.last.evaluation)
    return newton(objective, last, patience=patience)


def _no_maximum(names: list[str]) -> str:
    verb, them = ("run", "them") if names[1:] else ("runs", "it")
    return (
        f"{', '.join(names)} {verb} off at almost no gain in likelihood. Hold {them} with `fixed`,"
        " or try another `baseline`, fewer associations or `dependence: independent`"
    )


def _growing_for_nothing(model: Model, path: list[Point]) -> list[str]:
    """The large associations that finer rules have let double, at no gain in likelihood.

    There is then no maximum, or one too flat to place, and to climb the whole ladder after it would
    take minutes.
    """
    last, axes = path[-1], np.eye(len(path[-1].theta))
    links = model.held.free_among(axes[:, model.structure.association_places])
    alike = [point.theta @ links for point in path if abs(point.value - last.value) < ALIKE]
    if np.linalg.norm(last.theta @ links) < max(RUN_OFF, 2 * np.linalg.norm(alike, axis=1).min()):
        return []
    moving = running_off(model.reported, last.theta, links @ (last.theta @ links))
    return [name for name in moving if name in model.structure.coefficient_names]
