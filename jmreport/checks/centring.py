"""Statistics whose expectation moves with the parameters, and which a refit alone does not centre.

Their replicates would vary by the whole sampling error, while the observed value sits near its own
fit's expectation, so the check could hardly ever flag. Under `refit`, each data set is therefore
measured against the expectation at its own estimates.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jmreport.checks.base import Check, Value, Values
from jmreport.checks.quantile_residuals import Residuals, simulated_residuals
from jmreport.checks.sample import Sample
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Scheme
from jmreport.results.checks import Label

Randomized = dict[Label, tuple[Floats, int] | tuple[Floats, int, Floats]]
"""Each statistic's value for each randomization, how many rows it rests on, and a curve's x."""


@dataclass(frozen=True)
class RawCheck(Check):
    """A statistic of the data themselves."""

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
        """Redrawn visits lose whatever of a subject's own design the process does not know, such
        as its site's cut-off. The inner simulations keep it, so it cancels under any reference."""
        if self.plan.reference != "refit" and not self.plan.redraws_visits:
            return None
        return Scheme.SIMULATED if self.involves_events else Scheme.HELD

    def simulated(self, sample: Sample, scheme: Scheme) -> Floats:
        return np.concatenate(
            [self.statistics(sample, *part) for part in sample.simulations(scheme)]
        )

    def values(self, sample: Sample) -> list[Value]:
        own = self.statistics(sample, sample.data, 1)[0]
        if self.inner_scheme is None:
            return [Value(values) for values in own]
        inner = self.simulated(sample, self.inner_scheme)
        return [Value(values).centred_on(inner[:, k]) for k, values in enumerate(own)]


@dataclass(frozen=True)
class DependenceCheck(Check):
    """Holds correlations of residuals, which for the population target are not zero."""

    endpoints: tuple[int, ...]

    @property
    def inner_scheme(self) -> Scheme | None:
        moves = self.plan.reference == "refit" and self.plan.target == "population"
        return Scheme.HELD if moves else None

    def centred(
        self,
        sample: Sample,
        found: dict[int, Residuals],
        statistics: Callable[[Sample, dict[int, Residuals]], Randomized],
        rng: np.random.Generator,
    ) -> Values:
        values = {label: Value.averaged(*each) for label, each in statistics(sample, found).items()}
        if self.inner_scheme is None or not values:
            return values
        inner = [statistics(sample, part) for part in simulated_residuals(sample, found, rng)]
        return {
            label: value.centred_on(np.concatenate([part[label][0] for part in inner]))
            for label, value in values.items()
        }
