"""The partial likelihood: from the subjects to the sums of each risk set.

Terms are centred within a stratum or a risk set, which changes no value of the likelihood.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from jmreport.inference.cox.cover import Cover
from jmreport.inference.cox.data import CoxData, Ties
from jmreport.inference.cox.risk_sets import RiskSets
from jmreport.inference.cox.rows import CoxRows, Members, deviations
from jmreport.inference.cox.sums import RiskSetSums, moments
from jmreport.inference.cox.ties import derivatives, log_likelihood
from jmreport.inference.cox.tree import Spans
from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.evaluation import Evaluation

# Numbers in the largest array of one block.
BLOCK_VALUES = 2**20


class PartialLikelihood:
    """ℓ(β) = Σ over events of [xᵢ′β − log Σ over the risk set of exp(xⱼ′β)], with offsets, and
    with ties as in ties.py. It is no sum over subjects, so the optimizer sees a single term."""

    def __init__(self, data: CoxData, ties: Ties, width: int) -> None:
        self.data, self.ties, self.width = data, ties, width
        self.risk_sets = RiskSets.of(data)
        # For rows of moments, and for rows of terms.
        self.block_rows = max(1, BLOCK_VALUES // (width + 1) ** 2)
        self.block_members = max(self.block_rows, BLOCK_VALUES // (width + 16))
        self.cover = Cover(data, self.risk_sets, width, self.block_members)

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
            return self._varying_sums(coefficients)
        return self.fixed_sums(self.survived_sets, self.risk_sets.survived, coefficients)

    def _varying_sums(self, coefficients: Floats) -> RiskSetSums:
        survivors, failing = np.zeros((2, len(self.risk_sets), self.width + 1, self.width + 1))
        events = np.zeros((len(self.risk_sets), self.width + 2))
        for piece in self.cover.smooth_at(coefficients):
            if isinstance(piece, Members):
                own = piece.sums(coefficients)
                survivors[piece.sets] += own.survivors
                failing[piece.sets] += own.failing
                events[piece.sets] += own.events
            else:
                survivors[piece.sets] += piece.moments(coefficients)
        return RiskSetSums(survivors, failing, events)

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
        centred = deviations(values, medians[stratum])
        return CoxRows(centred[:, :-1], centred[:, -1])

    def scales(self) -> Floats:
        """A typical difference between subjects in each term: 1 for an indicator, however rare."""
        parts: Iterable[CoxRows] = [self.fixed]
        if self.data.varying is not None:
            parts = self.cover.smooth_at(np.zeros(self.width))
        sizes = (np.abs(rows.terms).reshape(-1, self.width) for rows in parts)
        typical = np.array([_nonzero_medians(each) for each in sizes])
        scales = _nonzero_medians(typical)
        return np.where(scales > 0, scales, 1.0)


def _nonzero_medians(sizes: Floats) -> Floats:
    return np.array([np.median(each[each > 0]) if each.any() else 0.0 for each in sizes.T])
