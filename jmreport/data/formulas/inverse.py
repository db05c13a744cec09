"""Undoing a response's transformation, for any value that a model may give it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jmreport.data.formulas.derivatives import derivative
from jmreport.data.formulas.interpreter import Expression, evaluate
from jmreport.model.arrays import Floats

FAR, NEXT_TO_ZERO = 1e300, 1e-12


@dataclass(frozen=True, eq=False)
class Inverse:
    """Of a function g of one column, on the stretch around `anchor` where g is monotone.

    A value that g does not reach there, such as a negative square root, gives that stretch's end.
    """

    function: Expression
    anchor: float
    direction: int
    """−1 where g falls."""

    def __call__(self, values: Floats) -> Floats:
        target, start = self.direction * values, self._rising(np.array(self.anchor))
        low, high = np.minimum(target, start), np.maximum(target, start)
        near = _ordered(np.full(values.shape, float(self.anchor)).view(np.int64))
        far = _ordered(np.where(target > start, FAR, -FAR).view(np.int64))
        # Halving the run of all floats between the two needs no bracket, and is exact.
        for _ in range(64):
            middle = (near >> 1) + (far >> 1) + (near & far & 1)
            x = _ordered(middle).view(float)
            height = self._rising(x)
            short = (low <= height) & (height <= high) & (self._slope(x) >= 0)
            near, far = np.where(short, middle, near), np.where(short, far, middle)
        found = _ordered(near).view(float)
        if np.isfinite(self._rising(np.zeros(()))):
            found = np.where(np.abs(found) < NEXT_TO_ZERO * (abs(self.anchor) or 1), 0.0, found)
        return np.where(np.isnan(values) | (np.abs(found) > FAR / 2), np.nan, found)

    def _rising(self, x: Floats) -> Floats:
        return self.direction * evaluate(self.function, lambda _: x)

    def _slope(self, x: Floats) -> Floats | float:
        return self.direction * derivative(self.function, lambda _: x, lambda _: True)


def _ordered(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """A float's bits as an integer that rises with it, and back."""
    return np.asarray(bits ^ ((bits >> 63) & np.iinfo(np.int64).max))
