"""The log chance that a continuous value lies beyond a limit, with its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement
from typing import cast

import numpy as np
from numpy.polynomial.laguerre import laggauss
from scipy.special import erfcx, expit, log_ndtr, logit, logsumexp

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.families.base import SMALLEST_VALUE, Density, Family

# Of central differences, as a share of each argument's scale.
STEP = 5e-4
# A smaller tail is integrated on the log scale, since it is about to underflow.
SMALL_TAIL = 1e-250
# Below this log, a tail's derivatives are its density's to five digits. Its own would lose more.
REMOTE = -1e5
DISTANCES, WEIGHTS = laggauss(5)


@dataclass(frozen=True)
class Tail:
    """log P(Y <= limit) where `side` is −1, and log P(Y >= limit) where it is 1.

    `limit`, `side` and each entry of `ancillary` broadcast against `eta`.
    """

    family: Family
    limit: Floats
    side: Ints
    eta: Floats
    ancillary: Floats

    def density(self, order: int, arguments: int) -> Density:
        """With derivatives up to `order` by the first `arguments` of `eta` and `ancillary`."""
        if self.family.normal_errors:
            return self._normal(order)
        log = self.log()
        if order == 0:
            return Density(log)
        if self.family.additive or self.family.multiplicative:
            return self._sliding(log, order, arguments)
        return self._differences(log, order, range(arguments))

    def log(self) -> Floats:
        chance = np.empty(self.eta.shape)
        for side, tail in ((-1, self.family.cdf), (1, self.family.upper_tail)):
            if (chosen := np.broadcast_to(self.side == side, chance.shape)).any():
                part = self._where(chosen)
                chance[chosen] = tail(part.limit, part.eta, part.ancillary)
        log = np.log(np.maximum(chance, SMALL_TAIL))
        if (small := chance < SMALL_TAIL).any():
            log[small] = self._where(small)._integrated()
        return cast(Floats, log)

    def _where(self, chosen: Bools) -> Tail:
        limit, side, eta, *own = (
            np.broadcast_to(each, chosen.shape)[chosen]
            for each in (self.limit, self.side, self.eta, *self.ancillary)
        )
        return Tail(self.family, limit, side, eta, np.array(own))

    def _normal(self, order: int) -> Density:
        """log Φ(z), whose slope is h = φ(z) / Φ(z) and whose curvature is −h (z + h)."""
        rate = self.side * np.exp(-self.ancillary[0])
        z = (self.eta - self.limit) * rate
        log = log_ndtr(z)
        if order == 0:
            return Density(log)
        h = np.sqrt(2 / np.pi) / erfcx(z * -np.sqrt(0.5))
        first = [h * rate, -h * z]
        if order == 1:
            return Density(log, first)
        bend = np.where(log < REMOTE, 1.0, h * (z + h))
        crossed = bend * z - h
        second = {(0, 0): -bend * rate**2, (0, 1): crossed * rate, (1, 1): -crossed * z}
        return Density(log, first, second)

    def _sliding(self, log: Floats, order: int, arguments: int) -> Density:
        """Where the predictor shifts Y or log Y, the tail's slope in it is the density there.

        A location family's scale stretches that shift, so only a shape needs differences.
        """
        additive, gap = self.family.additive, self.limit - self.eta
        exact = self.family.density(self.limit, self.eta, self.ancillary, order)
        ratio = np.exp(np.where(log < REMOTE, 0.0, exact.log - log))
        slope = self.side * ratio * (1 if additive else self.limit)
        has_scale = additive and arguments > 1
        shapes = self._differences(log, order, range(1 + has_scale, arguments))
        first, second = [slope, *[slope * gap] * has_scale, *shapes.first], dict(shapes.second)
        for k in range(arguments) if order > 1 else ():
            second[0, k] = slope * (exact.first[k] - first[k])
            if has_scale and k:
                second[1, k] = second[0, k] * gap
        if (remote := log < REMOTE).any():
            first = [np.where(remote, exact.first[k], part) for k, part in enumerate(first)]
            second = {k: np.where(remote, exact.second.get(k, 0), v) for k, v in second.items()}
        return Density(log, first, second)

    def _differences(self, log: Floats, order: int, arguments: range) -> Density:
        """`first` holds only these arguments, and `second` only their pairs."""
        steps: dict[int, Floats | float] = dict.fromkeys(arguments, STEP)
        if 0 in steps:
            widths = self.family.transition(self.limit, self.ancillary)[1]
            steps[0] = STEP * (widths if self.family.additive else np.minimum(widths, 1))

        def both_ways(*moved: int) -> tuple[Floats, Floats]:
            up, down = (self._moved({k: sign * steps[k] for k in moved}).log() for sign in (1, -1))
            return up - down, up + down - 2 * log

        along = {k: both_ways(k) for k in arguments}
        first = [along[k][0] / (2 * steps[k]) for k in arguments]
        if order == 1:
            return Density(log, first)
        bends = {(k, k): along[k][1] for k in arguments}
        for i, j in combinations(arguments, 2):
            bends[i, j] = (both_ways(i, j)[1] - along[i][1] - along[j][1]) / 2
        pairs = combinations_with_replacement(arguments, 2)
        return Density(log, first, {(i, j): bends[i, j] / (steps[i] * steps[j]) for i, j in pairs})

    def _moved(self, by: dict[int, Floats | float]) -> Tail:
        own = [value + by.get(k, 0.0) for k, value in enumerate(self.ancillary, 1)]
        return replace(self, eta=self.eta + by.get(0, 0.0), ancillary=np.array(own))

    def _integrated(self) -> Floats:
        """By Gauss-Laguerre, on a scale with no ends. So far out, the density's fall from the
        limit is nearly exponential."""
        start, back, unit = self._unbounded()

        def log_density(distance: Floats) -> Floats:
            y, stretch = back(start + self.side * distance)
            return cast(
                Floats, self.family.density(y, self.eta, self.ancillary, 0).log + np.log(stretch)
            )

        step = STEP * unit
        rate = np.maximum((log_density(-step) - log_density(step)) / (2 * step), 0.1 / unit)
        terms = log_density(DISTANCES[:, None] / rate) + (DISTANCES + np.log(WEIGHTS))[:, None]
        return np.asarray(logsumexp(terms, axis=0) - np.log(rate))

    def _unbounded(self) -> tuple[Floats, Callable[[Floats], tuple[Floats, Floats]], Floats]:
        """The limit on that scale, the way back with its slope, and a length beyond which the
        density has fallen."""
        least, greatest = self.family.limits
        if np.isinf(least):
            unit = np.abs(self.limit - self.family.mean(self.eta, self.ancillary))
            return self.limit, lambda u: (u, np.ones_like(u)), unit
        if np.isinf(greatest):
            return np.log(self.limit), lambda u: (np.exp(u),) * 2, np.ones(1)
        return logit(self.limit), _share, np.ones(1)


def _share(u: Floats) -> tuple[Floats, Floats]:
    y = np.clip(expit(u), SMALLEST_VALUE, np.nextafter(1.0, 0.0))
    return y, y * (1 - y)
