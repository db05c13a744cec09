"""Sequential residuals, which under the model are uniform and independent of their past."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jmreport.checks.associations import Paired, association
from jmreport.checks.base import Check, Value, Values
from jmreport.checks.quantile_residuals import sequential_residuals
from jmreport.checks.residuals import serial_correlations, uniformity
from jmreport.checks.sample import Sample
from jmreport.results.checks import Label


@dataclass(frozen=True)
class SequentialCheck(Check):
    orderings: tuple[tuple[int, ...], ...]

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        values: Values = {}
        every = sequential_residuals(sample, self.orderings, rng)
        for ordering, found in zip(self.orderings, every, strict=True):
            group = " > ".join(map(sample.name, ordering))
            for j in ordering:
                for kind, value in uniformity(sample, j, found[j]):
                    values[Label(kind=kind, of=(sample.name(j),), group=group)] = value
                for label, serial in serial_correlations(sample, {j: found[j]}).items():
                    values[label.model_copy(update={"group": group})] = Value.averaged(*serial)
            for j, k in combinations(ordering, 2):
                pair = Paired.of(found[j], found[k], "visit")
                if len(pair):
                    label = Label(kind="pearson", of=(sample.name(j), sample.name(k)), group=group)
                    values[label] = Value.averaged(*association(pair, "pearson"))
        return values
