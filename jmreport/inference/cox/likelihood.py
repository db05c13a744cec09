"""The partial likelihood: from the subjects to the sums of each risk set.

Terms are centred within a stratum or a risk set, which changes no value of the likelihood.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from jmreport.inference.cox.data import CoxData, Ties
from jmreport.inference.cox.risk_sets import RiskSets, blocks
from jmreport.inference.cox.sums import RiskSetSums, moments
from jmreport.inference.cox.ties import derivatives, log_likelihood
from jmreport.inference.cox.tree import Spans
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.likelihood.evaluation import Evaluation

# Numbers in the largest array of one block, and numbers that are kept from pass to pass.
BLOCK_VALUES = 2**20
KEPT_VALUES = 2**25
ROUNDING = 1e-13


@dataclass(frozen=True)
class CoxRows:
    """Centred terms and offsets."""

    terms: Floats
    offset: Floats

    def predictor(self, coefficients: Floats) -> Floats:
        return cast(Floats, self.terms @ coefficients + self.offset)


@dataclass(frozen=True)
class Members(CoxRows):
    """One row for each member of some risk sets; `position` indexes `sets`."""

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


class PartialLikelihood:
    """ℓ(β) = Σ over events of [xᵢ′β − log Σ over the risk set of exp(xⱼ′β)], with offsets, and
    with ties as in ties.py. It is no sum over subjects, so the optimizer sees a single term."""

    def __init__(self, data: CoxData, ties: Ties, width: int) -> None:
        self.data, self.ties, self.width = data, ties, width
        self.risk_sets = RiskSets.of(data)
        # For rows of moments, and for rows of terms.
        self.block_rows = max(1, BLOCK_VALUES // (width + 1) ** 2)
        self.block_members = max(self.block_rows, BLOCK_VALUES // (width + 16))

    def __len__(self) -> int:
        return 1

    def evaluate(
        self,
        theta: Floats,
        order: int = 2,
        weights: Floats | None = None,
        near: Evaluation | None = None,
    ) -> Evaluation:
        return self.total(self.sums(theta))

    def total(self, sums: RiskSetSums) -> Evaluation:
        scores, information = derivatives(sums, self.ties)
        value = np.array([log_likelihood(sums, self.ties)])
        return Evaluation(value, scores.sum(axis=0)[None], information.sum(axis=0), np.empty(0))

    def sums(self, coefficients: Floats) -> RiskSetSums:
        if self.data.varying is not None:
            return RiskSetSums.joined([each.sums(coefficients) for each in self.all_members()])
        return self.fixed_sums(self.survived_sets, self.risk_sets.survived, coefficients)

    def fixed_sums(self, survived: Spans, failed_at: Ints, coefficients: Floats) -> RiskSetSums:
        """Sums at each position, given those that a subject survives and where it fails."""
        terms, predictor = self.fixed.terms, self.fixed.predictor(coefficients)
        # Who is in no risk set must not be able to overflow.
        predictor = np.where(self.risk_sets.stop > self.risk_sets.first, predictor, 0.0)
        event = self.data.event
        events = RiskSetSums.of(
            failed_at[event], event[event], terms[event], predictor[event], survived.tree.positions
        )
        return replace(events, survivors=survived.sum_covering(moments(terms, np.exp(predictor))))

    @cached_property
    def survived_sets(self) -> Spans:
        return Spans.between(self.risk_sets.first, self.risk_sets.survived, len(self.risk_sets))

    @cached_property
    def fixed(self) -> CoxRows:
        """One row for each subject, centred on its stratum's median, which no outlier moves."""
        values = np.column_stack([self.data.covariates, self.data.offset]).astype(np.float64)
        _, stratum, counts = np.unique(self.data.strata, return_inverse=True, return_counts=True)
        middle = np.cumsum(counts) - 1 - counts // 2
        medians = np.column_stack([each[np.lexsort((each, stratum))[middle]] for each in values.T])
        centred = _deviations(values, medians[stratum])
        return CoxRows(centred[:, :-1], centred[:, -1])

    def all_members(self) -> Iterable[Members]:
        """Every risk set in turn, in blocks."""
        return self._kept_members or self._listed_members()

    def members(self, sets: Ints, subject: Ints, position: Ints) -> Members:
        """Each set is centred on one of its events, so a trend that all share drops out."""
        times = self.risk_sets.times[sets[position]]
        terms, offset = self.data.terms(subject, times), self.data.offsets(subject, times)
        fails = sets[position] == self.risk_sets.survived[subject]
        failing = np.flatnonzero(fails)
        centre = failing[np.unique(position[failing], return_index=True)[1]][position]
        centred = _deviations(terms, terms[centre])
        return Members(centred, offset - offset[centre], sets, position, subject, fails)

    def scales(self) -> Floats:
        """A typical difference between subjects in each term: 1 for an indicator, however rare."""
        parts: Iterable[CoxRows] = [self.fixed] if self.data.varying is None else self.all_members()
        typical = np.array([_nonzero_medians(np.abs(rows.terms)) for rows in parts])
        scales = _nonzero_medians(typical)
        return np.where(scales > 0, scales, 1.0)

    def _listed_members(self) -> Iterator[Members]:
        for block in blocks(self.risk_sets.sizes + self.width, self.block_members):
            sets = np.arange(block.start, block.stop)
            yield self.members(sets, *self.risk_sets.members(sets))

    @cached_property
    def _kept_members(self) -> list[Members]:
        fits = self.risk_sets.sizes.sum() * (self.width + 4) <= KEPT_VALUES
        return list(self._listed_members()) if fits else []


def _deviations(values: Floats, centre: Floats) -> Floats:
    """Rounding error in a constant term must not be scaled up into a covariate."""
    deviations = values - centre
    return np.where(np.abs(deviations) > ROUNDING * np.abs(centre), deviations, 0.0)


def _nonzero_medians(sizes: Floats) -> Floats:
    return np.array([np.median(each[each > 0]) if each.any() else 0.0 for each in sizes.T])
