"""The basis of R's `poly`, frozen on the rows that it is fitted to."""

from dataclasses import dataclass

import numpy as np

from jmreport.data.formulas.options import read_options, whole
from jmreport.errors import RefusalError
from jmreport.model.arrays import Floats
from jmreport.spec.syntax.expression import Call, Constant

HIGHEST_DEGREE = 10


@dataclass(frozen=True, eq=False)
class Polynomials:
    """p_1, ..., p_degree, from p_0 = `constant` and p_(−1) = 0 by the recurrence

        scales[k] p_(k+1)(x) = (x − centres[k]) p_k(x) − couplings[k] p_(k−1)(x).

    Raw powers have no centres or couplings, and scales of 1.
    """

    constant: float
    centres: Floats
    couplings: Floats
    scales: Floats
    raw: bool = False

    @property
    def width(self) -> int:
        return len(self.centres)

    @property
    def squared_norms(self) -> Floats:
        """R's norm2: 1, the number of rows, and the sum of squares of each monic polynomial."""
        return np.cumprod([1.0, round(self.constant**-2), *self.scales**2])

    def __call__(self, x: Floats) -> Floats:
        return self._recurrence(x, self.constant, np.zeros((self.width, 1)))[2:].T

    def derivative(self, x: Floats) -> Floats:
        """The slopes follow the same recurrence, with p_k added by the product rule."""
        values = self._recurrence(x, self.constant, np.zeros((self.width, 1)))
        return self._recurrence(x, 0.0, values[1:])[2:].T

    def _recurrence(self, x: Floats, first: float, added: Floats) -> Floats:
        """(2 + degree, rows), from degree −1."""
        p = np.zeros((self.width + 2, len(x)))
        p[1] = first
        for k, centre in enumerate(self.centres):
            step = (x - centre) * p[k + 1] - self.couplings[k] * p[k] + added[k]
            p[k + 2] = step / self.scales[k]
        return p


def freeze_polynomials(call: Call, x: Floats) -> Polynomials:
    """Columns of length 1 on the values `x`, orthogonal to each other and to a constant."""
    degree, raw = _settings(call)
    # Values that differ by rounding alone would give a column of noise.
    distinct = 1 + int(np.sum(np.diff(np.sort(x)) > 1e-10 * np.abs(x).max()))
    if degree >= distinct:
        raise RefusalError(
            f"poly() of degree {degree} needs {degree + 1} distinct values, and these rows have "
            f"{distinct}.",
            f"Lower the degree to {distinct - 1}." if distinct > 1 else "Remove the term.",
        )
    if raw:
        return Polynomials(1.0, np.zeros(degree), np.zeros(degree), np.ones(degree), raw)
    constant, centres, scales = len(x) ** -0.5, [], [0.0]
    before, last = np.zeros(len(x)), np.full(len(x), constant)
    for _ in range(degree):
        centres.append(np.sum(x * last**2))
        step = (x - centres[-1]) * last - scales[-1] * before
        scales.append(np.sqrt(np.sum(step**2)))
        before, last = last, step / scales[-1]
    return Polynomials(constant, np.array(centres), np.array(scales[:-1]), np.array(scales[1:]))


def _settings(call: Call) -> tuple[int, bool]:
    misuse = RefusalError(
        "poly() takes one column, its `degree`, and `raw` as TRUE or FALSE.",
        "Write it as in poly(x, 2) or poly(x, 2, raw = TRUE).",
    )
    if dict(call.options).get("raw", Constant(0.0)) not in (Constant(0.0), Constant(1.0)):
        raise misuse
    options = read_options(call, ("degree", "raw"), misuse)
    return whole(options, "degree", 1, 1, HIGHEST_DEGREE), options.get("raw") == [1]
