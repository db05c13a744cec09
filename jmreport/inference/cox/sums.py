"""All that the partial likelihood needs to know of a risk set, or of a part of one."""

from dataclasses import dataclass

import numpy as np

from jmreport.inference.cox.tree import sum_by
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.by_unit import ByUnit
from jmreport.model.stacks import outer


def with_ones(terms: Floats) -> Floats:
    return np.concatenate([np.ones((*terms.shape[:-1], 1)), terms], axis=-1)


def moments(terms: Floats, weights: Floats) -> Floats:
    """w (1, x)(1, x)ᵀ for each row: w at [0, 0], w x at [0, 1:] and w x xᵀ at [1:, 1:]."""
    extended = with_ones(terms)
    return outer(weights[:, None] * extended, extended)


def shifted(summed: Floats, by: Floats) -> Floats:
    """Summed moments of x + `by`, from those of x."""
    move = np.pad(by, ((0, 0), (1, 0)))
    crossed = outer(move, summed[:, 0] + summed[:, 0, :1] * move / 2)
    return np.asarray(summed + crossed + crossed.swapaxes(1, 2))


def normalized(summed: Floats) -> Floats:
    """Summed moments over their weight, and zero where there is none."""
    weight = summed[:, :1, :1]
    return summed / np.where(weight > 0, weight, np.inf)


@dataclass(frozen=True)
class RiskSetSums:
    """One row for each set. A subject's weight w is its relative hazard."""

    survivors: Floats
    """The moments of those who are at risk and have no event at this time."""
    failing: Floats
    """The moments of those who have their event at this time."""
    events: Floats
    """Over the latter, the unweighted sums of 1, of x and of log w, side by side."""

    @staticmethod
    def of(index: Ints, fails: Bools, terms: Floats, predictor: Floats, size: int) -> RiskSetSums:
        """From one row for each member, whose set is given by `index`."""
        extended = with_ones(terms)
        weighted = ByUnit(np.exp(predictor)[:, None] * extended, index + size * fails, 2 * size)
        both = weighted.sums(extended).swapaxes(0, 1)
        events = np.column_stack([extended[fails], predictor[fails]])
        return RiskSetSums(both[:size], both[size:], sum_by(index[fails], events, size))

    def __getitem__(self, rows: Ints | Bools | slice) -> RiskSetSums:
        return RiskSetSums(self.survivors[rows], self.failing[rows], self.events[rows])

    def __sub__(self, part: RiskSetSums) -> RiskSetSums:
        return RiskSetSums(
            self.survivors - part.survivors, self.failing - part.failing, self.events - part.events
        )

    @property
    def weight(self) -> Floats:
        return self.survivors[:, 0, 0] + self.failing[:, 0, 0]

    @property
    def event_counts(self) -> Ints:
        return self.events[:, 0].astype(np.intp)

    @property
    def event_terms(self) -> Floats:
        return self.events[:, 1:-1]

    @property
    def event_predictors(self) -> Floats:
        return self.events[:, -1]
