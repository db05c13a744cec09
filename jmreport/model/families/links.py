"""Distribution functions G, the inverse links of probabilities and proportions."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy import special

from jmreport.model.arrays import LOG_TWO_PI, Bools, Floats

# Keeps exp(x), and its square, finite where the probability has long been zero.
LARGEST_EXPONENT = 300.0


class Link(ABC):
    """An inverse link G, which is the distribution function of some variable X.

    Where `mirrored` is true, a method uses the distribution of −X, so 1 − G(x) is its CDF at −x.
    `spread` is the rough SD of X.
    """

    spread: ClassVar[float]

    @abstractmethod
    def cdf(self, x: Floats) -> Floats: ...

    @abstractmethod
    def quantile(self, p: Floats) -> Floats: ...

    @abstractmethod
    def log_cdf(self, x: Floats, mirrored: Bools | bool) -> Floats: ...

    @abstractmethod
    def log_pdf(self, x: Floats) -> Floats: ...

    @abstractmethod
    def log_pdf_slope(self, x: Floats) -> Floats: ...

    def upper_tail(self, x: Floats) -> Floats:
        return self.cdf(-x)

    def log_cdf_slopes(self, x: Floats, mirrored: Bools | bool, order: int) -> list[Floats]:
        """`log_cdf`, then its derivatives up to `order`."""
        parts = [self.log_cdf(x, mirrored)]
        if order > 0:
            parts.append(np.exp(self.log_pdf(x) - parts[0]))
        if order > 1:
            parts.append(parts[1] * (self.log_pdf_slope(x) - parts[1]))
        return parts

    def log_between(
        self, bottom: Floats, top: Floats, eta: Floats, order: int
    ) -> tuple[Floats, list[Floats]]:
        """log(G(top − eta) − G(bottom − eta)). With it, up to `order`: its derivatives by top and
        by bottom, and then by top twice, by bottom twice and by both."""
        lower, upper = bottom - eta, top - eta
        # Mirror into the left tail, where the difference of two probabilities keeps its digits.
        mirrored = upper > -lower
        log_outer = self.log_cdf(np.minimum(upper, -lower), mirrored)
        log_inner = self.log_cdf(np.minimum(lower, -upper), mirrored)
        log, slopes = log_outer + np.log(-np.expm1(log_inner - log_outer)), []
        if order > 0:
            slopes = [np.exp(self.log_pdf(upper) - log), -np.exp(self.log_pdf(lower) - log)]
        if order > 1:
            pairs = list(zip((upper, lower), slopes, strict=True))
            slopes += [d * (self.log_pdf_slope(x) - d) for x, d in pairs] + [-slopes[0] * slopes[1]]
        return log, slopes

    def both_sides(self, x: Floats, order: int) -> list[tuple[Floats, Floats]]:
        """log G(x) and log(1 − G(x)), then their derivatives in x up to `order`."""
        sides = self.log_cdf_slopes(x, False, order), self.log_cdf_slopes(-x, True, order)
        return [(a, -b if k == 1 else b) for k, (a, b) in enumerate(zip(*sides, strict=True))]

    def located(self, share: Floats, size: Floats) -> tuple[Floats, Floats]:
        """G⁻¹ of a share of `size` trials, and its rough SD."""
        x = self.quantile(share)
        width = np.sqrt(share * (1 - share) / size) * np.exp(-self.log_pdf(x))
        return x, np.minimum(width, self.spread)


class Logit(Link):
    spread = 1.8

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(np.minimum(-x, 700.0))))

    def quantile(self, p: Floats) -> Floats:
        return np.asarray(special.logit(p))

    def log_cdf(self, x: Floats, mirrored: Bools | bool) -> Floats:
        return self.log_cdf_slopes(x, mirrored, 0)[0]

    def log_pdf(self, x: Floats) -> Floats:
        return 2 * self.log_cdf(x, False) - x

    def log_pdf_slope(self, x: Floats) -> Floats:
        return np.asarray(np.tanh(-0.5 * x))

    def log_cdf_slopes(self, x: Floats, mirrored: Bools | bool, order: int) -> list[Floats]:
        # This is the innermost loop of most studies, so it works in place. A log density needs only
        # absolute precision, and `log1p` takes three times as long as `log`.
        odds = np.asarray(-x)
        too_far = odds.max(initial=0) > LARGEST_EXPONENT
        np.exp(np.minimum(odds, LARGEST_EXPONENT) if too_far else odds, out=odds)
        chance = np.asarray(1 + odds)
        np.divide(1, chance, out=chance)
        slopes = [np.multiply(odds, chance, out=odds)] if order else []
        if order > 1:
            slopes.append(-odds * chance)
        log = np.log(chance, out=chance)
        if too_far:
            log += np.minimum(x + LARGEST_EXPONENT, 0)
        return [log, *slopes]

    def log_between(
        self, bottom: Floats, top: Floats, eta: Floats, order: int
    ) -> tuple[Floats, list[Floats]]:
        """The difference is G(top − eta) G(eta − bottom) (1 − exp(bottom − top)), whose last factor
        holds still. One exponential and one log serve both of the others."""
        reach = (np.max(each, initial=0) for each in (np.abs(eta), bottom, -top))
        if max(reach) > LARGEST_EXPONENT:
            return super().log_between(bottom, top, eta, order)
        odds, share, slopes = np.exp(eta), -np.expm1(bottom - top), []
        above, below = np.exp(-top) * odds, np.exp(bottom) / odds
        over_above, over_below = 1 + above, 1 + below
        if order > 0:
            above, below, rise = above / over_above, below / over_below, 1 / share - 1
            slopes = [above + rise, -rise - below]
        if order > 1:
            both = rise / share + np.zeros(above.shape)
            slopes += [-above / over_above - both, -below / over_below - both, both]
        over_above *= over_below
        return np.log(share / over_above), slopes


class Probit(Link):
    spread = 1.0

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(special.ndtr(x))

    def quantile(self, p: Floats) -> Floats:
        return np.asarray(special.ndtri(p))

    def log_cdf(self, x: Floats, mirrored: Bools | bool) -> Floats:
        return np.asarray(special.log_ndtr(x))

    def log_pdf(self, x: Floats) -> Floats:
        return np.asarray(-0.5 * (x * x + LOG_TWO_PI))

    def log_pdf_slope(self, x: Floats) -> Floats:
        return -x


class ComplementaryLogLog(Link):
    """G(x) = 1 − exp(−exp(x)), which is not symmetric."""

    spread = 1.0

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(-np.expm1(-_exp(x)))

    def upper_tail(self, x: Floats) -> Floats:
        return np.asarray(np.exp(-_exp(x)))

    def quantile(self, p: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(-np.log1p(-p)))

    def log_cdf(self, x: Floats, mirrored: Bools | bool) -> Floats:
        # Below −40, log G(x) is x to the last digit.
        plain = np.log(self.cdf(np.maximum(x, -40))) + np.minimum(x + 40, 0)
        return np.where(mirrored, -_exp(-x), plain)

    def log_pdf(self, x: Floats) -> Floats:
        return x - _exp(x)

    def log_pdf_slope(self, x: Floats) -> Floats:
        return 1 - _exp(x)

    def log_cdf_slopes(self, x: Floats, mirrored: Bools | bool, order: int) -> list[Floats]:
        rate = _exp(-x)
        plain = super().log_cdf_slopes(x, False, order)
        return [np.where(mirrored, rate * (-1) ** (k + 1), part) for k, part in enumerate(plain)]


def _exp(x: Floats) -> Floats:
    return np.asarray(np.exp(np.minimum(x, LARGEST_EXPONENT)))


LINKS: dict[str, Link] = {"logit": Logit(), "probit": Probit(), "cloglog": ComplementaryLogLog()}
