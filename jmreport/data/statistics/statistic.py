"""A discrepancy's statistic, computed for many stacked data sets at once."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol

import numpy as np

from jmreport.data.formulas.covariates import Covariate, Grouping
from jmreport.data.formulas.interpreter import Expression, evaluate
from jmreport.data.formulas.subject_times import distinct_moments
from jmreport.data.statistics.reductions import DEFINED_WITHOUT_VISITS, REDUCTIONS
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Dataset, Measurements


class Level(IntEnum):
    """What a value belongs to. A coarser value is repeated to meet a finer one."""

    STUDY = 0
    SUBJECT = 1
    VISIT = 2


@dataclass(frozen=True, eq=False)
class Groups:
    labels: tuple[str, ...]
    by: tuple[Grouping, ...]
    combinations: Ints
    """The sorted flat codes of the combinations that the observed data hold."""

    def at(self, subjects: Ints, times: Floats) -> Ints:
        """-1 for a combination that only a simulation has."""
        codes = flat_codes(self.by, subjects, times)
        found = np.searchsorted(self.combinations, codes, side="right") - 1
        return np.where(self.combinations[found] == codes, found, -1)


def flat_codes(by: tuple[Grouping, ...], subjects: Ints, times: Floats) -> Ints:
    codes = np.zeros(len(subjects), np.intp)
    for grouping in by:
        codes = codes * len(grouping.values) + grouping.at(subjects, times)
    return codes


@dataclass(frozen=True)
class StackedData:
    """Several data sets of the same subjects, one after another in one Dataset."""

    data: Dataset
    copies: int
    groups: Groups


@dataclass(frozen=True)
class Frame:
    """The visits, or the units, at which an expression is evaluated."""

    stack: StackedData
    unit: Ints
    time: Floats
    responses: dict[int, Floats] = field(default_factory=dict)

    def cells(self) -> Ints:
        """Each row's position in the flattened (copies, groups) result, or -1."""
        data, groups = self.stack.data, self.stack.groups
        copy = self.unit // (len(data) // self.stack.copies)
        if not groups.by:
            return copy
        group = groups.at(data.subjects[self.unit], self.time)
        return np.where(group < 0, -1, copy * len(groups.labels) + group)


Values = tuple[Floats, Bools | bool]
"""The values at a frame's rows, and which rows have one. A NaN that is had is undefined."""


class StatisticInput(Protocol):
    @property
    def level(self) -> Level: ...

    def at(self, frame: Frame) -> Values: ...


@dataclass(frozen=True)
class Response:
    endpoint: int
    level: Level

    def at(self, frame: Frame) -> Values:
        if self.level == Level.VISIT:
            return frame.responses[self.endpoint], True
        once = frame.stack.data.measurements[self.endpoint]
        values = np.full(len(frame.stack.data), np.nan)
        values[once.unit] = once.y
        return values[frame.unit], ~np.isnan(values[frame.unit])


@dataclass(frozen=True)
class EventInput:
    """How often a subject had this event or, with none, when follow-up ended. An event within an
    interval ends it at the time at which it was found."""

    cause: int | None
    level: Level = Level.SUBJECT

    def at(self, frame: Frame) -> Values:
        follow_up = frame.stack.data.follow_up
        assert follow_up is not None
        if self.cause is None:
            return follow_up.time[frame.unit], True
        return follow_up.counts(self.cause)[frame.unit].astype(float), True


@dataclass(frozen=True)
class CovariateInput:
    covariate: Covariate

    @property
    def level(self) -> Level:
        return Level.VISIT if self.covariate.varies else Level.SUBJECT

    def at(self, frame: Frame) -> Values:
        values = self.covariate.at(frame.stack.data.subjects[frame.unit], frame.time)
        return values, ~np.isnan(values)


@dataclass(frozen=True, eq=False)
class Reduction:
    function: str
    arguments: tuple[Expression, ...]
    level: Level
    matched: tuple[int, ...]
    """It runs over the visits that have all of these endpoints,"""
    pooled: tuple[int, ...]
    """or else over those that have any of these, or else over subjects."""

    def at(self, frame: Frame) -> Values:
        values, had = self.reduce(frame.stack)
        if self.level == Level.STUDY:
            cells = frame.cells()
            return values[cells], cells >= 0
        return values[frame.unit], self.function in DEFINED_WITHOUT_VISITS or had[frame.unit]

    def reduce(self, stack: StackedData) -> tuple[Floats, Bools]:
        frame = self._frame(stack)
        owner, n = frame.unit, len(stack.data)
        if self.level == Level.STUDY:
            owner, n = frame.cells(), stack.copies * len(stack.groups.labels)
        terms = {term: term.at(frame) for value in self.arguments for term in value.inputs()}
        keep = owner >= 0
        for term in {term for value in self.arguments for term in _needed(value)}:
            keep &= terms[term][1]
        values = (evaluate(value, lambda term: terms[term][0]) for value in self.arguments)
        kept = [np.broadcast_to(each, len(keep))[keep] for each in values]
        with np.errstate(all="ignore"):
            result = REDUCTIONS[self.function](owner[keep], n, *kept)
        return result, np.bincount(owner[keep], minlength=n) > 0

    def _frame(self, stack: StackedData) -> Frame:
        measurements = stack.data.measurements
        if self.matched:
            own = measurements[self.matched[0]]
            frame = Frame(stack, own.unit, own.time, {self.matched[0]: own.y})
            for endpoint in self.matched[1:]:
                frame = _match(frame, endpoint)
            return frame
        if self.pooled:
            pool = (measurements[j] for j in self.pooled)
            return Frame(stack, *distinct_moments((each.unit, each.time) for each in pool))
        return Frame(stack, np.arange(len(stack.data)), np.zeros(len(stack.data)))


def _needed(value: Expression) -> list[StatisticInput]:
    if value.operation == "input":
        return [value.payload]
    return [] if value.operation == "missing" else [t for a in value.arguments for t in _needed(a)]


def _match(frame: Frame, endpoint: int) -> Frame:
    other = frame.stack.data.measurements[endpoint]
    if np.array_equal(frame.unit, other.unit) and np.array_equal(frame.time, other.time):
        return Frame(frame.stack, frame.unit, frame.time, frame.responses | {endpoint: other.y})
    ours, theirs = Measurements(frame.unit, frame.time, frame.time).same_visits(other)
    responses = {j: y[ours] for j, y in frame.responses.items()} | {endpoint: other.y[theirs]}
    return Frame(frame.stack, frame.unit[ours], frame.time[ours], responses)


@dataclass(frozen=True, eq=False)
class Discrepancy:
    value: Expression
    grouping: Groups
    endpoints: tuple[int, ...]
    involves_events: bool

    @property
    def groups(self) -> tuple[str, ...]:
        return self.grouping.labels

    def __call__(self, dataset: Dataset, copies: int) -> Floats:
        """(copies, groups), NaN where undefined. Unit c * n + i is copy c of subject i."""
        stack = StackedData(dataset, copies, self.grouping)
        values = evaluate(self.value, lambda reduction: reduction.reduce(stack)[0])
        return np.where(np.isfinite(values), values, np.nan).reshape(copies, len(self.groups))
