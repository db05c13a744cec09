"""The last step of every simulation: from predictors to measurements."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.parameters.structure import Structure


@dataclass(frozen=True)
class Latent:
    """Visits and follow-up, with each endpoint's predictor at its visits."""

    each: Dataset
    copies: int
    """Of `each`, stacked."""
    predictors: tuple[Floats, ...]
    normal_scores: tuple[Floats | None, ...]
    """Standard normals that set the measurements' quantiles; None draws them independently."""

    @cached_property
    def schedule(self) -> Dataset:
        return self.each.stacked(self.copies)

    def parts(self, at_once: int) -> Iterator["Latent"]:
        for first in range(0, self.copies, at_once):

            def cut(values: Floats, first: int = first) -> Floats:
                return values.reshape(self.copies, -1)[first : first + at_once].ravel()

            scores = tuple(None if z is None else cut(z) for z in self.normal_scores)
            copies = min(at_once, self.copies - first)
            yield Latent(self.each, copies, tuple(map(cut, self.predictors)), scores)

    def measured(self, structure: Structure, theta: Floats, rng: np.random.Generator) -> Dataset:
        values = []
        for j, endpoint in enumerate(structure.endpoints):
            eta, own, scores = self.predictors[j], theta[endpoint.own], self.normal_scores[j]
            family = endpoint.family_of(self.schedule, self.schedule.measurements[j])
            if scores is None:
                y = family.sample(eta, own, rng)
            else:
                y = family.quantile(ndtr(np.clip(scores, -8, 8)), eta, own)
            values.append(y)
        return self.schedule.with_values(values)
