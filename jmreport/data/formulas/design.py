"""Design matrices at any subject and time. This is in the likelihood's inner loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from jmreport.data.formulas.breaks import find_breaks
from jmreport.data.formulas.covariates import Steps, Time
from jmreport.data.formulas.derivatives import time_derivative
from jmreport.data.formulas.interpreter import Expression
from jmreport.data.formulas.polynomials import Polynomials
from jmreport.data.formulas.splines import Spline
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.design import Rows

Change = Callable[[Steps], Steps]


@dataclass(frozen=True, eq=False)
class Indicators:
    levels: Floats

    def __call__(self, values: Floats) -> Floats:
        return cast(Floats, np.equal.outer(values, self.levels).astype(float))

    def derivative(self, values: Floats) -> Floats:
        return np.zeros((len(values), len(self.levels)))


@dataclass(frozen=True, eq=False)
class TermColumns:
    """One variable of a formula as columns: itself, a factor's indicators or a smooth basis."""

    value: Expression
    basis: Indicators | Spline | Polynomials | None
    names: tuple[str, ...]
    words: tuple[str, ...] = ()
    """Of a yes/no column. Its one column is the contrast of a factor with these two levels."""

    @cached_property
    def with_all_levels(self) -> TermColumns:
        if not self.words:
            return self
        names = tuple(f"{self.names[0]}[{word}]" for word in self.words)
        return TermColumns(self.value, Indicators(np.arange(2.0)), names)

    @property
    def varies(self) -> bool:
        return any(covariate.varies for covariate in self.value.inputs())

    @property
    def is_time_alone(self) -> bool:
        return self.value.uses_time and not self.columns

    def is_steep_at_zero(self, subjects: Ints) -> bool:
        slopes = time_derivative(self.value, subjects, np.zeros(len(subjects)))
        return not np.isfinite(slopes).all()

    @property
    def is_factor_of_time(self) -> bool:
        return self.value.uses_time and isinstance(self.basis, Indicators)

    @property
    def columns(self) -> list[tuple[str, Steps]]:
        return [(p.label, p.payload) for p in self.value.parts() if isinstance(p.payload, Steps)]

    @property
    def carried_forward(self) -> list[str]:
        return [name for name, steps in self.columns if steps.varies]

    def at(self, subjects: Ints, times: Floats) -> Floats:
        values = self.value.at(subjects, times)
        return values[:, None] if self.basis is None else self.basis(values)

    def has_value(self, subjects: Ints, times: Floats) -> Bools:
        """A level that a factor lacks has no indicator, and so would pass for the reference."""
        values = self.value.at(subjects, times)
        if isinstance(self.basis, Indicators):
            return np.isin(values, self.basis.levels)
        return cast(Bools, np.isfinite(values))

    def slope(self, subjects: Ints, times: Floats) -> Floats:
        inner = np.broadcast_to(time_derivative(self.value, subjects, times), len(times))[:, None]
        if self.basis is None:
            return inner
        values = self.value.at(subjects, times)
        return np.asarray(inner * self.basis.derivative(values))

    @property
    def knots(self) -> Floats:
        if isinstance(self.basis, Spline) and isinstance(self.value.payload, Time):
            return np.asarray(self.basis.curve.t, float)
        return np.empty(0)

    def with_steps(self, change: Change) -> TermColumns:
        def changed(part: Expression) -> Expression:
            is_steps = isinstance(part.payload, Steps)
            return replace(part, payload=change(part.payload)) if is_steps else part

        return replace(self, value=self.value.with_inputs(changed))


Splines = dict[tuple[tuple[str, ...], bytes], Floats]
"""By their columns' names and their knots. Fixed and random effects often have the same."""


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """Each column is a number for the subject, times the factors that change with time."""

    names: tuple[str, ...]
    steady: Floats
    """(subjects, columns): the product of each column's factors that do not change."""
    changing: tuple[tuple[TermColumns, tuple[tuple[int, int], ...]], ...]
    """Each block, with pairs of a column of the matrix and the block's column that scales it."""

    def at(self, subjects: Ints, times: Floats, splines: Splines | None = None) -> Floats:
        """`splines` holds those of time that are known at these times, and gains the others."""
        matrix, splines = self.steady.take(subjects, axis=0), {} if splines is None else splines
        for block, uses in self.changing:
            key = block.names, block.knots.tobytes()
            values = splines[key] if key in splines else block.at(subjects, times)
            if block.knots.size:
                splines[key] = values
            for column, own in uses:
                matrix[:, column] *= values[:, own]
        return matrix

    def slope(self, subjects: Ints, times: Floats) -> Floats:
        matrix = self.steady.take(subjects, axis=0)
        slopes = np.zeros_like(matrix)
        for block, uses in self.changing:
            values, rises = block.at(subjects, times), block.slope(subjects, times)
            for column, own in uses:
                slopes[:, column] *= values[:, own]
                slopes[:, column] += matrix[:, column] * rises[:, own]
                matrix[:, column] *= values[:, own]
        return slopes

    def names_using(self, chosen: Callable[[TermColumns], bool]) -> list[str]:
        """The columns that have such a block among their changing factors."""
        places = {column for block, uses in self.changing if chosen(block) for column, _ in uses}
        return [self.names[column] for column in sorted(places)]

    def with_steps(self, change: Change) -> DesignMatrix:
        changing = tuple((block.with_steps(change), uses) for block, uses in self.changing)
        return replace(self, changing=changing)


@dataclass(frozen=True, eq=False)
class FormulaTrajectory:
    fixed: DesignMatrix
    random: DesignMatrix
    offsets: DesignMatrix
    breaks: Floats

    @property
    def fixed_names(self) -> tuple[str, ...]:
        return self.fixed.names

    @property
    def random_names(self) -> tuple[str, ...]:
        return self.random.names

    @property
    def matrices(self) -> tuple[DesignMatrix, DesignMatrix, DesignMatrix]:
        return self.fixed, self.random, self.offsets

    def design(self, subjects: Ints, times: Floats) -> Rows:
        offset = np.zeros(len(subjects))
        if self.offsets.names:
            offset = self.offsets.at(subjects, times).sum(axis=1)
        at = subjects, times, Splines()
        return Rows(self.fixed.at(*at), self.random.at(*at), offset)

    def slope(self, subjects: Ints, times: Floats) -> Rows:
        fixed, random, offsets = (m.slope(subjects, times) for m in self.matrices)
        return Rows(fixed, random, offsets.sum(axis=1))

    @property
    def knots(self) -> Floats:
        parts = (b.knots for m in self.matrices for b, _ in m.changing)
        return np.unique(np.concatenate([np.empty(0), *parts]))

    def held_after(self, time: float) -> FormulaTrajectory:
        return self.with_steps(lambda steps: steps.held_after(time))

    def with_steps(self, change: Change) -> FormulaTrajectory:
        fixed, random, offsets = (m.with_steps(change) for m in self.matrices)
        values = [block.value for m in (fixed, random, offsets) for block, _ in m.changing]
        breaks = find_breaks(values, len(self.breaks), in_hazard=False)
        return FormulaTrajectory(fixed, random, offsets, breaks)
