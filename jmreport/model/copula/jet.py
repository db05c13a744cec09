"""Values that carry their exact derivatives, so that the chain rule is written once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints


@dataclass(frozen=True)
class Jet:
    """A value for each unit, or one for all units, with derivatives in some variables."""

    parts: tuple[Floats, ...]
    """Of shapes (units,), (variables, units) and (variables, variables, units), up to the order."""

    @staticmethod
    def constant(value: Floats, variables: int, order: int) -> Jet:
        zeros = (np.zeros((variables,) * k + value.shape) for k in range(1, order + 1))
        return Jet((value, *zeros))

    @property
    def value(self) -> Floats:
        return self.parts[0]

    @property
    def order(self) -> int:
        return len(self.parts) - 1

    def take(self, units: Ints) -> Jet:
        return Jet(tuple(part.take(units, axis=-1) for part in self.parts))

    def put(self, units: Ints, other: Jet) -> None:
        for part, new in zip(self.parts, other.parts, strict=True):
            part[..., units] = new

    def among(self, variables: int, places: slice) -> Jet:
        """The same jet as a function of more variables, among which its own lie at `places`."""
        wider = Jet.constant(self.value, variables, self.order)
        for k in range(1, len(self.parts)):
            wider.parts[k][(places,) * k] = self.parts[k]
        return wider

    def through(self, value: Floats, slope: Floats, second: Floats) -> Jet:
        """f(this jet) by the chain rule, given f's value and its first two derivatives."""
        parts = [value, *(slope * part for part in self.parts[1:])]
        if self.order > 1:
            parts[2] += second * self.parts[1] * self.parts[1][:, None]
        return Jet(tuple(parts))

    def of(self, inputs: Sequence[Jet]) -> Jet:
        """The chain rule: this jet's variables are the `inputs`, and the result is in theirs."""
        if self.order == 0:
            return self
        parts = [self.value]
        for k in range(1, len(self.parts)):
            terms = (slope * x.parts[k] for slope, x in zip(self.parts[1], inputs, strict=True))
            parts.append(sum(terms, np.zeros(1)))
        if self.order > 1:
            slopes = np.stack([np.broadcast_to(x.parts[1], parts[1].shape).T for x in inputs], 1)
            hessian = np.ascontiguousarray(np.moveaxis(self.parts[2], 2, 0))
            parts[2] += np.moveaxis(slopes.mT @ hessian @ slopes, 0, 2)
        return Jet(tuple(parts))

    def log(self) -> Jet:
        return self.through(np.log(self.value), 1 / self.value, -(self.value**-2))

    def inverse_root(self) -> Jet:
        x = self.value
        return self.through(x**-0.5, -0.5 * x**-1.5, 0.75 * x**-2.5)

    def __add__(self, other: Jet) -> Jet:
        return Jet(tuple(a + b for a, b in zip(self.parts, other.parts, strict=True)))

    def __sub__(self, other: Jet) -> Jet:
        return Jet(tuple(a - b for a, b in zip(self.parts, other.parts, strict=True)))

    def __mul__(self, other: Jet | Floats | float) -> Jet:
        if not isinstance(other, Jet):
            return Jet(tuple(part * other for part in self.parts))
        parts = [self.value * other.value]
        for mine, theirs in zip(self.parts[1:], other.parts[1:], strict=True):
            parts.append(mine * other.value + theirs * self.value)
        if self.order > 1:
            cross = self.parts[1] * other.parts[1][:, None]
            parts[2] += cross + cross.swapaxes(0, 1)
        return Jet(tuple(parts))


def choose(choices: Ints, jets: Sequence[Jet]) -> Jet:
    """For each unit, the jet that its choice indexes."""
    return Jet(tuple(np.choose(choices, p) for p in zip(*(j.parts for j in jets), strict=True)))


def log_sum(terms: Jet) -> Jet:
    """The log of a sum along a further, last axis, from the logs of the terms."""
    peak = terms.value.max(axis=-1, keepdims=True)
    peak[peak == -np.inf] = 0
    shares = np.exp(terms.value - peak)
    total = shares.sum(axis=-1)
    parts = [peak[:, 0] + np.log(total)]
    shares /= np.where(total > 0, total, 1)[:, None]
    # A term of zero has no log to differentiate.
    slopes = [np.where(shares > 0, part, 0) for part in terms.parts[1:]]
    parts += [np.einsum("...k,...k->...", part, shares) for part in slopes]
    if terms.order > 1:
        centred = slopes[0] - parts[1][..., None]
        parts[2] += np.einsum("ink,jnk->ijn", centred * shares, centred)
    return Jet(tuple(parts))
