"""Products of stacks of small matrices, one for each unit."""

from math import prod
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats


def transposed(stack: Floats) -> Floats:
    return stack.swapaxes(-1, -2)


def stack_times(stack: Floats, matrix: Floats) -> Floats:
    """`stack @ matrix`, in one product where all units share the matrix."""
    if matrix.ndim > 2:
        return cast(Floats, stack @ matrix)
    rows = stack.reshape(prod(stack.shape[:-1]), stack.shape[-1])
    return cast(Floats, (rows @ matrix).reshape(*stack.shape[:-1], matrix.shape[1]))


def each_times(left: Floats, right: Floats) -> Floats:
    """`left @ right`, which NumPy is slow at where there is only one term to add."""
    return np.einsum("nij,njk->nik", left, right) if left.shape[2] == 1 else left @ right


def products(values: Floats) -> Floats:
    """The product of each pair of rows: from (..., rows, nodes) to (..., rows², nodes)."""
    *units, rows, nodes = values.shape
    return (values[..., None, :] * values[..., None, :, :]).reshape(*units, rows * rows, nodes)


def flattened(stack: Floats) -> Floats:
    """Each matrix as a row."""
    return stack.reshape(*stack.shape[:-2], stack.shape[-2] * stack.shape[-1])


def outer(left: Floats, right: Floats) -> Floats:
    return left[..., :, None] * right[..., None, :]


def total(each: Floats, weights: Floats | None) -> Floats:
    """Summed over the units with their weights, if there are any, and still with that axis."""
    if weights is None:
        return each
    return np.asarray(weights @ each.reshape(len(each), -1)).reshape(1, *each.shape[1:])


def total_product(left: Floats, right: Floats, weights: Floats | None) -> Floats:
    """The `total` of left' right, with no matrix for each unit if there are weights."""
    if weights is None:
        return np.asarray(transposed(left) @ right)
    rows = prod(right.shape[:2])
    weighted = (left * weights[:, None, None]).reshape(rows, left.shape[2])
    return np.asarray(weighted.T @ right.reshape(rows, right.shape[2]))[None]


def through(loadings: Floats, left: Floats, right: Floats) -> Floats:
    """Σ loadings[p, t] · left[t] right[t]' over t, as (units, p, left's columns, right's)."""
    both = outer(left, right)
    units, count, rows, columns = both.shape
    flat = loadings @ both.reshape(units, count, rows * columns)
    return cast(Floats, flat.reshape(*flat.shape[:2], rows, columns))
