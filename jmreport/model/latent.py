"""The last step of every simulation: from predictors to measurements."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.structure import Structure


@dataclass(frozen=True)
class Latent:
    """Visits and follow-up, with each endpoint's predictor at its visits."""

    schedule: Dataset
    predictors: tuple[Floats, ...]
    normal_scores: tuple[Floats | None, ...]
    """Standard normals that set the measurements' quantiles; None draws them independently."""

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
