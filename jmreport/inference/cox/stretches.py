"""Time-varying terms over a run of risk sets, from their values at a few times.

A subject who survives the whole run adds w (1, x)(1, x)ᵀ to each set. Where that is a smooth
function of time, its values at Chebyshev points give it at every event time. Interpolation is
linear, so the subjects are summed first, and the work is subjects + sets and not their product.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from jmreport.inference.cox.data import CoxData
from jmreport.inference.cox.rows import CoxRows, deviations
from jmreport.inference.cox.sums import shifted, with_ones
from jmreport.model.arrays import Bools, Floats, Ints

POINTS = 16
CHEBYSHEV = chebpts2(POINTS)
TO_COEFFICIENTS = np.linalg.inv(chebvander(CHEBYSHEV, POINTS - 1))
# For the last two coefficients. Those left out, which make the error, are far smaller still.
NEGLIGIBLE = 1e-12


def is_smooth(values: Floats, sizes: Floats) -> Bools:
    """Whether the points, on the first axis, give a function to within rounding of `sizes`."""
    last = np.abs(np.tensordot(TO_COEFFICIENTS[-2:], values, 1)).sum(axis=0)
    return np.asarray(last <= NEGLIGIBLE * sizes)


@dataclass(frozen=True)
class Stretch(CoxRows):
    """Subjects who survive all of some consecutive sets of one stratum.

    `terms` is (points, subjects, coefficients). It is centred on one typical subject, so a trend
    that all share drops out.
    """

    sets: slice
    subject: Ints
    basis: Floats
    """(sets, points): from values at the points to those at the event times."""
    typical: CoxRows
    """That subject in each set, centred as the set is."""

    @staticmethod
    def of(data: CoxData, subject: Ints, sets: slice, times: Floats, centres: CoxRows) -> Stretch:
        """`times` and `centres` are those of these sets."""
        start, length = times[0], times[-1] - times[0]
        points = np.clip(start + length * (CHEBYSHEV + 1) / 2, start, times[-1])
        rows = CoxRows.at(data, np.tile(subject, POINTS), np.repeat(points, len(subject)))
        terms = rows.terms.reshape(POINTS, len(subject), -1)
        offset = rows.offset.reshape(POINTS, -1)
        k = _most_typical(np.column_stack([terms[POINTS // 2], offset[POINTS // 2]]))
        return Stretch(
            deviations(terms, terms[:, [k]]),
            offset - offset[:, [k]],
            sets,
            subject,
            chebvander(2 * (times - start) / length - 1, POINTS - 1) @ TO_COEFFICIENTS,
            CoxRows.at(data, np.full(len(times), subject[k]), times).less(centres),
        )

    def take(self, kept: Bools) -> Stretch:
        if kept.all():
            return self
        terms, offset = self.terms[:, kept], self.offset[:, kept]
        return replace(self, terms=terms, offset=offset, subject=self.subject[kept])

    @np.errstate(all="ignore")
    def smooth(self, weights: Floats) -> Bools:
        """For each subject, whether these (points, subjects) weights can be interpolated, alone
        and times the square of each term."""
        least, squares = weights.min(axis=0), self.terms**2
        sizes = least[:, None] * np.maximum(squares.max(axis=0), self._usual_squares(squares))
        moments = is_smooth(weights[:, :, None] * squares, sizes).all(axis=1)
        return np.asarray(moments & is_smooth(weights, least) & (least > 0) & np.isfinite(least))

    @staticmethod
    def _usual_squares(squares: Floats) -> Floats:
        """A subject close to the typical one has a term that is mostly rounding error."""
        some = squares[POINTS // 2, :: 1 + squares.shape[1] // 16]
        return np.asarray(np.sort(some, axis=0)[(len(some) - 1) // 2])

    def moments(self, coefficients: Floats) -> Floats:
        """What these subjects add to each set's survivors."""
        extended = with_ones(self.terms)
        weighted = self.weights(coefficients)[:, :, None] * extended
        summed = np.tensordot(self.basis, weighted.swapaxes(1, 2) @ extended, 1)
        factors = self.typical.weights(coefficients)[:, None, None]
        return factors * shifted(summed, self.typical.terms)

    def exposure(self, coefficients: Floats, increments: Floats) -> Floats:
        """(points, 1 + coefficients): each set's (1, x̄) dΛ, handed to the points."""
        own = increments * self.typical.weights(coefficients)[:, None]
        own[:, 1:] -= own[:, :1] * self.typical.terms
        return np.asarray(self.basis.T @ own)


def _most_typical(values: Floats) -> int:
    """The row nearest the medians. Centring on an outlier would cost the others their digits."""
    away = np.abs(values - np.median(values, axis=0))
    return int(np.argmin(away @ (1 / np.maximum(away.mean(axis=0), 1e-300))))
