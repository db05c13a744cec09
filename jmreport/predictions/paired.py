"""Paired draws (θ, b) for each patient, with the weights that keep their future out of θ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.likelihood.integrand import ROUGHLY
from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.likelihood.marginal import JointLikelihood
from jmreport.model.simulation.random_effects import EffectSampler
from jmreport.parallel import Workers
from jmreport.predictions.landmark import Landmark
from jmreport.seeds import Stream

DRAWS_A_GENERATOR = 100
WEIGHT_NODES = 300


@dataclass(frozen=True)
class Conditioning:
    """What to change in a posterior of θ, so that it holds just each patient's history."""

    add_history: bool = False
    """Multiply by the likelihood of the patient's data up to the landmark."""
    remove_record: bool = False
    """Divide by the likelihood of the patient's whole record."""


@dataclass(frozen=True)
class PairedDraws:
    """One draw of each patient's random effects b under each θ, and what follows from the pair."""

    effects: Floats
    """(effects, patients, draws)"""
    risks: Floats
    """(events, patients, draws): the chance of each event within the window."""
    hazards: Floats
    """(events, cells, patients, draws): each cell's integrated hazard, in single precision."""
    log_weights: Floats
    """(patients, draws): the log importance weights of θ."""


def _evaluator(likelihood: JointLikelihood, centre: Floats) -> Callable[[Floats], Evaluation]:
    """Each pass starts from the modes at the centre, so that it depends on θ alone."""
    near, rough = likelihood.evaluate(centre, 0), replace(likelihood, last_step=ROUGHLY)
    return lambda theta: rough.evaluate(theta, 0, None, near)


@dataclass(frozen=True)
class _PairSampler:
    landmark: Landmark
    thetas: Floats
    conditioning: Conditioning
    stream: Stream

    def __call__(self, batches: Sequence[int]) -> list[list[Floats]]:
        landmark, fit = self.landmark, self.landmark.fit
        # A weight is one subject's likelihood, which needs far fewer nodes than the sum over all.
        rule, centre = [fit.rule, *fit.coarser_rules(WEIGHT_NODES)][-1], self.thetas.mean(axis=0)
        nodes = quadrature_of(landmark.structure, rule)
        history = _evaluator(JointLikelihood(landmark.structure, landmark.history, nodes), centre)
        record = None
        if self.conditioning.remove_record:
            whole = fit.data.take(landmark.subjects)
            record = _evaluator(JointLikelihood(fit.model.structure, whole, nodes), centre)
        # Where θ is held, all of a generator's draws are made at once.
        each = 1 if np.ptp(self.thetas, axis=0).any() else min(DRAWS_A_GENERATOR, len(self.thetas))
        nodes = quadrature_of(landmark.structure, fit.rule)
        sampler = EffectSampler.of(landmark.structure, landmark.history, nodes, each)

        @lru_cache(1)  # a chain repeats a draw whenever it rejects a proposal
        def weighed(theta: tuple[float, ...]) -> tuple[Evaluation, Floats]:
            known = history(np.array(theta))
            log_weights = known.log_likelihoods * self.conditioning.add_history
            if record is not None:
                log_weights -= record(np.array(theta)).log_likelihoods
            return known, log_weights

        def under(theta: Floats, rng: np.random.Generator) -> tuple[Floats, ...]:
            known, log_weights = weighed(tuple(theta))
            # b is drawn afresh under this very θ: an old b, reweighted, still knows the future.
            effects = sampler.draw(theta, rng, known).transpose(1, 2, 0)
            increments = landmark.window.increments(theta, effects)
            risks, hazards = (
                landmark.incidence(increments)[:, -1],
                increments.clip(max=1e30).astype("f4"),
            )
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
    task = _PairSampler(landmark, thetas, conditioning, stream)
    batches = workers.map(f"Risks at {landmark.start:g}", task, generator_indices(len(thetas)))
    return PairedDraws(*(np.concatenate(part, axis=-1) for part in zip(*batches, strict=True)))
