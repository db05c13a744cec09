"""Paired draws (θ, b) for each patient, with the weights that keep their future out of θ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from jmreport.checks.predictions.landmark import Landmark
from jmreport.inference.fit import Fit
from jmreport.model.arrays import Floats
from jmreport.model.integration import ROUGHLY
from jmreport.model.likelihood import JointLikelihood
from jmreport.model.quadrature import quadrature_of
from jmreport.model.risk import incidence
from jmreport.model.rules import Rule
from jmreport.model.sampling import EffectSampler
from jmreport.parallel import Workers
from jmreport.seeds import Stream

DRAWS_A_GENERATOR = 100
WEIGHT_NODES = 300


@dataclass(frozen=True)
class Conditioning:
    """What to change in a posterior of θ, so that it holds just each patient's history."""

    add_history: bool
    remove_record: bool


@dataclass(frozen=True)
class PairedDraws:
    """Arrays end in (patients, draws)."""

    effects: Floats
    risks: Floats
    """By cause."""
    hazards: Floats
    """Cumulative over the window, by cause."""
    log_weights: Floats


@dataclass(frozen=True)
class _Task:
    landmark: Landmark
    thetas: Floats
    conditioning: Conditioning
    stream: Stream

    def __call__(self, batches: Sequence[int]) -> list[list[Floats]]:
        landmark, fit = self.landmark, self.landmark.fit
        rule, centre = _weight_rule(fit), self.thetas.mean(axis=0)
        nodes = quadrature_of(landmark.structure, rule)
        history = JointLikelihood.of(landmark.structure, landmark.history, nodes)
        at_centre = history.evaluate(centre, 0)
        factors = [
            (1, replace(history, last_step=ROUGHLY), at_centre)
        ] * self.conditioning.add_history
        if self.conditioning.remove_record:
            record = JointLikelihood.of(
                fit.model.structure, fit.data.take(landmark.subjects), nodes
            )
            factors.append((-1, replace(record, last_step=ROUGHLY), record.evaluate(centre, 0)))
        # Where θ is held, all of a generator's draws are made at once.
        each = 1 if np.ptp(self.thetas, axis=0).any() else min(DRAWS_A_GENERATOR, len(self.thetas))
        nodes = quadrature_of(landmark.structure, fit.rule)
        sampler = EffectSampler.of(landmark.structure, landmark.history, nodes, each)

        def under(theta: Floats, rng: np.random.Generator) -> tuple[Floats, ...]:
            # b is drawn afresh under this very θ: an old b, reweighted, still knows the future.
            effects = sampler.draw(theta, rng, at_centre.modes[0]).transpose(1, 2, 0)
            increments = landmark.window.increments(theta, effects)
            log_weights = np.zeros((len(landmark), each))
            for sign, likelihood, near in factors:
                found = likelihood.evaluate(theta, 0, None, near).log_likelihoods
                log_weights += sign * found[:, None]
            risks = incidence(increments)[:, -1]
            return effects.swapaxes(0, 1), risks, increments.sum(axis=1), log_weights

        outcomes = []
        for batch in batches:
            rng, first = self.stream.generator(batch), batch * DRAWS_A_GENERATOR
            thetas = self.thetas[first : first + DRAWS_A_GENERATOR]
            parts = zip(*(under(theta, rng) for theta in thetas[::each]), strict=True)
            outcomes.append([np.concatenate(part, axis=-1)[..., : len(thetas)] for part in parts])
        return outcomes


def generator_indices(draws: int) -> range:
    return range(-(-draws // DRAWS_A_GENERATOR))


def paired_draws(
    landmark: Landmark, thetas: Floats, conditioning: Conditioning, stream: Stream, workers: Workers
) -> PairedDraws:
    task, label = _Task(landmark, thetas, conditioning, stream), f"Risks at {landmark.start:g}"
    batches = workers.map(label, task, generator_indices(len(thetas)))
    return PairedDraws(*(np.concatenate(part, axis=-1) for part in zip(*batches, strict=True)))


def _weight_rule(fit: Fit) -> Rule:
    """A weight is one subject's likelihood, which needs far fewer nodes than the sum over all."""
    rule, least = fit.rule, fit.model.start(fit.data)[1].rungs
    while prod(fit.model.describe(rule)[1]) > WEIGHT_NODES and rule.rungs != least:
        rungs = tuple(max(rung - 1, floor) for rung, floor in zip(rule.rungs, least, strict=True))
        rule = Rule(rungs, rule.anchor)
    return rule
