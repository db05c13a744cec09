"""Sums over each unit's rows, however many it has, as products with one sparse matrix."""

from functools import cached_property
from math import prod

import numpy as np
from scipy.sparse import csc_array, csr_array

from jmreport.model.arrays import Floats, Ints


class ByUnit:
    """A (rows, width) design, as a block-diagonal matrix with one block for each unit.

    `times` multiplies each row by its own unit's coefficients, as in Z b. `sums` is the transpose,
    as in Z'r. `unit` gives each row's unit.
    """

    def __init__(self, columns: Floats, unit: Ints, units: int) -> None:
        rows, width = columns.shape
        self.shape = width, units
        places = np.add.outer(units * np.arange(width, dtype=np.int32), unit.astype(np.int32))
        self._parts = columns.ravel(), places.T.ravel(), width * np.arange(rows + 1, dtype=np.int32)

    def times(self, coefficients: Floats) -> Floats:
        """From (width, units, ...) to (rows, ...)."""
        flat = coefficients.reshape(prod(self.shape), prod(coefficients.shape[2:]))
        return np.asarray(self._matrix @ flat).reshape(-1, *coefficients.shape[2:])

    def sums(self, values: Floats) -> Floats:
        """Of each column times the values: from (rows, ...) to (width, units, ...)."""
        flat = values.reshape(len(values), prod(values.shape[1:]))
        return np.asarray(self._transpose @ flat).reshape(self.shape + values.shape[1:])

    @cached_property
    def _matrix(self) -> csr_array[np.float64]:
        return csr_array(self._parts, (len(self._parts[2]) - 1, prod(self.shape)))

    @cached_property
    def _transpose(self) -> csc_array[np.float64]:
        return csc_array(self._parts, (prod(self.shape), len(self._parts[2]) - 1))
