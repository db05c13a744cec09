"""The importance weights of θ that keep each patient's future out of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import softmax

from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.likelihood.integrand import ROUGHLY
from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.likelihood.marginal import JointLikelihood
from jmreport.parallel import Mapper
from jmreport.predictions.landmark import Landmark

WEIGHT_NODES, TRIALS_A_TERM, SAVING = 300, 8, 5
# The SD of the error in a log weight. No risk can be out by more than this many of the SDs that θ
# gives it, and far less once the error is uncorrelated with θ.
TOLERANCE = 0.01


@dataclass(frozen=True)
class Conditioning:
    """What to change in a posterior of θ, so that it holds just each patient's history."""

    add_history: bool = False
    """Multiply by the likelihood of the patient's data up to the landmark."""
    remove_record: bool = False
    """Divide by the likelihood of the patient's whole record."""


@dataclass(frozen=True)
class _Factor:
    """A likelihood, to the power 1 or −1. Each pass starts from the modes at the centre, so that
    it depends on θ alone."""

    sign: int
    likelihood: JointLikelihood
    at_centre: Evaluation

    def logs(self, theta: Floats) -> Floats:
        return self.sign * self.likelihood.evaluate(theta, 0, None, self.at_centre).log_likelihoods

    def information(self, theta: Floats) -> Floats:
        return self.sign * self.likelihood.evaluate(theta, 2, None, self.at_centre).information

    def taylor_terms(self, steps: Floats) -> Floats:
        """(2, patients, draws): those of `logs` of the first and the second order, in these (draws,
        parameters) steps."""
        at = self.at_centre
        return self.sign * np.array([at.scores @ steps.T, -_bends(at.information, steps) / 2])


def _bends(matrices: Floats, steps: Floats) -> Floats:
    """step' matrix step, as (matrices, steps)."""
    return np.array([np.einsum("dp,dp->d", steps @ own, steps) for own in matrices])


def _higher_terms(factors: list[_Factor], centre: Floats, steps: Floats) -> Floats:
    """(2, patients, draws), each up to a constant factor: the Taylor term of the third order, and
    the part of the fourth that repeats an axis. They come from the information one SD to each side
    along each axis of the draws."""
    axes = np.linalg.qr(steps / np.sqrt(len(steps))).R
    middle = sum(factor.sign * factor.at_centre.information for factor in factors)
    found = np.zeros((2, len(factors[0].likelihood), len(steps)))
    for axis, z in zip(axes, (steps @ np.linalg.pinv(axes, 1e-8)).T, strict=True):
        up, down = (
            np.sum([factor.information(centre + side) for factor in factors], axis=0)
            for side in (axis, -axis)
        )
        found += [z * _bends(up - down, steps), z**2 * _bends(up + down - 2 * middle, steps)]
    return found


def _factors(
    landmark: Landmark, conditioning: Conditioning, centre: Floats, order: int
) -> list[_Factor]:
    fit, factors = landmark.fit, []
    # A weight is one subject's likelihood, which needs far fewer nodes than the sum over all.
    nodes = quadrature_of(landmark.structure, [fit.rule, *fit.coarser_rules(WEIGHT_NODES)][-1])
    parts = [(1, landmark.structure, landmark.history)] * conditioning.add_history
    if conditioning.remove_record:
        parts.append((-1, fit.model.structure, fit.data.take(landmark.subjects)))
    for sign, structure, data in parts:
        likelihood = JointLikelihood(structure, data, nodes)
        at_centre = likelihood.evaluate(centre, order)
        factors.append(_Factor(sign, replace(likelihood, last_step=ROUGHLY), at_centre))
    return factors


def exact_log_weights(
    landmark: Landmark, conditioning: Conditioning, centre: Floats, thetas: Sequence[Floats]
) -> list[Floats]:
    return list(_logs(_factors(landmark, conditioning, centre, 0), thetas))


