"""Maximum likelihood, with the integration rule refined until the answer holds still."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from jmreport.inference.boundaries import all_boundaries
from jmreport.inference.fit import (
    FEW_NODES,
    WALD_95,
    Fit,
    can_be_measured,
    is_scattered,
    node_count,
    objective_of,
)
from jmreport.inference.lifts import lifted, squared_errors
from jmreport.inference.optimize import (
    NotConverged,
    Objective,
    Optimum,
    Point,
    newton,
    quasi_newton,
)
from jmreport.inference.refinement import (
    SE_TOLERANCE,
    IntegrationError,
    Refinement,
    steady_directions,
)
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.joint import JointModel
from jmreport.model.likelihood.blocks import make_blocks
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.likelihood.integrand import ROUGHLY
from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.parameters.jacobian import jacobian, running_off
from jmreport.model.protocol import Model
from jmreport.model.quadrature.rules import Rule

WARM_UP_TOLERANCE = 5.0
# On too coarse a rule, scores and values disagree and Newton's method crawls.
PATIENCE = 5
RESCUES = 3
EM_STEPS = 25
# On the optimizer's scale, where any real effect is of order one.
RUN_OFF = 6.0
# Log-likelihoods that no test at the 5% level tells apart.
ALIKE = WALD_95**2 / 2
# A held association is reached in steps of about this length on that scale, and at most so many.
STRIDE, MOST_STRIDES = 1.0, 12
NEARLY_THERE = 0.5
MANY_NODES = 8000


@dataclass(frozen=True)
class Trial:
    """What finer rules showed of one rule."""

    rough: list[int]
    steady: dict[int, float]
    """The directions that left the standard errors alone, with the share by which they moved them.
    Their next trial needs scores only."""
    by_subject: Rule | None
    """Where scattered points are rough: the rule with more of them for the subjects to blame."""


def fit(model: Model, data: Dataset) -> Fit:
    """Fit the model from its own starting values. A failure is reported in `Fit.failure`."""
    theta, rule = model.start(data)
    if is_scattered(model, rule):
        theta = _with_likely_covariance(model, data, theta, rule)
    if model.structure.linked:
        theta = unlinked_estimates(model, data, theta, rule)
        theta = _linked_by_degrees(model, data, theta, rule)
    return fit_from(model, data, theta, Rule(rule.rungs, theta))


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


def unlinked_estimates(model: Model, data: Dataset, theta: Floats, rule: Rule) -> Floats:
    """Rough estimates with the associations at zero, from which the joint fit starts.

    From a constant hazard, an association would first take up the hazard's rise with time. Far from
    time 0 that leads where almost nobody survives to entry, and the integrals fail. The
    associations' entries of θ have no effect here, and keep their values.
    """
    structure = model.structure
    others = np.delete(np.eye(len(theta)), structure.association_places, axis=1)
    free = model.held.free_among(others)
    return _warmed_up(
        objective_of(JointModel(structure.unlinked), data, _for_warm_up(model, rule), free), theta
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


def _for_warm_up(model: Model, rule: Rule) -> Rule:
    """Far from the maximum, scattered points need no pilots and no search for peaks."""
    is_first = is_scattered(model, rule) and not (rule.rungs[0] or rule.lifts)
    return replace(rule, shortcut="mode") if is_first else rule


def _warmed_up(objective: Objective, theta: Floats) -> Floats:
    if not objective.directions.size:
        return theta
    try:
        return newton(objective, objective.start(theta, 2), WARM_UP_TOLERANCE, PATIENCE).theta
    except NotConverged:
        return theta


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
    objective = objective_of(model, data, _for_warm_up(model, rule))
    optimum = newton(objective, objective.start(theta, 2), WARM_UP_TOLERANCE, PATIENCE)
    theta, rule = optimum.theta, replace(rule, anchor=optimum.theta)
    near: Evaluation = optimum.last.evaluation
    known: Floats | None = None
    trial = Trial([], {}, None)
    patience: float = PATIENCE
    path: list[Point] = []
    at_edge = False
    while True:
        objective = objective_of(model, data, rule)
        if known is None:
            optimum = newton(objective, objective.start(theta, 2, near), patience=patience)
        else:
            start = objective.start(theta, 1, near)
            optimum = _by_scores(objective, start, known, patience, at_edge)
        path.append(optimum.last)
        names = _growing_for_nothing(model, path)
        failed = Fit(model, data, rule, optimum.theta, np.nan, failure=_no_maximum(names))
        if names and optimum.stalled:
            return failed
        candidate, trial = _measure(model, data, rule, objective, optimum, trial)
        if not trial.rough and not optimum.stalled:
            return candidate
        if names:
            return failed
        # A direction at the end of its ladder stays, while others or further steps can still help.
        left = [k for k in trial.rough if _refined(model, rule, [k], trial)]
        if left or (optimum.stalled and patience == PATIENCE):
            trial = replace(trial, rough=left)
        finer = _refined(model, rule, trial.rough, trial)
        assert candidate.last_change is not None
        costly = finer is None or node_count(model, finer) > MANY_NODES
        if costly and candidate.last_change.acceptable and not optimum.stalled:
            # Standard errors may still move a little; the results say by how much.
            return candidate
        if finer is None:
            ridge = [b.parameter for b in candidate.boundaries if b.kind == "unidentified"]
            cause = "the finest integration rule still moves the estimates"
            cause = f"the data cannot determine {', '.join(ridge)}" if ridge else cause
            return replace(candidate, failure=cause)
        is_ordinary = not (optimum.stalled or candidate.boundaries)
        rule, theta = finer, candidate.theta if is_ordinary else optimum.theta
        at_edge = bool(candidate.boundaries)
        known = candidate.information if node_count(model, rule) > FEW_NODES else None
        if known is not None and at_edge:
            theta = optimum.last.theta
        near, patience = optimum.last.evaluation, PATIENCE if trial.rough else np.inf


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


def _refined(model: Model, rule: Rule, directions: list[int], trial: Trial) -> Rule | None:
    """The next rule in these directions, or None if there is none that can be measured."""
    if 0 in directions and is_scattered(model, rule):
        if trial.by_subject is None:
            return None
        rule, directions = trial.by_subject, [k for k in directions if k]
    return finer if can_be_measured(model, finer := rule.refined(directions)) else None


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


def _measure(
    model: Model, data: Dataset, rule: Rule, objective: Objective, optimum: Optimum, last: Trial
) -> tuple[Fit, Trial]:
    """The fit with each direction refined, and what that shows of the rule.

    The directions that were rough last time go first: while one of them still is, the others need
    no trial. Time always has one, since an association can gain without end from a hazard that
    hides between its nodes.
    """
    base, boundaries = optimum.last, all_boundaries(model, objective, optimum)
    exempt = [*model.held.values, *(b.parameter for b in boundaries)]
    inner = ~np.isin(list(model.reported(base.theta)), exempt)
    slopes, free = jacobian(model.reported, base.theta)[inner], model.free
    finer: dict[int, Point] = {}
    changes: dict[int, IntegrationError] = {}
    excess: dict[int, float] = {}
    for direction in sorted(range(len(rule.rungs)), key=lambda k: k not in last.rough):
        spared = direction not in last.rough and any(excess.get(k, 0) >= 1 for k in last.rough)
        if spared and not (model.structure.linked and direction == len(rule.rungs) - 1):
            continue
        objective = objective_of(model, data, rule.refined([direction]))
        order = 1 if direction in last.steady else 2
        finer[direction] = objective.start(base.theta, order, base.evaluation)
        changes[direction] = Refinement.of(base, [finer[direction]], slopes, free).change
        excess[direction] = changes[direction].excess(len(data))
    total, steady = Refinement.of(base, list(finer.values()), slopes, free), last.steady
    in_errors = total.change.standard_errors + sum(steady.values())
    if total.change.excess(len(data)) < 1 <= in_errors / SE_TOLERANCE:
        # The earlier changes are only bounds, and new ones cost less than a finer rule would.
        for direction in steady.keys() & finer.keys():
            objective = objective_of(model, data, rule.refined([direction]))
            finer[direction] = objective.start(base.theta, 2, base.evaluation)
        total, steady = Refinement.of(base, list(finer.values()), slopes, free), {}
        in_errors = total.change.standard_errors
    step = 0 * total.move if boundaries else optimum.theta - base.theta + total.move
    value = base.value + total.gain + 0.5 * (base.gradient + total.gradient) @ (step @ free)
    change = replace(total.change, standard_errors=in_errors)
    found = base.theta + step, float(value), total.information, change
    candidate = Fit(model, data, rule, *found, boundaries)
    worst = max(excess.values(), default=0.0)
    if (overall := max(worst, change.excess(len(data)))) < 1:
        return candidate, Trial([], {}, None)
    rough, by_subject = [k for k in excess if excess[k] >= min(1.0, worst)], None
    if 0 in rough and is_scattered(model, rule):
        errors = squared_errors(base.evaluation, finer[0].evaluation, candidate.covariance_root)
        top = len(model.ladders[0]) - 1
        by_subject = lifted(rule, top, data.subjects, errors, excess[0] if worst >= 1 else overall)
    # Far from the maximum, the information says little of that at the next one.
    is_near = not optimum.stalled and change.estimates < NEARLY_THERE
    steady = steady_directions({k: c.standard_errors for k, c in changes.items()} | last.steady)
    return candidate, Trial(rough, steady if is_near else {}, by_subject)
