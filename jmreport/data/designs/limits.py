"""An endpoint's limits, at its own rows and at any that are simulated."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from jmreport.data.designs.censoring import Censoring
from jmreport.data.formulas.covariates import Steps
from jmreport.data.readers.values import NUMBER
from jmreport.data.sources.selection import Selection
from jmreport.model.arrays import Floats, Ints


@dataclass(frozen=True)
class CarriedLimits:
    """The response's lower and upper limit, each carried forward from a subject's measurements."""

    sides: tuple[Steps, ...]

    @staticmethod
    def of(censoring: Censoring, rows: Selection) -> CarriedLimits:
        sides = []
        for at_rows, own in zip(censoring.limits, censoring.by_subject, strict=True):
            steps = Steps.of(NUMBER, rows.subjects, rows.times, at_rows, len(own))
            # Simulated follow-up can give a visit to a subject who has no measurement.
            typical = np.sort(at_rows)[len(rows) // 2]
            otherwise = np.where(np.isnan(own), typical, own)[steps.subjects]
            values = np.where(np.isnan(steps.values), otherwise, steps.values)
            sides.append(replace(steps, values=values))
        return CarriedLimits(tuple(sides))

    def with_steps(self, change: Callable[[Steps], Steps]) -> CarriedLimits:
        return CarriedLimits(tuple(map(change, self.sides)))

    def at(self, subjects: Ints, times: Floats) -> Floats:
        """(2, rows)"""
        return np.array([steps.at(subjects, times) for steps in self.sides])
