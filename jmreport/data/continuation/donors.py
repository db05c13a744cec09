"""Who stands in for each subject once its follow-up has ended."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.data.continuation.spells import NONE, choose_spells
from jmreport.data.formulas.covariates import Steps
from jmreport.data.formulas.subject_times import distinct_moments
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp, Measurements

FEW_VALUES = 10
_BINS = (None, 16, 4)
"""A changing number is matched exactly, and then within ever wider quantile bins."""


@dataclass(frozen=True, eq=False)
class Donors:
    donor: Ints
    """Someone followed for longer, or NONE for those with the longest follow-up."""
    end: Floats

    def lent(self, rows: Measurements) -> Measurements:
        """Each subject's donor's later rows, then that donor's donor's, and so on."""
        borrowers = lenders = np.arange(len(self.donor))
        units, taken = [borrowers[:0]], [borrowers[:0]]
        while (going_on := self.donor[lenders] != NONE).any():
            borrowers, since = borrowers[going_on], self.end[lenders[going_on]]
            lenders = self.donor[lenders[going_on]]
            position, index = rows.rows_of(lenders)
            later = rows.time[index] > since[position]
            units.append(borrowers[position[later]])
            taken.append(index[later])
        index = np.concatenate(taken)
        lent = Measurements(np.concatenate(units), rows.time[index], rows.y[index])
        return Measurements.none().then(lent)


def match_donors(follow_up: FollowUp, changing: Sequence[Steps], steady: Sequence[Steps]) -> Donors:
    """Matched on `changing` at the end of follow-up, and on the few-valued among `steady`."""
    end, n = follow_up.time, len(follow_up.time)
    subjects, starts, stops = _spells(changing, end)
    # A subject's last spell holds its values at the end of its follow-up.
    last = np.searchsorted(subjects, np.arange(n), side="right") - 1
    coded = [(_codes(steps.at(subjects, starts)), bool(steps.kind.labels)) for steps in changing]
    states = [_joint([_binned(*each, bins) for each in coded]) for bins in _BINS]
    factors = _factors(steady, subjects, states[-1])
    donor, waiting = np.full(n, NONE), np.flatnonzero(end < end.max())
    for opens in (np.maximum(starts, follow_up.entry[subjects]), starts):
        for keys in _ever_looser_keys(states, factors):
            if not len(waiting):
                return Donors(donor, end)
            wanted = keys[last[waiting]]
            pool = np.flatnonzero((opens < stops) & np.isin(keys, wanted))
            spell = choose_spells(keys[pool], opens[pool], stops[pool], wanted, end[waiting])
            donor[waiting[spell != NONE]] = subjects[pool[spell[spell != NONE]]]
            waiting = waiting[spell == NONE]
    return Donors(donor, end)


def _spells(changing: Sequence[Steps], end: Floats) -> tuple[Ints, Floats, Floats]:
    """The stretches of follow-up in which none of a subject's values changes."""
    subjects, starts = distinct_moments((c.subjects, c.starts.clip(0)) for c in changing)
    is_last = np.diff(subjects, append=len(end)) > 0
    return subjects, starts, np.where(is_last, end[subjects], np.roll(starts, -1))


def _binned(codes: Ints, is_factor: bool, bins: int | None) -> Ints:
    if bins is None or is_factor or codes.max() < max(bins, FEW_VALUES):
        return codes
    counts = np.bincount(codes)
    return np.asarray((np.cumsum(counts) - counts)[codes] * bins // len(codes))


def _factors(steady: Sequence[Steps], subjects: Ints, state: Ints) -> list[Ints]:
    """Each spell's codes, with the factor that says most about the changing values first."""
    distinct = {}
    for steps in steady:
        codes = _codes(steps.values)
        if codes.any() and (steps.kind.labels or codes.max() < FEW_VALUES):
            distinct[codes.tobytes()] = codes[subjects]

    def chi_square_a_level(factor: Ints) -> float:
        both, first, second = (np.bincount(c)[c] for c in (_joint([factor, state]), factor, state))
        return float((np.sum(both / first / second) - 1) / factor.max())

    return sorted(distinct.values(), key=chi_square_a_level, reverse=True)


def _ever_looser_keys(states: list[Ints], factors: list[Ints]) -> Iterator[Ints]:
    for kept in reversed(range(len(factors) + 1)):
        for state in states:
            yield _joint([state, *factors[:kept]])
    for kept in reversed(range(1, len(factors) + 1)):
        yield _joint(factors[:kept])
    yield np.zeros_like(states[0])


def _codes(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _joint(columns: Sequence[Ints]) -> Ints:
    """One code for each combination that occurs."""
    codes = columns[0]
    for column in columns[1:]:
        codes = _codes(codes * (column.max() + 1) + column)
    return codes
