"""An endpoint's values on the normal scale, with derivatives in the predictor and in `ancillary`.

A family gives the derivatives of its density only, so a tail's come from summing or integrating
those. On the log scale, this also reaches tails that are too small for a float.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri_exp

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.copula.interval import FAR, log_pdf
from jmreport.model.copula.jet import Jet, log_sum
from jmreport.model.families import Family

# The upper tail of a count has no end, so it is summed only where 1 − F would lose digits.
SMALL_UPPER_TAIL = 1e-3
NEGLIGIBLE_LOG = 34.0
FIRST_TERMS = 16
TERMS_AT_ONCE = 2**18
MOST_TERMS = 2**22
# A double-exponential rule on (0, ∞).
_GAP = 1 / 20
_KNOTS = np.arange(-4, 4, _GAP)
DISTANCES = np.exp(np.pi / 2 * np.sinh(_KNOTS))
LOG_WEIGHTS = np.log(_GAP * np.pi / 2 * np.cosh(_KNOTS) * DISTANCES)


@dataclass(frozen=True)
class Margin:
    """One endpoint's distribution, whose results are jets in (predictor, `ancillary`)."""

    family: Family
    ancillary: Floats
    order: int

    def limits(self, y: Floats, eta: Floats) -> tuple[Jet, ...]:
        """A continuous value's normal score, or the two between which a discrete value's lies."""
        cuts = (y - 1, y) if self.family.discrete else (y,)
        return tuple(self.normal_score(cut, eta) for cut in cuts)

    def log_density(self, y: Floats, eta: Floats) -> Jet:
        density = self.family.density(y, eta, self.ancillary, self.order)
        jet = self._constant(density.log)
        for i, slope in enumerate(density.first if self.order > 0 else []):
            jet.parts[1][i] = slope
        for (i, j), second in density.second.items() if self.order > 1 else ():
            jet.parts[2][i, j] = jet.parts[2][j, i] = second
        return jet

    def normal_score(self, cut: Floats, eta: Floats) -> Jet:
        """Φ⁻¹(P(Y <= cut)) for each unit, computed from the smaller tail."""
        family = self.family
        if family.normal_errors:
            return self._standardized(cut, eta)
        scores = self._constant(np.where(cut >= family.limits[1], FAR, -FAR))
        inside = np.flatnonzero(splits_support(family, cut))
        above = family.take(inside).upper_tail(cut[inside], eta[inside], self.ancillary)
        upward = above < (SMALL_UPPER_TAIL if family.discrete else 0.5)
        log_tail = Margin._summed if family.discrete else Margin._integrated
        for direction, units in ((-1, inside[~upward]), (1, inside[upward])):
            if len(units):
                tail = log_tail(self._take(units), cut[units], eta[units], direction)
                scores.put(units, _probit(tail) * -direction)
        return scores

    def _take(self, index: Any) -> Margin:
        return replace(self, family=self.family.take(index))

    def _constant(self, value: Floats) -> Jet:
        return Jet.constant(value, 1 + len(self.ancillary), self.order)

    def _standardized(self, y: Floats, eta: Floats) -> Jet:
        """Normal errors, with log sigma as the only parameter."""
        inverse = np.full_like(eta, np.exp(-self.ancillary[0]))
        z = (y - eta) * inverse
        parts = (z, -np.array([inverse, z]), np.array([[0 * z, inverse], [inverse, z]]))
        return Jet(parts[: self.order + 1])

    def _log_total(self, y: Floats, eta: Floats, log_weights: Floats) -> Jet:
        terms = self._take(np.s_[:, None]).log_density(y, np.broadcast_to(eta[:, None], y.shape))
        weighted = np.where(log_weights > -np.inf, terms.value + log_weights, -np.inf)
        return log_sum(Jet((weighted, *terms.parts[1:])))

    def _summed(self, cut: Floats, eta: Floats, direction: int) -> Jet:
        """The log of a discrete tail, from the cut outwards until the rest is negligible."""
        least, greatest = self.family.limits
        first, end = (cut + 1, greatest) if direction > 0 else (cut, least)
        lengths = np.abs(end - first) + 1
        total = self._constant(np.full(len(cut), -np.inf))
        units: Ints = np.arange(len(cut))
        done = 0
        while len(units):
            if done > MOST_TERMS:
                raise FloatingPointError("a tail is too long to sum")
            affordable = max(TERMS_AT_ONCE // len(units), 1)
            count = int(min(max(done, FIRST_TERMS), affordable, lengths[units].max() - done))
            steps = np.arange(done, done + count)
            y = first[units, None] + direction * np.minimum(steps, lengths[units, None] - 1)
            log_weights = np.where(steps < lengths[units, None], 0, -np.inf)
            added = summed = self._take(units)._log_total(y, eta[units], log_weights)
            if done:
                both = zip(total.take(units).parts, added.parts, strict=True)
                summed = log_sum(Jet(tuple(np.stack(pair, axis=-1) for pair in both)))
            total.put(units, summed)
            done += count
            more = lengths[units] > done
            units, last = units[more], y[more, -1]
            family = self.family.take(units)
            if direction > 0:
                rest = family.upper_tail(last, eta[units], self.ancillary)
            else:
                rest = family.cdf(last - 1, eta[units], self.ancillary)
            # Where the rest underflows, the last term stands in for it.
            log_rest = np.maximum(
                np.log(rest), family.density(last, eta[units], self.ancillary, 0).log
            )
            units = units[log_rest > total.value[units] - NEGLIGIBLE_LOG]
        return total

    def _integrated(self, cut: Floats, eta: Floats, direction: int) -> Jet:
        """The log of a continuous tail, with the rule squeezed into a bounded support."""
        family = self.family
        quartiles = [
            family.quantile(np.full_like(eta, p), eta, self.ancillary) for p in (0.25, 0.75)
        ]
        end = float(family.limits[direction > 0])
        room = np.abs(end - cut)[:, None]
        scale = np.minimum((quartiles[1] - quartiles[0])[:, None], room)
        squeeze = 1 / (1 + scale * DISTANCES / room)
        if np.isfinite(end):
            y = end - direction * room * squeeze
        else:
            y = cut[:, None] + direction * scale * DISTANCES
        log_weights = np.where(y == end, -np.inf, LOG_WEIGHTS + np.log(scale * squeeze**2))
        # A node that has rounded to the end has no weight, and must have no infinite slope.
        return self._log_total(np.where(y == end, cut[:, None], y), eta, log_weights)


def splits_support(family: Family, cut: Floats) -> Bools:
    """Whether values are possible both up to the cut and above it."""
    least, greatest = family.limits
    return (cut < greatest) & (cut >= least if family.discrete else cut > least)


def _probit(log_tail: Jet) -> Jet:
    """Φ⁻¹ of a probability that is given by its log."""
    z = np.maximum(ndtri_exp(log_tail.value), -FAR)
    slope = np.where(z > -FAR, np.exp(log_tail.value - log_pdf(z)), 0)
    return log_tail.through(z, slope, slope * (1 + z * slope))
