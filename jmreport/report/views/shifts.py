"""Lines up a deletion's stored shifts for display, and keeps track of which ones are exact."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import cast

import numpy as np
from numpy.typing import NDArray

from jmreport.results.answer.estimands import EstimandResult
from jmreport.results.influence import Crossing, DeletionResult, FollowUpRecords, Shifts

ASSOCIATION = re.compile(r"[^.]+\.(value|slope|area|random_effects|frailty)\(")


@dataclass(frozen=True)
class Column:
    """One parameter's shifts by unit. NaN stands for no value."""

    stored: Shifts
    units: tuple[str, ...]
    failed: NDArray[np.bool_]

    @cached_property
    def exact(self) -> NDArray[np.float64]:
        return np.array(self.stored.exact, float)

    @cached_property
    def one_step(self) -> NDArray[np.float64]:
        return np.array(self.stored.one_step, float)

    @cached_property
    def is_exact(self) -> NDArray[np.bool_]:
        return cast(NDArray[np.bool_], np.isfinite(self.exact))

    @cached_property
    def shown(self) -> NDArray[np.float64]:
        """A failed refit has no value: its one-step value must not stand in for it."""
        return np.where(self.is_exact | self.failed, self.exact, self.one_step)

    @property
    def owner(self) -> str:
        """The event or endpoint."""
        return self.stored.parameter.partition(".")[0]

    @property
    def size(self) -> float:
        return _size(self.stored)


@dataclass(frozen=True)
class UnitShift:
    column: Column
    index: int

    @property
    def value(self) -> float:
        return float(self.column.shown[self.index])

    @property
    def is_exact(self) -> bool:
        return bool(self.column.is_exact[self.index])


@dataclass(frozen=True)
class DeletionView:
    stored: DeletionResult
    columns: list[Column]
    """The coefficients that have shifts by unit, and the parameter with the largest shift;
    without any such coefficient, all parameters that have them."""

    @property
    def leading(self) -> Column | None:
        return max(self.columns, key=lambda column: column.size, default=None)

    def largest(self, most: int) -> list[Column]:
        """If there are too many, those with the largest shifts, after the first estimand."""
        if len(self.columns) <= most:
            return self.columns
        first = self.columns[0] if self.columns[0].stored.estimand else None
        return sorted(self.columns, key=lambda c: (c is not first, -c.size))[:most]

    def reach(self, column: Column) -> float:
        """The scale of its panel: the coefficients share one, which only a larger shift widens."""
        return max(c.size for c in self.columns if c.stored.is_coefficient or c is column)

    def featured(self, events: Container[str]) -> list[Column]:
        """Of the survival columns: that with the largest shift, and likewise of associations."""
        ranked = sorted((c for c in self.columns if c.owner in events), key=lambda c: -c.size)
        links = [column for column in ranked if ASSOCIATION.match(column.stored.parameter)]
        return ranked[:1] + [column for column in links[:1] if column is not ranked[0]]

    @property
    def without_value(self) -> int:
        """Units that were not refitted and have no one-step value either."""
        if not self.columns:
            return 0
        blank = np.all([np.isnan(column.shown) for column in self.columns], axis=0)
        return int(np.sum(blank & ~self.columns[0].failed))

    def largest_of(self, unit: str) -> UnitShift | None:
        index = self.stored.units.index(unit)
        found = [UnitShift(c, index) for c in self.columns if np.isfinite(c.shown[index])]
        return max(found, key=lambda shift: abs(shift.value), default=None)

    def beyond_columns(self, unit: str) -> Shifts | None:
        """A shift of this unit, larger than any in the columns, in a parameter that it leads."""
        drawn = self.largest_of(unit)
        least = abs(drawn.value) if drawn else 0.0
        led = [s for s in self.stored.shifts if s.largest_unit == unit and _size(s) > least]
        return max(led, key=_size, default=None)

    def shared_with(self, other: DeletionView) -> list[tuple[Column, Column]]:
        theirs = {column.stored.parameter: column for column in other.columns}
        return [
            (c, theirs[c.stored.parameter]) for c in self.columns if c.stored.parameter in theirs
        ]


def view(deletion: DeletionResult) -> DeletionView:
    lost = {refit.unit for refit in deletion.failed_refits}
    failed = np.array([unit in lost for unit in deletion.units], bool)
    kept = [s for s in deletion.shifts if s.one_step and s.largest_shift is not None]
    chosen = kept
    if any(shifts.is_coefficient for shifts in kept):
        top = max(kept, key=_size)
        chosen = [shifts for shifts in kept if shifts.is_coefficient or shifts is top]
    return DeletionView(deletion, [Column(shifts, deletion.units, failed) for shifts in chosen])


def largest_among(
    deletions: Iterable[DeletionResult], coefficients_only: bool = False
) -> tuple[DeletionResult, Shifts] | None:
    found = [
        (deletion, shifts)
        for deletion in deletions
        for shifts in deletion.shifts
        if shifts.largest_shift is not None and (shifts.is_coefficient or not coefficients_only)
        if not shifts.estimand
    ]
    return max(found, key=lambda pair: _size(pair[1]), default=None)


def largest_in_estimand(
    deletions: Iterable[DeletionResult], estimands: Sequence[EstimandResult]
) -> tuple[DeletionResult, Shifts] | None:
    """In the leading row of the first estimand that any of these deletions follows."""
    names = [estimand.name for estimand in estimands]
    leading = [(d, s) for d in deletions for s in d.shifts[:1] if s.estimand in names and _size(s)]
    return min(leading, key=lambda p: (names.index(p[1].estimand), -_size(p[1])), default=None)


def most_shifted(deletion: DeletionResult, most: int) -> list[Shifts]:
    """In the model's order."""
    kept = {shifts.parameter for shifts in sorted(deletion.shifts, key=_size, reverse=True)[:most]}
    kept |= {shifts.parameter for shifts in deletion.shifts[:1] if shifts.estimand}
    return [shifts for shifts in deletion.shifts if shifts.parameter in kept]


def leading_crossings(deletion: DeletionResult) -> list[Crossing]:
    """Each parameter's foremost, then each one's next, so that a short list misses no parameter.

    Exact ones lead, and then those that move the estimate farthest.
    """
    estimates = {shifts.parameter: shifts.estimate or 0.0 for shifts in deletion.shifts}

    def weight(crossing: Crossing) -> tuple[bool, float]:
        return crossing.exact, abs((crossing.estimate or 0.0) - estimates[crossing.parameter])

    groups: dict[str, list[Crossing]] = {}
    for crossing in deletion.crossings:
        groups.setdefault(crossing.parameter, []).append(crossing)
    ranked = (sorted(group, key=weight, reverse=True) for group in groups.values())
    return [crossing for place in zip_longest(*ranked) for crossing in place if crossing]


def _size(shifts: Shifts) -> float:
    return abs(shifts.largest_shift or 0.0)


def largest_residual(follow_up: FollowUpRecords, event: str) -> int | None:
    """The index of the subject whose martingale residual is farthest from zero."""
    sizes = np.abs(np.array(follow_up.martingale[event], float))
    return int(np.nanargmax(sizes)) if np.isfinite(sizes).any() else None
