"""Several chains from dispersed starts: a pilot that tunes the proposal, then the draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jmreport.inference.fit import Fit
from jmreport.inference.optimize import Objective, Point, newton
from jmreport.inference.posterior.chain import Chain, Leg, NormalApproximation, Phase
from jmreport.inference.posterior.density import Parts, log_posterior
from jmreport.inference.posterior.draws import LEAST_ESS, Draws
from jmreport.inference.posterior.integration import (
    INTEGRATION_TRIALS,
    first_rule,
    sufficient_rule,
    trials_among,
)
from jmreport.inference.posterior.priors import Prior
from jmreport.inference.posterior.stand_in import StandIn, stand_in_for
from jmreport.model.arrays import Floats
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.quadrature.rules import Rule
from jmreport.parallel import Workers
from jmreport.seeds import Stream, fixed_generator

PILOT, DISCARDED, TUNING = 75, 15, 40
THOROUGH_STEPS = 4.0
PILOT_LEG, TUNING_LEG, KEPT_LEG, THOROUGH_LEG, LEGS = range(5)
DISPERSION, MIRROR_DROP = 2.0, 10.0


@dataclass(frozen=True)
class Sampler:
    prior: Prior
    chains: int
    draws: int

    @property
    def stream_indices(self) -> range:
        """Each chain has one generator for each of its legs."""
        return range(LEGS * self.chains)

    def sample(self, fit: Fit, parts: Parts, stream: Stream, workers: Workers) -> Draws:
        """`fit` gives the start, and need not be of these very data. Raises NotConverged."""
        rough = first_rule(fit)
        posterior = replace(log_posterior(self.prior, parts, rough), directions=fit.free)
        # The priors keep the mode off any boundary, where the search for it would be slow.
        start = fit.model.start(fit.data)[0] if fit.boundaries else fit.theta
        mode = newton(posterior, posterior.start(start, 2), tolerance=0.3, patience=40).last
        normal = NormalApproximation.of(
            mode.theta, posterior.project(mode.evaluation.information), fit.free
        )
        scatter = INTEGRATION_TRIALS, normal.size
        trials = normal.centre + fixed_generator().standard_normal(scatter) @ normal.factor.T
        # A stand-in takes several passes for each parameter, which fewer draws do not repay.
        quick = None
        if self.chains * PILOT > normal.size:
            quick = stand_in_for(fit, rough, self.prior, parts, normal, trials)
        task = _Chains(self, parts, quick[0] if quick else rough, mode.evaluation, normal, stream)
        pilots = workers.map("Posterior (warm-up)", task.pilots, range(self.chains))
        thetas = np.concatenate([pilot.thetas[DISCARDED:] for pilot in pilots])
        gradients = np.concatenate([pilot.gradients[DISCARDED:] for pilot in pilots])
        rule, change, values = sufficient_rule(self.prior, parts, rough, thetas, mode.evaluation)
        mirrors = tuple(_mirrors(fit, posterior, mode, normal))
        normal = normal.refitted(thetas, gradients)
        quick = None
        if self.chains * (TUNING + self.draws) > normal.size:
            quick = stand_in_for(fit, rule, self.prior, parts, normal, trials_among(thetas), values)
        integration, change = quick or (rule, change)
        task = replace(task, integration=integration, normal=normal, mirrors=mirrors)

        def go_on(label: str, leg: int, after: list[Leg], least_steps: float = 1.0) -> list[Leg]:
            # Shared, so that one chain's unlucky tuning makes it neither slow nor sticky.
            steps = max(float(np.median([walk.steps for walk in after])), least_steps)
            starts = [(k, walk.thetas[-1]) for k, walk in enumerate(after)]
            return workers.map(label, partial(task.continued, leg, steps), starts)

        walks = go_on("Posterior", KEPT_LEG, go_on("Posterior (tuning)", TUNING_LEG, pilots))
        draws = _kept(fit, walks, PILOT + TUNING, change)
        could_mix = self.chains * self.draws >= 4 * LEAST_ESS
        # Tuning suits the bulk of a posterior, and a chain can still stick in a narrow tail.
        if could_mix and walks[0].steps < THOROUGH_STEPS and not draws.mixed:
            walks = go_on("Posterior (again)", THOROUGH_LEG, walks, THOROUGH_STEPS)
            return _kept(fit, walks, draws.warm_up + self.draws, change)
        return draws


def _kept(fit: Fit, walks: list[Leg], warm_up: int, change: float) -> Draws:
    acceptance = float(np.mean([walk.acceptance for walk in walks]))
    return Draws(fit.model, np.array([walk.thetas for walk in walks]), warm_up, acceptance, change)


def _mirrors(
    fit: Fit, posterior: Objective, mode: Point, normal: NormalApproximation
) -> Iterator[int]:
    """The associations that are about as likely with the other sign, as they can be where the
    data barely place the random effects. Trajectories alone would miss that second mode."""
    spread = np.linalg.norm(normal.factor, axis=1)
    links = fit.model.structure.association_places
    for k in links[posterior.free_axes[links]]:
        mirrored = mode.theta.copy()
        mirrored[k] *= -1
        point = posterior.evaluate(mirrored, 0, mode.evaluation)
        normal_drop = 2 * (mode.theta[k] / spread[k]) ** 2
        if point and mode.value - point.value < min(MIRROR_DROP, normal_drop - 1):
            yield int(k)


@dataclass(frozen=True)
class _Chains:
    sampler: Sampler
    parts: Parts
    integration: Rule | StandIn
    near: Evaluation
    normal: NormalApproximation
    stream: Stream
    mirrors: tuple[int, ...] = ()

    def _chain(self) -> Chain:
        if isinstance(self.integration, StandIn):
            posterior = self.integration.posterior(self.sampler.prior, self.parts)
        else:
            posterior = log_posterior(self.sampler.prior, self.parts, self.integration)
        return Chain(posterior, self.near, self.normal, self.mirrors)

    def pilots(self, chains: Sequence[int]) -> list[Leg]:
        chain, walks = self._chain(), []
        for rng in (self.stream.generator(LEGS * index + PILOT_LEG) for index in chains):
            away = DISPERSION * self.normal.factor @ rng.standard_normal(self.normal.size)
            while chain.posterior.evaluate(self.normal.centre + away, 1, self.near) is None:
                away /= 2
            walks.append(chain.walk(self.normal.centre + away, PILOT, 2.0, "pilot", rng))
        return walks

    def continued(self, leg: int, steps: float, starts: Sequence[tuple[int, Floats]]) -> list[Leg]:
        phase: Phase = "tuning" if leg == TUNING_LEG else "sampling"
        chain, count = self._chain(), TUNING if leg == TUNING_LEG else self.sampler.draws
        return [
            chain.walk(start, count, steps, phase, self.stream.generator(LEGS * index + leg))
            for index, start in starts
        ]
