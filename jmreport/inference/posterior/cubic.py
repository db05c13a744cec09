"""A cubic that stands in for the log posterior while a proposal is made."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from jmreport.model.arrays import Floats
from jmreport.model.stacks import flattened, outer

ITERATIONS, DAMPING = 60, 1.0


@dataclass(frozen=True)
class Cubic:
    """−z′z/2 + T(e, e, e)/3, where e = (1, z) and T is symmetric."""

    tensor: Floats

    @staticmethod
    def fitted(z: Floats, gradients: Floats) -> Cubic:
        """By least squares on the gradients at these (draws, parameters). What they leave open
        stays at zero, as in a normal distribution."""
        extended = np.insert(z, 0, 1, axis=1)
        squares, shape = flattened(outer(extended, extended)), (extended.shape[1],) * 3

        def symmetric(values: Floats) -> Floats:
            tensor = values.reshape(shape)
            return np.asarray(sum(tensor.transpose(axes) for axes in permutations(range(3))) / 6)

        def slopes(values: Floats) -> Floats:
            return np.asarray(squares @ flattened(symmetric(values))[1:].T).ravel()

        def transposed(misses: Floats) -> Floats:
            return symmetric(np.insert(misses.reshape(z.shape), 0, 0, axis=1).T @ squares).ravel()

        design = LinearOperator((z.size, shape[0] ** 3), slopes, transposed, dtype=float)
        found = lsqr(design, (gradients + z).ravel(), DAMPING, iter_lim=ITERATIONS)[0]
        return Cubic(symmetric(found))

    def __call__(self, z: Floats) -> float:
        extended = np.append(1.0, z)
        return float(extended @ (self.tensor @ extended) @ extended / 3 - z @ z / 2)
