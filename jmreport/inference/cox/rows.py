"""Subjects' terms at given times, and the members of risk sets one by one."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from jmreport.inference.cox.data import CoxData
from jmreport.inference.cox.sums import RiskSetSums
from jmreport.model.arrays import Bools, Floats, Ints

ROUNDING = 1e-13


@dataclass(frozen=True)
class CoxRows:
    """Terms and offsets, which are centred before any weight is taken."""

    terms: Floats
    offset: Floats

    @staticmethod
    def at(data: CoxData, subjects: Ints, times: Floats) -> CoxRows:
        return CoxRows(data.terms(subjects, times), data.offsets(subjects, times))

    def rows(self, index: Ints | slice) -> CoxRows:
        return CoxRows(self.terms[index], self.offset[index])

    def less(self, centres: CoxRows) -> CoxRows:
        return CoxRows(deviations(self.terms, centres.terms), self.offset - centres.offset)

    def predictor(self, coefficients: Floats) -> Floats:
        return cast(Floats, self.terms @ coefficients + self.offset)

    def weights(self, coefficients: Floats) -> Floats:
        return np.asarray(np.exp(self.predictor(coefficients)))


@dataclass(frozen=True)
class Members(CoxRows):
    """One row for each of some members of some risk sets; `position` indexes `sets`."""

    sets: Ints
    position: Ints
    subject: Ints
    fails: Bools

    def take(self, rows: Ints | Bools) -> Members:
        terms, offset, position = self.terms[rows], self.offset[rows], self.position[rows]
        return Members(terms, offset, self.sets, position, self.subject[rows], self.fails[rows])

    def sums_by(self, index: Ints, size: int, coefficients: Floats) -> RiskSetSums:
        return RiskSetSums.of(index, self.fails, self.terms, self.predictor(coefficients), size)

    def sums(self, coefficients: Floats) -> RiskSetSums:
        return self.sums_by(self.position, len(self.sets), coefficients)


def deviations(values: Floats, centre: Floats) -> Floats:
    """Rounding error in a constant term must not be scaled up into a covariate."""
    away = values - centre
    return np.where(np.abs(away) > ROUNDING * np.abs(centre), away, 0.0)
