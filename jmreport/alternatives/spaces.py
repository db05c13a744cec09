"""The sets of values that linear predictors can take, and whether one lies within another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats

# Relative. Rounding leaves about 1e-14, and a column that is merely close leaves far more.
EXACT = 1e-8


@dataclass(frozen=True)
class Predictors:
    """All of offset + columns @ β, at some points: (points,) and (points, free coefficients)."""

    offset: Floats
    columns: Floats

    @staticmethod
    def of(
        columns: Floats, names: Sequence[str], held: Mapping[str, float], offset: Floats | float = 0
    ) -> Predictors:
        """A column whose coefficient is held becomes a part of the offset."""
        values = np.array([held.get(name, 0.0) for name in names])
        free = np.array([name not in held for name in names], bool)
        return Predictors(offset + columns @ values, columns[:, free])

    def beside(self, columns: Floats) -> Predictors:
        return Predictors(self.offset, np.column_stack([self.columns, columns]))

    def within(self, other: Predictors) -> bool:
        gap = self.offset - other.offset
        if np.linalg.norm(gap) <= 1e-12 * np.linalg.norm(self.offset):
            gap = np.zeros(len(gap))
        return combination(other.columns, np.column_stack([self.columns, gap])) is not None


def combination(columns: Floats, targets: Floats) -> Floats | None:
    """M with columns @ M = targets, or None if there is none."""
    if not (np.isfinite(columns).all() and np.isfinite(targets).all()):
        return None
    lengths = _lengths(columns)
    found = np.linalg.lstsq(columns / lengths, targets, rcond=EXACT / 100)[0] / lengths[:, None]
    left = np.linalg.norm(targets - columns @ found, axis=0)
    return np.asarray(found, float) if (left <= EXACT * _lengths(targets)).all() else None


def are_independent(columns: Floats, lengths: Floats) -> bool:
    """`lengths` are those beside which a column counts as zero."""
    return bool(np.linalg.matrix_rank(columns / lengths, tol=EXACT) == columns.shape[1])


def _lengths(columns: Floats) -> Floats:
    lengths = np.linalg.norm(columns, axis=0)
    return np.where(lengths > 0, lengths, 1.0)
