"""Whether the data bear on each column of a design."""

from collections.abc import Iterator

import numpy as np

from jmreport.data.formulas.design import DesignMatrix
from jmreport.data.sources.selection import Selection
from jmreport.errors import RefusalError, listed
from jmreport.model.arrays import Bools, Floats
from jmreport.model.design import INTERCEPT

ROWS_AT_ONCE = 4096
_COLLINEAR = 1e-7
_ROUNDING = 1e-12


def require_full_rank(
    matrix: DesignMatrix, rows: Selection | None = None, *, intercept: bool
) -> None:
    """At `rows`, or else over subjects. The model's `intercept` need not be among the columns."""
    first = int(INTERCEPT in matrix.names)
    names = np.array(matrix.names[first:])
    if not len(names):
        return
    size, count = np.zeros(len(names)), len(matrix.steady if rows is None else rows)
    centre = np.zeros(len(names))
    with np.errstate(all="ignore"):
        for part in _parts(matrix, rows, first):
            size = np.maximum(size, np.abs(part).max(axis=0))
            centre += intercept * (part / count).sum(axis=0)
    if not np.isfinite(size).all():
        cause = f"{listed(names[~np.isfinite(size)])} is not finite in some rows."
        raise RefusalError(cause, "Check the values of its columns.")
    size[size == 0] = 1
    spread, triangle = np.zeros(len(names)), np.empty((0, len(names)))
    for part in _parts(matrix, rows, first):
        centred = part / size - centre / size
        spread = np.maximum(spread, np.abs(centred).max(axis=0))
        # The triangle of the rows so far has their cross products, and so stands in for them.
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, centred]), mode="r"))
    if (flat := spread <= _ROUNDING).any():
        cause = f"{listed(names[flat])} has one value in all the rows that are fitted."
        raise RefusalError(cause, "Its effect cannot be estimated, so remove it from the formula.")
    triangle /= np.linalg.norm(triangle, axis=0)
    for j, name in enumerate(names):
        if j >= len(triangle) or abs(triangle[j, j]) < _COLLINEAR:
            weights = np.linalg.solve(triangle[:j, :j], triangle[:j, j])
            others = listed(names[:j][np.abs(weights) > 1e-5])
            cause = f"{name} is collinear with {others} in the rows that are fitted."
            raise RefusalError(cause, "Their effects cannot be told apart, so remove one.")


def require_beyond_baseline(matrix: DesignMatrix, shapes: Floats, within: Bools, kind: str) -> None:
    """No sum of a hazard's columns may be a curve that its baseline can take. At the matrix's rows,
    the columns of `shapes` span those curves, and each column of `within` marks a stratum."""
    left = matrix.steady - matrix.steady.mean(axis=0)
    left /= np.linalg.norm(left, axis=0)
    for own in within.T:
        left[own] -= shapes[own] @ np.linalg.lstsq(shapes[own], left[own])[0]
    lengths = np.abs(np.diag(np.linalg.qr(left, mode="r")))
    for j in np.flatnonzero(lengths < _COLLINEAR):
        raise RefusalError(
            f"{matrix.names[j]} is collinear with the {kind} baseline, which already changes with "
            "time in that way.",
            "Remove it. For an effect that changes, write arm + arm:I(time > 1) with no term in "
            "time alone, and keep arm out of `strata`.",
        )


def _parts(matrix: DesignMatrix, rows: Selection | None, first_column: int) -> Iterator[Floats]:
    for start in range(0, len(matrix.steady if rows is None else rows), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        values = (
            matrix.steady[part]
            if rows is None
            else matrix.at(rows.subjects[part], rows.times[part])
        )
        yield values[:, first_column:]
