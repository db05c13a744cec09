"""The log posterior, in the form of a likelihood whose last subject is the prior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jmreport.inference.optimize import Objective
from jmreport.inference.posterior.priors import Prior
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.evaluation import Evaluation, Likelihood
from jmreport.model.likelihood.integrand import ROUGHLY
from jmreport.model.likelihood.marginal import JointLikelihood
from jmreport.model.protocol import Model
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.rules import Rule

STEP = 1e-5
Parts = Sequence[tuple[Model, Dataset]]
"""The study's data; then, on their own designs, any others that share its parameters."""


@dataclass(frozen=True)
class LogPosterior:
    """log p(θ | data) = Σ log L(θ) + log p(θ), up to a constant, with its derivatives."""

    likelihoods: tuple[Likelihood, ...]
    prior: Prior

    def __len__(self) -> int:
        return len(self.likelihoods) + 1

    def evaluate(
        self,
        theta: Floats,
        order: int,
        weights: Floats | None = None,
        near: Evaluation | None = None,
    ) -> Evaluation:
        """One row for each part, all of weight one. `near` serves the first part."""
        parts = [
            likelihood.evaluate(theta, order, np.ones(len(likelihood)), None if k else near)
            for k, likelihood in enumerate(self.likelihoods)
        ]
        value, gradient = self.prior(theta)
        information = np.sum([part.information for part in parts], axis=0)
        if order > 1:
            # This curvature only shapes proposals, so differences are good enough.
            moved = np.array([self.prior(theta + step)[1] for step in STEP * np.eye(len(theta))])
            bend = (gradient - moved) / STEP
            information += (bend + bend.T) / 2
        gradient = gradient if order else gradient[:0]
        values = np.array([*(part.log_likelihoods.sum() for part in parts), value])
        scores = np.array([*(part.scores.sum(axis=0) for part in parts), gradient])
        return Evaluation(values, scores, information, parts[0].modes)


def log_posterior(
    prior: Prior, parts: Parts, rule: Rule, guided: bool = False, grid: Grid | None = None
) -> Objective:
    """With its gradient in all of θ, held directions included. If it is `guided`, each pass is
    given modes for the first part that are so near that one step from them will do, and any `grid`
    takes the place of the rule's there."""
    first, *others = (model.likelihood(data, rule) for model, data in parts)
    if guided and isinstance(first, JointLikelihood):
        nodes = replace(first.quadrature, grid=grid or first.quadrature.grid)
        first = replace(first, quadrature=nodes, last_step=ROUGHLY)
    penalised = LogPosterior((first, *others), prior)
    return Objective(penalised, np.ones(len(penalised)), np.eye(prior.size))
