"""Tries a rule against finer ones, and chooses the rule that comes next."""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.inference.boundaries import all_boundaries
from jmreport.inference.fit import (
    Fit,
    Objectives,
    can_be_measured,
    is_scattered,
    node_count,
    own_node_counts,
)
from jmreport.inference.lifts import in_few_groups, lifted, sparing, squared_errors
from jmreport.inference.optimize import DRIFT, Optimum, Point
from jmreport.inference.refinement import (
    SE_TOLERANCE,
    Difference,
    Yardstick,
    steady_directions,
)
from jmreport.model.parameters.jacobian import jacobian
from jmreport.model.protocol import Model
from jmreport.model.quadrature.rules import Rule

MANY_NODES = 8000
# Subjects with different rules are in different blocks, which only many nodes repay.
WORTH_SPARING = 2000
# In standard errors.
NEARLY_THERE = 0.5
# As multiples of the tolerances: an error too small to measure again, and one that a single rung
# will hardly remove.
SLIGHT, GROSS = 0.5, 2.0
FAR_WORSE = 10.0


@dataclass(frozen=True)
class Trial:
    """What finer rules showed of one rule."""

    fit: Fit
    """With each direction refined."""
    yardstick: Yardstick
    differences: dict[int, Difference]
    excess: dict[int, float]
    """Each direction's error, as a multiple of the tolerances."""
    rough: list[int]
    steady: dict[int, float]
    """The directions that left the standard errors alone, with the share by which they moved them.
    Their next trial needs scores only."""

    def refined(self, directions: list[int]) -> Rule | None:
        """The next rule in these directions, or None if there is none that can be measured.

        Where nodes are many, only the subjects to blame get more.
        """
        fit, rule = self.fit, self.fit.rule
        model, subjects, effects = fit.model, fit.data.subjects, _of_effects(fit)
        is_dear = node_count(model, rule.refined(directions)) > WORTH_SPARING
        is_product = not is_scattered(model, rule)
        for k in directions:
            if k >= effects or (is_product and not is_dear):
                rule = rule.refined([k])
                continue
            errors = squared_errors(self.differences[k], fit.covariance_root)
            if is_product:
                rule = sparing(rule, effects, k, subjects, errors, self.excess[k])
            elif found := lifted(rule, len(model.ladders[0]) - 1, subjects, errors, self.excess[k]):
                rule = found
            else:
                return None
        if directions and rule.lifts is not None and is_product:
            rule = in_few_groups(rule, own_node_counts(model, rule))
        return rule if can_be_measured(model, rule) else None

    def still_standing(self, rule: Rule, base: Point) -> dict[int, Difference]:
        """The differences that need no new pass. That takes nearly the same θ, and either the same
        rule, or a slight error in a direction that has not been refined."""
        return {
            k: difference
            for k, difference in self.differences.items()
            if np.abs(difference.theta - base.theta).max() < DRIFT
            and k not in self.rough
            and (difference.information.size or k in self.steady)
            and (self.excess[k] < SLIGHT or rule is self.fit.rule)
        }


def _of_effects(fit: Fit) -> int:
    """How many of the rule's directions are those of random effects."""
    structure = fit.model.structure
    return len(fit.rule.rungs) - bool(structure.hazards) if structure.n_effects else 0


def is_costly(model: Model, rule: Rule | None) -> bool:
    return rule is None or float(own_node_counts(model, rule).mean()) > MANY_NODES


def _difference(
    objectives: Objectives, rule: Rule, base: Point, direction: int, order: int
) -> Difference:
    finer = objectives.on(rule.refined([direction])).start(base.theta, order, base.evaluation)
    return Difference.of(base, finer)


