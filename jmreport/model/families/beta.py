"""Proportions with mean μ = G(eta) and variance μ(1 − μ)/(1 + phi); `ancillary` is log phi."""

import numpy as np
from scipy.special import betainc, betaincc, betaincinv, digamma, gammaln

from jmreport.model.arrays import Floats
from jmreport.model.families.base import SMALLEST_VALUE, Ancillary, Density, Family
from jmreport.model.families.links import LINKS
from jmreport.model.families.special import trigamma

LARGEST_VALUE = float(np.nextafter(1.0, 0.0))


class Beta(Family):
    """f(y) = y^(a − 1) (1 − y)^(b − 1) / B(a, b), where a = μ phi and b = (1 − μ) phi."""

    name = "beta"
    links = tuple(LINKS)
    support = "numbers strictly between 0 and 1"
    remedy = (
        "Correct the value. Divide a percentage by 100; model successes out of trials as binomial; "
        "or move a true 0 or 1 inwards in the formula, as in I(0.005 + 0.99 * y)."
    )
    discrete = False
    parameters = (Ancillary("phi", prior=(2.5, 2.0), scale=True),)
    limits = (0.0, 1.0)

    def start(self, y: Floats) -> tuple[float, Floats]:
        mean = np.asarray(y.mean())
        return float(LINKS[self.link].quantile(mean)), np.log([mean * (1 - mean) / y.var()])

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        link, phi = LINKS[self.link], np.exp(ancillary[0])
        sides = link.both_sides(eta, order)
        a, b = (np.exp(ancillary[0] + side) for side in sides[0])
        log_y, log_rest = np.log(y), np.log1p(-y)
        # Γ(a) = Γ(a + 1) / a takes the poles out, which matters where μ underflows.
        by_link = [np.add(*pair) for pair in sides]
        log = by_link[0] + (a - 1) * log_y + (b - 1) * log_rest - gammaln(a + 1) - gammaln(b + 1)
        log += gammaln(phi) + 2 * ancillary[0]
        if order == 0:
            return Density(log)
        d_a, d_b = log_y - digamma(a + 1), log_rest - digamma(b + 1)
        rate = np.exp(ancillary[0] + link.log_pdf(eta))
        d_eta, d_phi = rate * (d_a - d_b), phi * digamma(phi) + a * d_a + b * d_b
        first = [by_link[1] + d_eta, d_phi + 2]
        if order == 1:
            return Density(log, first)
        # Minus the derivatives of d_a in a, and of d_b in b.
        d2_a, d2_b = trigamma(a + 1), trigamma(b + 1)
        second = {
            (0, 0): by_link[2] + d_eta * link.log_pdf_slope(eta) - rate**2 * (d2_a + d2_b),
            (0, 1): d_eta + rate * (b * d2_b - a * d2_a),
            (1, 1): d_phi + phi**2 * trigamma(phi) - a * a * d2_a - b * b * d2_b,
        }
        return Density(log, first, second)

    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        return LINKS[self.link].cdf(eta)

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(betainc(*self._shapes(eta, ancillary), np.clip(y, 0, 1)))

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        a, b, y = np.broadcast_arrays(*self._shapes(eta, ancillary), np.clip(y, 0, 1))
        tail = np.asarray(betainc(b, a, 1 - y), float)
        # betaincc is much slower, and needed only where 1 − y loses the digits of y.
        small = y < 1e-4
        tail[small] = betaincc(a[small], b[small], y[small])
        return tail

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return _inside(np.asarray(betaincinv(*self._shapes(eta, ancillary), p), float))

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        # Near 0, P(Y <= y) is about yᵃ, so it falls where a is 1 / |log y|, not where μ is y.
        phi = np.exp(ancillary[0])
        a, b = phi * y + 1 / (1 - np.log(y)), phi * (1 - y) + 1 / (1 - np.log1p(-y))
        return LINKS[self.link].located(a / (a + b), a + b)

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        return _inside(rng.beta(*self._shapes(eta, ancillary)))

    def _shapes(self, eta: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        link, phi = LINKS[self.link], np.exp(ancillary[0])
        a, b = phi * link.cdf(eta), phi * link.upper_tail(eta)
        return np.maximum(a, SMALLEST_VALUE), np.maximum(b, SMALLEST_VALUE)


def _inside(y: Floats) -> Floats:
    """A draw can round to 0 or 1, where the density cannot be computed."""
    return np.clip(y, SMALLEST_VALUE, LARGEST_VALUE)