def _logs(factors: list[_Factor], thetas: Iterable[Floats]) -> Floats:
    """(draws, patients)"""
    return np.array([np.sum([each.logs(theta) for each in factors], axis=0) for theta in thetas])


def log_weights(
    landmark: Landmark, thetas: Floats, conditioning: Conditioning, each: Mapper
) -> Floats:
    """(patients, draws). The posterior is that of the whole study, and over so short a range one
    patient's log-likelihood is nearly quadratic. It is regressed, over some trial draws, on θ, its
    own quadratic term and two cubic ones. Whose fits badly gets higher terms too, and failing
    that a pass at every draw."""
    if conditioning == Conditioning():
        return np.zeros((len(landmark), len(thetas)))
    centre = thetas.mean(axis=0)
    # A chain repeats a draw whenever it rejects a proposal.
    distinct, draw = np.unique(thetas, axis=0, return_inverse=True)
    factors, steps = _factors(landmark, conditioning, centre, 2), distinct - centre
    trials = trial_draws(distinct, TRIALS_A_TERM * (len(centre) + 4))
    first, second = np.sum([factor.taylor_terms(steps) for factor in factors], axis=0)
    exact = _logs(factors, distinct[trials]).T
    terms = np.array([second, first * second, first * first * first])
    found, rough = _regressed(exact, trials, steps, terms)
    # What follows costs about as much as a few more sets of trials.
    if len(rough) and len(distinct) > SAVING * len(trials):
        factors = _factors(landmark.take(rough), conditioning, centre, 2)
        (third, fourth), a, b = _higher_terms(factors, centre, steps), first[rough], second[rough]
        more = [third, fourth, a * a, b * b, a * third, a * a * b, (a * a) ** 2]
        found[rough], still = _regressed(
            exact[rough], trials, steps, np.concatenate([terms[:, rough], more])
        )
        # Such a patient's weights are uneven, so the heaviest draws decide its risk.
        shares = softmax(found[rough], axis=1)
        heavy = np.argsort(-shares.max(axis=0), kind="stable")[: 2 * len(trials)]
        found[np.ix_(rough, heavy)] = _logs(factors, distinct[heavy]).T
        rough = rough[still]
    if len(rough):
        task = partial(exact_log_weights, landmark.take(rough), conditioning, centre)
        found[rough] = np.transpose(each(task, list(distinct)))
    return np.asarray(found[:, draw])


def _regressed(exact: Floats, trials: Ints, steps: Floats, terms: Floats) -> tuple[Floats, Ints]:
    """The log weights, from those at the trials, and whose are too rough. They are fitted on the
    `steps` and on each patient's own `terms`, which are (terms, patients, draws)."""
    found, errors = np.zeros(terms.shape[1:]), np.full(len(exact), np.inf)
    columns = np.vstack([np.ones(len(steps)), steps.T, terms[:, 0]])
    # With these degrees of freedom, the misfit is about the error at a draw that is no trial.
    freedom = len(trials) - 2 * len(columns)
    for k in np.flatnonzero(np.isfinite(exact.sum(axis=1) + terms.sum(axis=(0, 2)))):
        columns[-len(terms) :] = terms[:, k]
        found[k] = np.linalg.lstsq(columns[:, trials].T, exact[k])[0] @ columns
        misfit = np.sum((exact[k] - found[k, trials]) ** 2)
        errors[k] = np.sqrt(misfit / freedom) if freedom > 0 else np.inf
    return found, np.flatnonzero(~(errors <= TOLERANCE))


def trial_draws(thetas: Floats, count: int) -> Ints:
    """Draws from the nearest to the farthest, with more of the far ones than their share."""
    steps = thetas - thetas.mean(axis=0)
    distances = np.vecdot(steps @ np.linalg.pinv(steps.T @ steps, hermitian=True), steps)
    places = (1 - np.linspace(0, 1, count) ** 1.5) * (len(steps) - 1)
    return np.unique(np.argsort(distances)[places.astype(np.intp)])