def tried(objectives: Objectives, rule: Rule, optimum: Optimum, last: Trial | None) -> Trial:
    """The directions that were rough last time go first: once one of them rejects the rule, the
    others need no trial. Time always has one, since an association can gain without end from a
    hazard that hides between its nodes.
    """
    model, data, base = objectives.model, objectives.data, optimum.last
    boundaries = all_boundaries(model, objectives.on(rule), optimum)
    exempt = [*model.held.values, *(b.parameter for b in boundaries)]
    inner = ~np.isin([each.name for each in model.parameters], exempt)
    slopes = jacobian(model.reported, base.theta)[inner]
    yardstick = Yardstick(base.evaluation.information, slopes, model.free)
    were_rough, were_steady = (last.rough, last.steady) if last else ([], {})
    standing = last.still_standing(rule, base) if last else {}
    may_be_last = not can_be_measured(model, rule.finer) or is_costly(model, rule.finer)
    differences: dict[int, Difference] = {}
    excess: dict[int, float] = {}
    in_errors: dict[int, float] = {}
    is_rejected = False
    for k in sorted(range(len(rule.rungs)), key=lambda k: k not in were_rough):
        is_time = model.structure.linked and k == len(rule.rungs) - 1
        if is_rejected and not (k in were_rough or k in standing or is_time):
            continue
        order = 1 if k in were_steady else 2
        differences[k] = standing.get(k) or _difference(objectives, rule, base, k, order)
        change = yardstick.refinement([differences[k]]).change
        excess[k] = change.excess(len(data))
        in_errors[k] = change.standard_errors if differences[k].information.size else were_steady[k]
        is_rejected |= (
            k in were_rough and excess[k] >= 1 and not (may_be_last and change.acceptable)
        )
    total = yardstick.refinement(differences.values())
    bounded = [k for k, each in differences.items() if not each.information.size]
    bound = total.change.standard_errors + sum(in_errors[k] for k in bounded)
    if total.change.excess(len(data)) < 1 <= bound / SE_TOLERANCE:
        # The earlier changes are only bounds, and new ones cost less than a finer rule would.
        differences |= {k: _difference(objectives, rule, base, k, 2) for k in bounded}
        total = yardstick.refinement(differences.values())
        bound = total.change.standard_errors
    step = 0 * total.move if boundaries else optimum.theta - base.theta + total.move
    value = base.value + total.gain + 0.5 * (base.gradient + total.gradient) @ (step @ model.free)
    change = replace(total.change, standard_errors=bound)
    found = base.theta + step, float(value), total.information, change
    worst, overall = max(excess.values(), default=0.0), change.excess(len(data))
    # Beside a far worse direction, a slight excess may be that direction's doing.
    least = min(GROSS if worst > FAR_WORSE else 1.0, worst) if max(worst, overall) >= 1 else np.inf
    rough = [k for k in excess if excess[k] >= least]
    excess |= {k: overall for k in rough if worst < 1}
    # Far from the maximum, the information says little of that at the next one.
    is_near = not optimum.stalled and change.estimates < NEARLY_THERE
    steady = steady_directions(were_steady | in_errors) if is_near else {}
    fit = Fit(model, data, rule, *found, boundaries)
    return Trial(fit, yardstick, differences, excess, rough, steady)


def climbed(objectives: Objectives, rule: Rule, base: Point, trial: Trial) -> tuple[Rule, Point]:
    """Refines a product rule by scores alone, which cost a third of the information, for as long as
    they show it to be rough. `base` is a point on `rule`, and so is the point that comes back."""
    model, yardstick = objectives.model, trial.yardstick
    if is_scattered(model, rule):
        return rule, base

    def by_scores(difference: Difference) -> float:
        alone = replace(difference, information=np.empty(0))
        return yardstick.refinement([alone]).change.excess(len(objectives.data))

    rough = [k for k in trial.rough if by_scores(trial.differences[k]) > GROSS]
    while rough and np.abs(step := yardstick.step(base.gradient)).max() < DRIFT:
        differences = {k: _difference(objectives, rule, base, k, 1) for k in rough}
        excess = {k: by_scores(difference) for k, difference in differences.items()}
        if not (rough := [k for k in rough if excess[k] >= 1]):
            break
        fit, total = replace(trial.fit, rule=rule), yardstick.refinement(differences.values())
        finer = replace(trial, fit=fit, differences=differences, excess=excess).refined(rough)
        if finer is None or (is_costly(model, finer) and total.change.acceptable):
            break
        moved = objectives.on(finer).evaluate(base.theta + step + total.move, 1, base.evaluation)
        if moved is None:
            break
        rule, base = finer, moved
    return rule, base
