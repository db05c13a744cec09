"""A zero with the chance π, and otherwise a count; `ancillary` is the count's, then logit π."""

from typing import ClassVar, cast

import numpy as np
from scipy.special import expit, log_expit, logit

from jmreport.model.arrays import Floats
from jmreport.model.families.base import Ancillary, Density
from jmreport.model.families.counts import CountFamily
from jmreport.model.families.negative_binomial import NegativeBinomial
from jmreport.model.families.poisson import Poisson


class ZeroInflated(CountFamily):
    """P(Y = y) = π · 1(y = 0) + (1 − π) f(y), where f is the density of the family `count`."""

    count: ClassVar[CountFamily]
    heavy_tails = True

    @property
    def parameters(self) -> tuple[Ancillary, ...]:
        return *self.count.parameters, Ancillary("zero_logit", positive=False, prior=(-1.0, 2.0))

    def start(self, y: Floats) -> tuple[float, Floats]:
        share = max(float(np.mean(y == 0)) / 2, 0.02)
        eta, ancillary = self.count.start(y)
        return eta - float(np.log1p(-share)), np.append(ancillary, logit(share))

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        count = self.count.density(y, eta, ancillary[:-1], order)
        log_odds = np.where(y == 0, ancillary[-1], -np.inf)
        either = np.logaddexp(count.log, log_odds)
        log = either + log_expit(-ancillary[-1])
        if order == 0:
            return Density(log)
        # The chances, given y, that it came from the count and that it is an extra zero.
        counted, extra = np.exp(count.log - either), np.exp(log_odds - either)
        first = [*(counted * slope for slope in count.first), extra - expit(ancillary[-1])]
        if order == 1:
            return Density(log, first)
        last = len(ancillary)
        second = {(last, last): counted * extra - expit(ancillary[-1]) * expit(-ancillary[-1])}
        for i in range(last):
            doubt = extra * first[i]
            second[i, last] = -doubt
            for j in range(i, last):
                second[i, j] = counted * count.second[i, j] + doubt * count.first[j]
        return Density(log, first, second)

    def mean(self, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(expit(-ancillary[-1]) * self.count.mean(eta, ancillary[:-1]))

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        counted = self.count.cdf(y, eta, ancillary[:-1])
        mixed = expit(ancillary[-1]) + expit(-ancillary[-1]) * counted
        return cast(Floats, np.where(y < 0, 0.0, np.minimum(mixed, 1.0)))

    def upper_tail(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        counted = self.count.upper_tail(y, eta, ancillary[:-1])
        return cast(Floats, np.where(y < 0, 1.0, expit(-ancillary[-1]) * counted))

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        within = np.maximum(1 - (1 - p) / expit(-ancillary[-1]), 0)
        return self.count.quantile(within, eta, ancillary[:-1])

    def transition(self, y: Floats, ancillary: Floats) -> tuple[Floats, Floats]:
        return self.count.transition(y, ancillary[:-1])

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        extra = rng.random(eta.shape) < expit(ancillary[-1])
        return np.where(extra, 0.0, self.count.sample(eta, ancillary[:-1], rng))


class ZeroInflatedPoisson(ZeroInflated):
    name = "zero_inflated_poisson"
    count = Poisson("log")


class ZeroInflatedNegativeBinomial(ZeroInflated):
    name = "zero_inflated_negative_binomial"
    count = NegativeBinomial("log")
