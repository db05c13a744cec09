"""Values that are known only to lie at or beyond a limit, such as an assay's."""

from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.families.base import Density, Family, RowFacts
from jmreport.model.families.extended.base import Extended
from jmreport.model.families.extended.tails import Tail

NO_LIMITS = np.array([[-np.inf], [np.inf]])


def sides_of(y: Floats, limits: Floats) -> Ints:
    """−1 at or below the lower limit, 1 at or above the upper, and 0 between them."""
    return cast(Ints, np.where(y <= limits[0], -1, y >= limits[1]).astype(np.intp))


@dataclass(frozen=True, kw_only=True)
class Censored(Extended):
    """A value Y of `inner` is seen as min(max(Y, lower), upper): (36) in docs/algorithm.md.

    `density`, `quantile` and `sample` are of what is seen. `mean`, `cdf` and `upper_tail` stay
    those of Y. `by_row` is each row's lower and upper limit, which may be infinite.
    """

    own_traits: ClassVar[dict[str, object]] = {"normal_errors": False, "varies_by_row": True}

    @property
    def uncensored(self) -> Family:
        return self.inner

    def facts(self, rows: RowFacts) -> Floats:
        return NO_LIMITS.repeat(len(rows.times), axis=1) if rows.limits is None else rows.limits

    def sides(self, y: Floats) -> Ints:
        return sides_of(y, self.known_rows)

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        exact = self.inner.density(y, eta, ancillary, order)
        rows, tail = self._tail(y, eta, ancillary)
        if not len(rows):
            return exact
        found = tail.density(order, 1 + len(ancillary))
        return Density(
            _with_rows(exact.log, rows, found.log),
            [_with_rows(exact.first[i], rows, part) for i, part in enumerate(found.first)],
            {
                key: _with_rows(exact.second[key] if key in exact.second else 0 * eta, rows, part)
                for key, part in found.second.items()
            },
        )

    def in_predictor(
        self, y: Floats, eta: Floats, ancillary: Floats
    ) -> tuple[Floats, Floats, Floats]:
        exact = self.inner.in_predictor(y, eta, ancillary)
        rows, tail = self._tail(y, eta, ancillary)
        if not len(rows):
            return exact
        pairs = zip(exact, tail.density(2, 1).in_predictor, strict=True)
        log, slope, precision = (_with_rows(whole, rows, part) for whole, part in pairs)
        return log, slope, precision

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return self._clipped(self.inner.quantile(p, eta, ancillary))

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        return self._clipped(self.inner.sample(eta, ancillary, rng))

    def _clipped(self, y: Floats) -> Floats:
        return cast(Floats, np.clip(y, self.known_rows[0], self.known_rows[1]))

    def _tail(self, y: Floats, eta: Floats, ancillary: Floats) -> tuple[Ints, Tail]:
        """Of the censored rows alone. Rows are the first axis, and y has one value in each."""
        sides = self.sides(y)
        rows = np.flatnonzero(sides)
        own = ancillary[:, rows] if ancillary.ndim > 1 else ancillary
        return rows, Tail(self.inner, y[rows], sides[rows], eta[rows], own)


def _with_rows(whole: Floats, rows: Ints, part: Floats) -> Floats:
    """A copy, since a family may give one array for two of its derivatives."""
    whole = whole.copy()
    whole[rows] = part
    return whole
