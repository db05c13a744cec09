"""What every family shares that is built on another."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.families.base import Ancillary, Density, Family, RowFacts

_TRAITS = (
    *("name", "support", "remedy", "requirement", "discrete", "counts", "additive"),
    *("heavy_tails", "normal_errors", "serial", "varies_by_row"),
)


@dataclass(frozen=True, kw_only=True)
class Extended(Family):
    """It behaves as `inner` does at `inner_ancillary`, apart from what a subclass overrides."""

    inner: Family
    by_row: Floats | None = field(default=None, compare=False)
    """(facts, rows...): what it needs to know of the rows at hand, whose axes broadcast against
    y. None until `at` supplies it."""

    own_traits: ClassVar[dict[str, object]] = {}
    """Those of a family's class variables in which it differs from `inner`."""

    def __post_init__(self) -> None:
        for trait in _TRAITS:
            object.__setattr__(self, trait, self.own_traits.get(trait, getattr(self.inner, trait)))

    def facts(self, rows: RowFacts) -> Floats | None:
        """`by_row` for these rows."""
        return None

    def inner_ancillary(self, ancillary: Floats) -> Floats:
        """(the inner parameters, [rows...])"""
        return ancillary

    def at(self, rows: RowFacts) -> Self:
        return replace(self, inner=self.inner.at(rows), by_row=self.facts(rows))

    def take(self, index: Any) -> Self:
        axes = (slice(None), *index) if isinstance(index, tuple) else (slice(None), index)
        by_row = None if self.by_row is None else self.by_row[axes]
        return replace(self, inner=self.inner.take(index), by_row=by_row)

    @property
    def known_rows(self) -> Floats:
        assert self.by_row is not None, "this family needs its rows: use Endpoint.family_at"
        return self.by_row

    @property
    def parameters(self) -> tuple[Ancillary, ...]:
        return self.inner.parameters

    @property
    def limits(self) -> tuple[float, Floats | float]:
        return self.inner.limits

    @property
    def uncensored(self) -> Family:
        return replace(self, inner=self.inner.uncensored)

    def sides(self, y: Floats) -> Ints | None:
        return self.inner.sides(y)

    def outside_support(self, y: Floats) -> Bools:
        return self.inner.outside_support(y)

    def ends_reached(self, drift: Floats) -> dict[str, Literal[0, 1]]:
        return self.inner.ends_reached(drift[: len(self.inner.parameters)])

    def without_outliers(self, residuals: Floats) -> Floats:
        return self.inner.without_outliers(residuals)

    def start(self, y: Floats) -> tuple[float, Floats]:
        return self.inner.start(y)

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        """With no derivatives, since only a subclass knows those by its own parameters."""
        return Density(self.inner.density(y, eta, self.inner_ancillary(ancillary), 0).log)

    def in_predictor(
        self, y: Floats, eta: Floats, ancillary: Floats
    ) -> tuple[Floats, Floats, Floats]:
        return self.inner.in_predictor(y, eta, self.inner_ancillary(ancillary))

    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        """No family's mean depends on its scale, so this needs no rows."""
        return self.inner.mean(eta, ancillary[: len(self.inner.parameters)])

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return self.inner.cdf(y, eta, self.inner_ancillary(ancillary))

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return self.inner.upper_tail(y, eta, self.inner_ancillary(ancillary))

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return self.inner.quantile(p, eta, self.inner_ancillary(ancillary))

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        return self.inner.transition(y, self.inner_ancillary(ancillary))

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        return self.inner.sample(eta, self.inner_ancillary(ancillary), rng)
