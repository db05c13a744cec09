"""A hazard's columns at any time, where some change at visits or are functions of time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jmreport.data.formulas.breaks import find_breaks
from jmreport.data.formulas.design import Change, DesignMatrix
from jmreport.model.arrays import Floats, Ints
from jmreport.model.design import HazardColumns, SteadyDesign


@dataclass(frozen=True, eq=False)
class FormulaHazard:
    covariates: DesignMatrix
    offsets: DesignMatrix
    modifiers: DesignMatrix
    first_moment: float
    """Stands in for time 0, at which log(time) has no value."""

    @property
    def matrices(self) -> tuple[DesignMatrix, DesignMatrix, DesignMatrix]:
        return self.covariates, self.offsets, self.modifiers

    @property
    def simplest(self) -> FormulaHazard | SteadyDesign:
        if any(matrix.changing for matrix in self.matrices):
            return self
        covariates, offsets, modifiers = (matrix.steady for matrix in self.matrices)
        return SteadyDesign(HazardColumns(covariates, offsets.sum(axis=1), modifiers))

    @cached_property
    def breaks(self) -> Floats:
        n = len(self.covariates.steady)
        blocks = [block for matrix in self.matrices for block, _ in matrix.changing]
        knots = np.concatenate([np.empty(0), *(block.knots for block in blocks)])
        return find_breaks((block.value for block in blocks), n, in_hazard=True, shared=knots)

    def at(self, subjects: Ints, times: Floats) -> HazardColumns:
        each = np.repeat(subjects, times.shape[1])
        moments = np.where(times > 0, times, self.first_moment).ravel()
        covariates, offsets, modifiers = (
            matrix.at(each, moments).reshape(*times.shape, len(matrix.names))
            if matrix.changing
            else matrix.steady[subjects, None]
            for matrix in self.matrices
        )
        return HazardColumns(covariates, offsets.sum(axis=2), modifiers)

    def held_after(self, time: float) -> FormulaHazard:
        return self.with_steps(lambda steps: steps.held_after(time))

    def with_steps(self, change: Change) -> FormulaHazard:
        covariates, offsets, modifiers = (matrix.with_steps(change) for matrix in self.matrices)
        return replace(self, covariates=covariates, offsets=offsets, modifiers=modifiers)
