"""Statistics of the raw data, which hold no parameter and so would not notice a refit."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from jmreport.checks.base import Check, Value
from jmreport.checks.sample import Sample
from jmreport.checks.summaries import ratio
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Scheme


@dataclass(frozen=True)
class RawCheck(Check):
    """Under `refit`, each data set is measured against the expectation of its own estimates."""

    @property
    @abstractmethod
    def involves_events(self) -> bool: ...

    @abstractmethod
    def statistics(self, sample: Sample, stacked: Dataset, copies: int) -> Floats:
        """(copies, statistics, points of each)"""

    @property
    def randomizes(self) -> bool:
        return False

    @property
    def inner_scheme(self) -> Scheme | None:
        if self.plan.reference != "refit":
            return None
        return Scheme.SIMULATED if self.involves_events else Scheme.HELD

    def values(self, sample: Sample, x: Floats | None = None) -> list[Value]:
        own = self.statistics(sample, sample.data, 1)[0]
        if self.inner_scheme is None:
            return [Value(values, x) for values in own]
        parts = sample.simulations(self.inner_scheme)
        inner = np.concatenate([self.statistics(sample, *part) for part in parts])
        defined = np.isfinite(inner)
        count = defined.sum(axis=0) * (2.0 * defined.sum(axis=0) > len(inner))
        means = ratio(np.sum(inner, axis=0, where=defined), count)
        noise = ratio(np.sum((inner - means) ** 2, axis=0, where=defined), count * (count - 1))
        return [
            Value(values, x, expectation=mean, noise=float(variance.mean()))
            for values, mean, variance in zip(own, means, noise, strict=True)
        ]
