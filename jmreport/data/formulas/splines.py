"""The bases of R's `ns` and `bs`, with their knots frozen."""

from dataclasses import dataclass
from functools import cached_property
from math import factorial

import numpy as np
lazy from scipy.interpolate import BSpline, PPoly

from jmreport.data.formulas.options import Options, read_options, whole
from jmreport.errors import RefusalError, listed
from jmreport.model.arrays import Floats
from jmreport.spec import limits
from jmreport.spec.syntax.expression import Call

_OPTIONS = {
    "ns": ("df", "knots", "Boundary.knots"),
    "bs": ("df", "knots", "degree", "Boundary.knots"),
}
_HIGHEST_DEGREE = 5


@dataclass(frozen=True, eq=False)
class Spline:
    curve: BSpline
    width: int
    boundary: tuple[float, float]
    slopes: Floats | None
    """Of a natural spline's straight continuations, below and above the boundary."""

    def __call__(self, x: Floats) -> Floats:
        if self.slopes is None:
            return self._pieces(x)
        inside = np.clip(x, *self.boundary)
        basis = self._pieces(inside)
        beyond = np.flatnonzero(x != inside)
        excess = (x - inside)[beyond]
        basis[beyond] += excess[:, None] * self.slopes[(excess > 0).astype(np.intp)]
        return basis

    @cached_property
    def _pieces(self) -> PPoly:
        """The same curve as a polynomial between knots, which is evaluated in half the time."""
        curve, edges = self.curve, np.unique(self.curve.t)
        terms = [curve(edges[:-1], nu=k) / factorial(k) for k in range(curve.k, -1, -1)]
        return PPoly(np.array(terms), edges)

    def derivative(self, x: Floats) -> Floats:
        return self.curve(x if self.slopes is None else np.clip(x, *self.boundary), nu=1)


def freeze_spline(call: Call, x: Floats) -> Spline:
    """The basis that R would build on the values `x`."""
    # Imported here because it is slow, and most studies have no spline.

    options = _options(call)
    degree = whole(options, "degree", 3, 1, _HIGHEST_DEGREE)
    least = 1 if call.function == "ns" else degree
    boundary = np.sort(options.get("Boundary.knots", [x.min(), x.max()]))
    if len(boundary) != 2 or not ((x >= boundary[0]) & (x <= boundary[1])).any():
        cause = "`Boundary.knots` takes two numbers, with some of the data between them."
        raise RefusalError(cause, "Write it as in Boundary.knots = c(0, 10).")
    inner = np.sort(options.get("knots", []))
    if "knots" not in options:
        count = whole(options, "df", least, least, limits.DESIGN_COLUMNS) - least
        inside = x[(x >= boundary[0]) & (x <= boundary[1])]
        shares = np.linspace(0, 1, count + 2)[1:-1]
        inner = np.quantile(inside, shares)
        if (np.diff([boundary[0], *inner, boundary[1]]) <= 0).any():
            # Many rows share a value, as at a baseline visit, so each value counts once.
            inner = np.quantile(np.unique(inside), shares)
    low, high = float(boundary[0]), float(boundary[1])
    if (np.diff([low, *inner, high]) <= 0).any():
        found = listed(f"{knot:g}" for knot in (low, *inner, high))
        cause = f"The knots of {call.function}() do not rise from boundary to boundary: {found}."
        raise RefusalError(cause, "Lower `df`, or give distinct `knots` inside the data's range.")
    knots = np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
    weights = np.eye(len(inner) + degree + 1)[:, 1:]
    if call.function == "bs":
        return Spline(BSpline(knots, weights, degree), weights.shape[1], (low, high), None)
    curvature = BSpline(knots, weights, degree)(boundary, nu=2)
    weights = weights @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    curve = BSpline(knots, weights, degree)
    return Spline(curve, weights.shape[1], (low, high), curve(boundary, nu=1))


def _options(call: Call) -> Options:
    misuse = RefusalError(
        f"{call.function}() takes a column and `df` or `knots`, with each option once.",
        "Write it as in ns(x, 3) or ns(x, knots = c(1, 2)).",
    )
    options = read_options(call, _OPTIONS[call.function], misuse)
    if {"df", "knots"} <= options.keys():
        raise misuse
    return options
