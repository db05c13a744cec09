"""Paired draws (θ, b) for each patient, with the weights that keep their future out of θ."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.simulation.random_effects import EffectSampler
from jmreport.parallel import Workers
from jmreport.predictions.guided_effects import GuidedSampler
from jmreport.predictions.landmark import Landmark
from jmreport.predictions.weights import Conditioning, log_weights, trial_draws
from jmreport.seeds import Stream

DRAWS_A_GENERATOR, TRIALS = 100, 6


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


@dataclass(frozen=True)
class _PairSampler:
    landmark: Landmark
    sampler: GuidedSampler
    thetas: Floats
    stream: Stream

    def __call__(self, batches: Sequence[int]) -> list[tuple[Floats, Floats, Floats]]:
        landmark, sampler, outcomes = self.landmark, self.sampler, []
        for batch in batches:
            rng, first = self.stream.generator(batch), batch * DRAWS_A_GENERATOR
            thetas = self.thetas[first : first + DRAWS_A_GENERATOR]
            # b is drawn afresh under this very θ: an old b, reweighted, still knows the future.
            effects = sampler.draw(thetas, rng)
            increments = landmark.window.increments(thetas, effects.transpose(1, 2, 0))
            risks, hazards = landmark.incidence(increments)[:, -1], increments.clip(max=1e30)
            outcomes.append((effects.T, risks, hazards.astype("f4")))
        return outcomes


def generator_indices(draws: int) -> range:
    return range(-(-draws // DRAWS_A_GENERATOR))


def paired_draws(
    landmark: Landmark, thetas: Floats, conditioning: Conditioning, stream: Stream, workers: Workers
) -> PairedDraws:
    nodes = quadrature_of(landmark.structure, landmark.fit.rule)
    # Where θ is held, all of a generator's draws are made at once.
    usual = 1 if np.ptp(thetas, axis=0).any() else DRAWS_A_GENERATOR
    plain = EffectSampler.of(landmark.structure, landmark.history, nodes, usual)
    sampler = GuidedSampler.of(
        plain, thetas, thetas[trial_draws(thetas, TRIALS)], stream.generator(0)
    )
    task, label = _PairSampler(landmark, sampler, thetas, stream), f"at {landmark.start:g}"
    weights = log_weights(landmark, thetas, conditioning, partial(workers.map, f"Weights {label}"))
    batches = workers.map(f"Risks {label}", task, generator_indices(len(thetas)))
    effects, risks, hazards = (np.concatenate(part, axis=-1) for part in zip(*batches, strict=True))
    return PairedDraws(effects, risks, hazards, weights)
