"""Refines scattered points by subject, since a few subjects usually hold most of the error."""

from dataclasses import replace

import numpy as np

from jmreport.inference.refinement import ESTIMATE_TOLERANCE, log_likelihood_tolerance
from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.quadrature.rules import Rule

# What one rung does to a subject's squared error, and to its cost.
FALL, COST = 10.0, 4.0
# The error that is aimed at, as a share of the tolerances.
AIM = 0.6
MOST_AT_ONCE = 2
# The largest of many errors is about this many times their root mean square.
LARGEST = 2.5


def squared_errors(base: Evaluation, finer: Evaluation, root: Floats) -> Floats:
    """Each subject's, as a share of the tolerances. `root` is a root of the covariance of θ."""
    moves = (finer.scores - base.scores) @ root * (LARGEST / ESTIMATE_TOLERANCE)
    gains = finer.log_likelihoods - base.log_likelihoods
    in_estimates = np.vecdot(moves, moves) / max(root.shape[1], 1)
    return np.asarray(in_estimates + (gains / log_likelihood_tolerance(len(gains))) ** 2)


def own_lifts(rule: Rule, subjects: Ints) -> Ints:
    """The rule's lifts, for at least all of these subjects."""
    lifts = np.zeros(max(len(rule.lifts), int(subjects.max()) + 1), np.intp)
    lifts[: len(rule.lifts)] = rule.lifts
    return lifts


def lifted(rule: Rule, top: int, subjects: Ints, errors: Floats, excess: float) -> Rule | None:
    """The cheapest rule that should bring an error of `excess` times the tolerances within them.

    `errors` are these subjects' squared errors, and `top` is the ladder's last rung. This is None
    where most of the error lies with subjects who are already there.
    """
    lifts = own_lifts(rule, subjects)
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
    return replace(rule, rungs=rungs_now, lifts=tuple(np.maximum(lifts - shared, 0).tolist()))
