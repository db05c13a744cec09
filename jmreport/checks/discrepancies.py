"""A statistic that the user wrote, overall or by subgroup."""

from dataclasses import dataclass

import numpy as np

from jmreport.checks.base import Values
from jmreport.checks.centring import RawCheck
from jmreport.checks.sample import Sample
from jmreport.data import Discrepancy
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.results.checks import Label


@dataclass(frozen=True)
class DiscrepancyCheck(RawCheck):
    statistic: Discrepancy

    @property
    def involves_events(self) -> bool:
        return self.statistic.involves_events

    def statistics(self, sample: Sample, stacked: Dataset, copies: int) -> Floats:
        values = self.statistic(stacked, copies)
        return np.where(np.isfinite(values), values, np.nan)[:, :, None]

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        pairs = zip(self.statistic.groups, self.values(sample), strict=True)
        return {Label(kind="discrepancy", group=group): value for group, value in pairs}
