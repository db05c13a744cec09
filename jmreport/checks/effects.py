"""Whether the random effects are normal.

Under the model, a draw from a subject's posterior is a draw from the effects' own distribution,
however little the subject's data say and however its visits came about. Where the data say nothing
of an effect the draws are noise, and the statistic is then matched by the fit.
"""

from dataclasses import dataclass

import numpy as np

from jmreport.checks.base import GivenEffectsCheck, Value, Values
from jmreport.checks.sample import Sample
from jmreport.inference.summaries import qq_positions, quantiles, ratio
from jmreport.results.checks import Label


@dataclass(frozen=True)
class EffectsCheck(GivenEffectsCheck):
    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        covariance, count = sample.study.fit.model.structure.covariance, len(sample.data)
        positions, values = qq_positions(count), Values()
        for row, effect in zip(covariance.to_reported, covariance.sds, strict=True):
            draws = np.sort(sample.effects @ row, axis=1)
            z = ratio(draws - draws.mean(axis=1, keepdims=True), draws.std(axis=1, keepdims=True))
            squares = z * z
            found = {
                "effect_qq": Value.averaged(quantiles(z, positions), count, positions),
                "skewness": Value.averaged(np.mean(squares * z, axis=1), count),
                # On the log scale too few outliers, as with two classes, can be far out too.
                "kurtosis": Value.averaged(np.log(np.mean(squares * squares, axis=1) / 3), count),
            }
            values |= {
                Label(kind=k, of=(effect.part,), against=effect.term): v for k, v in found.items()
            }
        return values
