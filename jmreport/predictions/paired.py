"""Paired draws (θ, b) for each patient, with the weights that keep their future out of θ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.likelihood.integrand import ROUGHLY
from jmreport.model.likelihood.ladders import Quadrature, quadrature_of
from jmreport.model.likelihood.marginal import JointLikelihood
from jmreport.model.parameters.structure import Structure
from jmreport.model.predictive.risk import incidence
from jmreport.model.simulation.random_effects import EffectSampler
from jmreport.parallel import Workers
from jmreport.predictions.landmark import Landmark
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
    """Cumulative, by cause and cell, in single precision to save memory."""
    log_weights: Floats


@dataclass(frozen=True)
class _Evaluator:
    """Each pass starts from the modes at the centre, so that it depends on θ alone."""

    likelihood: JointLikelihood
    near: Evaluation

    @staticmethod
    def of(structure: Structure, data: Dataset, nodes: Quadrature, centre: Floats) -> "_Evaluator":
        likelihood = JointLikelihood(structure, data, nodes)
        return _Evaluator(replace(likelihood, last_step=ROUGHLY), likelihood.evaluate(centre, 0))

    def at(self, theta: Floats) -> Evaluation:
        return self.likelihood.evaluate(theta, 0, None, self.near)


@dataclass(frozen=True)
class _Task:
    landmark: Landmark
    thetas: Floats
    conditioning: Conditioning
    stream: Stream

    def __call__(self, batches: Sequence[int]) -> list[list[Floats]]:
        landmark, fit = self.landmark, self.landmark.fit
        # A weight is one subject's likelihood, which needs far fewer nodes than the sum over all.
        rule, centre = [fit.rule, *fit.coarser_rules(WEIGHT_NODES)][-1], self.thetas.mean(axis=0)
        nodes = quadrature_of(landmark.structure, rule)
        history = _Evaluator.of(landmark.structure, landmark.history, nodes, centre)
        record = None
        if self.conditioning.remove_record:
            whole = fit.data.take(landmark.subjects)
            record = _Evaluator.of(fit.model.structure, whole, nodes, centre)
        # Where θ is held, all of a generator's draws are made at once.
        each = 1 if np.ptp(self.thetas, axis=0).any() else min(DRAWS_A_GENERATOR, len(self.thetas))
        nodes = quadrature_of(landmark.structure, fit.rule)
        sampler = EffectSampler.of(landmark.structure, landmark.history, nodes, each)

        @lru_cache(1)  # a chain repeats a draw whenever it rejects a proposal
        def weighed(theta: tuple[float, ...]) -> tuple[Evaluation, Floats]:
            known = history.at(np.array(theta))
            log_weights = known.log_likelihoods * self.conditioning.add_history
            if record is not None:
                log_weights -= record.at(np.array(theta)).log_likelihoods
            return known, log_weights

        def under(theta: Floats, rng: np.random.Generator) -> tuple[Floats, ...]:
            known, log_weights = weighed(tuple(theta))
            # b is drawn afresh under this very θ: an old b, reweighted, still knows the future.
            effects = sampler.draw(theta, rng, known).transpose(1, 2, 0)
            increments = landmark.window.increments(theta, effects)
            risks, hazards = incidence(increments)[:, -1], increments.clip(max=1e30).astype("f4")
            return effects.swapaxes(0, 1), risks, hazards, np.repeat(log_weights[:, None], each, 1)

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
