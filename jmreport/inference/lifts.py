"""Refines a rule by subject, since a few subjects usually hold most of the error."""

from dataclasses import replace

import numpy as np

from jmreport.inference.refinement import ESTIMATE_TOLERANCE, Difference, log_likelihood_tolerance
from jmreport.model.arrays import Floats, Ints
from jmreport.model.quadrature.rules import Rule

# What one rung does to a subject's squared error, and to its cost.
FALL, COST = 10.0, 4.0
# The error that is aimed at, as a share of the tolerances.
AIM = 0.6
MOST_AT_ONCE = 2
# The largest of many errors is about this many times their root mean square.
LARGEST = 2.5
# The error that spared subjects may keep in one direction, as a share of the tolerances.
KEPT = 0.2
# So many nodes cost about as much as one more block of subjects.
NODES_A_BLOCK = 30_000


def squared_errors(difference: Difference, root: Floats) -> Floats:
    """Each subject's, as a share of the tolerances. `root` is a root of the covariance of θ."""
    moves = difference.scores @ root * (LARGEST / ESTIMATE_TOLERANCE)
    gains = difference.log_likelihoods
    in_estimates = np.vecdot(moves, moves) / max(root.shape[1], 1)
    return np.asarray(in_estimates + (gains / log_likelihood_tolerance(len(gains))) ** 2)


def _own_lifts(rule: Rule, subjects: Ints, directions: int) -> Ints:
    """A copy of the rule's lifts, for at least all of these subjects."""
    known = np.zeros((0, directions), np.intp) if rule.lifts is None else rule.lifts
    return np.pad(known, ((0, max(int(subjects.max()) + 1 - len(known), 0)), (0, 0)))


def sparing(
    rule: Rule, directions: int, direction: int, subjects: Ints, errors: Floats, excess: float
) -> Rule:
    """A product rule with one more rung in one of the effects' `directions`, but for the subjects
    who hold little of its error. Their errors can share a sign, and so are added as they stand."""
    lifts, order = _own_lifts(rule, subjects, directions), np.argsort(errors, kind="stable")
    sums = np.cumsum(np.sqrt(errors[order]))
    lifts[subjects[order[sums < sums[-1] * KEPT / excess]], direction] -= 1
    if lifts[subjects, direction].max() == 0:
        return replace(rule.refined([direction]), lifts=lifts)
    # Nobody who was on the rule's own rung has gone up.
    lifts[subjects, direction] += 1
    return replace(rule, lifts=lifts)


def in_few_groups(rule: Rule, nodes: Ints) -> Rule:
    """Subjects take the next larger rule that others have, where that costs less than a block of
    their own. `nodes` counts each subject's."""
    assert rule.lifts is not None
    kinds, first, kind = np.unique(rule.lifts, axis=0, return_index=True, return_inverse=True)
    sizes = nodes[first]
    for own in np.argsort(sizes, kind="stable"):
        larger = (kinds >= kinds[own]).all(axis=1) & (sizes > sizes[own])
        added = np.where(larger, (sizes - sizes[own]) * np.sum(kind == own), np.inf)
        if added.min() < NODES_A_BLOCK:
            kind[kind == own] = added.argmin()
    return replace(rule, lifts=kinds[kind])


def lifted(rule: Rule, top: int, subjects: Ints, errors: Floats, excess: float) -> Rule | None:
    """The cheapest scattered rule that should remove an error of `excess` times the tolerances.

    `errors` are these subjects' squared errors, and `top` is the ladder's last rung. This is None
    where most of the error lies with subjects who are already there.
    """
    lifts = _own_lifts(rule, subjects, 1)[:, 0]
    rungs, steps = rule.rungs[0] + lifts[subjects], np.arange(MOST_AT_ONCE)[:, None]
    gains = np.where(rungs + steps < top, errors * (1 - 1 / FALL) / FALL**steps, 0)
    if not (possible := gains.sum()) > errors.sum() / 4:
        return None
    wanted = min(errors.sum() * max(1 - (AIM / excess) ** 2, 0.5), 0.98 * possible)
    order = np.argsort(-gains / COST ** (rungs + steps), axis=None, kind="stable")
    taken = order[: 1 + np.searchsorted(np.cumsum(gains.ravel()[order]), wanted)]
    np.add.at(lifts, subjects[taken % len(subjects)], 1)
    # The rule for all keeps a rung above it, against which it can be measured.
    shared = min(int(lifts[subjects].min()), top - 1 - rule.rungs[0])
    rungs_now = rule.rungs[0] + shared, *rule.rungs[1:]
    return replace(rule, rungs=rungs_now, lifts=np.maximum(lifts - shared, 0)[:, None])
