"""Every member of every risk set once, where terms vary in time: in stretches, or else listed.

The sets are halved again and again. A subject joins the longest runs that it survives whole and in
which it is smooth, and is listed in the few sets that are left, which include that of its event.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.inference.cox.data import CoxData
from jmreport.inference.cox.risk_sets import RiskSets, blocks
from jmreport.inference.cox.rows import CoxRows, Members
from jmreport.inference.cox.stretches import POINTS, Stretch
from jmreport.model.arrays import Bools, Floats, Ints, ranges

# Numbers that are kept from pass to pass.
KEPT_VALUES = 2**25
# So few sets, or pairs of a subject and a set, are quicker to list.
FEW_SETS, FEW_PAIRS = 2 * POINTS, 2**13

Piece = Stretch | Members
Accepts = Callable[[Stretch], Bools]
"""Says which of a stretch's subjects may stay in it."""


@dataclass(frozen=True)
class Cover:
    data: CoxData
    risk_sets: RiskSets
    width: int
    block_members: int

    def smooth_at(self, coefficients: Floats) -> Iterator[Piece]:
        return self.pieces(_smooth_at(coefficients))

    def pieces(self, accepts: Accepts, chosen: Bools | None = None) -> Iterator[Piece]:
        """Of all subjects, or of the chosen ones."""
        for whole in self._kept or self._afresh():
            piece = whole if chosen is None else whole.take(chosen[whole.subject])
            if not len(piece.subject):
                continue
            if isinstance(piece, Members):
                yield piece
                continue
            if (stays := accepts(piece)).any():
                yield piece.take(stays)
            yield from self._halves(piece.subject[~stays], piece.sets, accepts)

    def listed(self, subjects: Ints, sets: slice) -> Iterator[Members]:
        """These subjects in these sets, in blocks that split no set."""
        first, stop = self.risk_sets.first[subjects], self.risk_sets.stop[subjects]
        sizes = np.full(sets.stop - sets.start, len(subjects) + self.width)
        for block in blocks(sizes, self.block_members):
            own = np.arange(sets.start + block.start, sets.start + block.stop)
            begins, ends = np.searchsorted(own, [first, stop])
            row, position = ranges(begins, ends - begins)
            if len(row):
                yield self._members(own, subjects[row], position, self._centres.rows(own))

    def alone(self, sets: Ints, subject: Ints, position: Ints) -> Members:
        """These members as whole sets, each centred on an event that it still has."""
        failing = np.flatnonzero(sets[position] == self.risk_sets.survived[subject])
        first = failing[np.unique(position[failing], return_index=True)[1]]
        centres = CoxRows.at(self.data, subject[first], self.risk_sets.times[sets])
        return self._members(sets, subject, position, centres)

    def _members(self, sets: Ints, subject: Ints, position: Ints, centres: CoxRows) -> Members:
        rows = CoxRows.at(self.data, subject, self.risk_sets.times[sets[position]])
        rows = rows.less(centres.rows(position))
        fails = sets[position] == self.risk_sets.survived[subject]
        return Members(rows.terms, rows.offset, sets, position, subject, fails)

    @cached_property
    def _centres(self) -> CoxRows:
        """Each set is centred on one of its events, so a trend that all share drops out."""
        failing = np.flatnonzero(self.data.event)
        first = np.unique(self.risk_sets.survived[failing], return_index=True)[1]
        return CoxRows.at(self.data, failing[first], self.risk_sets.times)

    @cached_property
    def _kept(self) -> list[Piece]:
        kept, values = [], 0
        for piece in self._afresh():
            kept.append(piece)
            if (values := values + piece.offset.size * (self.width + 4)) > KEPT_VALUES:
                return []
        return kept

    def _afresh(self) -> Iterator[Piece]:
        subjects, sets = np.arange(len(self.data)), slice(0, len(self.risk_sets))
        return self._split(subjects, sets, _smooth_at(np.zeros(self.width)))

    def _halves(self, subjects: Ints, sets: slice, accepts: Accepts) -> Iterator[Piece]:
        middle = (sets.start + sets.stop) // 2
        for half in (slice(sets.start, middle), slice(middle, sets.stop)) if len(subjects) else ():
            yield from self._split(subjects, half, accepts)

    def _split(self, subjects: Ints, sets: slice, accepts: Accepts) -> Iterator[Piece]:
        at_risk, count = self.risk_sets, sets.stop - sets.start
        present = (at_risk.first[subjects] < sets.stop) & (at_risk.stop[subjects] > sets.start)
        subjects, times = subjects[present], at_risk.times[sets]
        if count <= FEW_SETS or count * len(subjects) <= FEW_PAIRS:
            yield from self.listed(subjects, sets)
            return
        taken = (at_risk.first[subjects] <= sets.start) & (at_risk.survived[subjects] >= sets.stop)
        if self.data.breaks is not None:
            # A short-lived change could pass unseen between two points.
            breaks = self.data.breaks[subjects[taken]]
            taken[taken] = ~((breaks >= times[0]) & (breaks < times[-1])).any(axis=1)
        places = np.flatnonzero(taken)
        for block in blocks(np.full(len(places), POINTS), self.block_members):
            some = places[block]
            stretch = Stretch.of(self.data, subjects[some], sets, times, self._centres.rows(sets))
            taken[some] = accepts(stretch)
            if taken[some].any():
                yield stretch.take(taken[some])
        yield from self._halves(subjects[~taken], sets, accepts)


def _smooth_at(coefficients: Floats) -> Accepts:
    @np.errstate(over="ignore")
    def accepts(stretch: Stretch) -> Bools:
        return stretch.smooth(stretch.weights(coefficients))

    return accepts
