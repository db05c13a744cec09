"""A scale or dispersion whose log is linear in covariates."""

from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, whitener
from jmreport.model.families.base import Ancillary, Density, Family, RowFacts
from jmreport.model.families.extended.base import Extended

SPREAD = "spread"


@dataclass(frozen=True, kw_only=True)
class Spread(Extended):
    """In a row with the columns w, each scale of `inner` is multiplied by exp(w'δ).

    `ancillary` is that of `inner` at the mean columns, and then δ for the columns
    (w − `centre`) @ `scaling`. The reported scales are those at w = 0.
    """

    terms: tuple[str, ...]
    centre: Floats = field(compare=False)
    scaling: Floats = field(compare=False)

    own_traits: ClassVar[dict[str, object]] = {"varies_by_row": True}

    @staticmethod
    def of(inner: Family, terms: tuple[str, ...], columns: Floats) -> Spread:
        """`columns` is (the study's rows, terms), with no intercept."""
        centre = columns.mean(axis=0)
        scaling = whitener(columns - centre)
        return Spread(inner.link, inner=inner, terms=terms, centre=centre, scaling=scaling)

    @staticmethod
    def known(inner: Family, scales: Floats) -> tuple[Spread, Floats]:
        """A family of one parameter with these scales in its rows, and its `ancillary`."""
        unscaled: dict[str, Any] = {"terms": ("",), "centre": np.zeros(1), "scaling": np.eye(1)}
        family = Spread(inner.link, inner=inner, by_row=np.log(scales)[None], **unscaled)
        return family, np.array([0.0, 1.0])

    @property
    def parameters(self) -> tuple[Ancillary, ...]:
        own = (Ancillary(f"{SPREAD}.{term}", positive=False, effect=True) for term in self.terms)
        return *self.inner.parameters, *own

    @property
    def _scales(self) -> Floats:
        return np.array([each.scale for each in self.inner.parameters], float)

    def facts(self, rows: RowFacts) -> Floats:
        assert rows.spread is not None
        return np.asarray(self.scaling.T @ (rows.spread - self.centre).T)

    def inner_ancillary(self, ancillary: Floats) -> Floats:
        count = len(self.inner.parameters)
        shifts = np.tensordot(ancillary[count:], self.known_rows, 1)
        return np.asarray((np.multiply.outer(shifts.T, self._scales) + ancillary[:count]).T)

    def in_rows(self, ancillary: Floats) -> Floats:
        return self.inner_ancillary(ancillary)

    def natural(self, ancillary: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        count = len(self.inner.parameters)
        slopes = ancillary[..., count:] @ self.scaling.T
        at_zero = ancillary[..., :count] - (slopes @ self.centre)[..., None] * self._scales
        return np.concatenate([self.inner.natural(at_zero, shift), slopes], axis=-1)

    def internal(self, values: Floats, shift: float) -> Floats:
        own, slopes = np.split(values, [len(self.inner.parameters)])
        at_centre = self.inner.internal(own, shift) + slopes @ self.centre * self._scales
        return np.append(at_centre, np.linalg.solve(self.scaling, slopes))

    def start(self, y: Floats) -> tuple[float, Floats]:
        eta, ancillary = self.inner.start(y)
        return eta, np.append(ancillary, np.zeros(len(self.terms)))

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        """By the chain rule. Where rows are independent, a family has one scale."""
        inner = self.inner.density(y, eta, self.inner_ancillary(ancillary), order)
        if order == 0:
            return Density(inner.log)
        own, scale = len(inner.first), 1 + int(self._scales.argmax())
        first = [*inner.first, *(inner.first[scale] * column for column in self.known_rows)]
        second = dict(inner.second) if order > 1 else {}
        for i, j in combinations_with_replacement(range(len(first)), 2) if order > 1 else ():
            source = (min(i, scale), max(i, scale)) if i < own else (scale, scale)
            if j >= own and source in inner.second:
                weights = self.known_rows[j - own] * (1 if i < own else self.known_rows[i - own])
                second[i, j] = inner.second[source] * weights
        return Density(inner.log, first, second)
