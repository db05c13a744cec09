"""Each family's law from SciPy, and a trial drawn from it. Nothing here comes from jmreport."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

INVERSE_LINKS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "logit": special.expit,
    "probit": stats.norm.cdf,
    "cloglog": stats.gumbel_l.cdf,
}
# By family: the intercept, and the own parameters with the positive ones as logs.
TRUTH = {
    "gaussian": (0.6, np.log([0.8])),
    "student_t": (2.0, np.log([0.5, 4])),
    "gamma": (1.0, np.log([4])),
    "beta": (-0.9, np.log([15])),
    "bernoulli": (-0.6, []),
    "binomial": (-0.8, []),
    "ordinal": (0.0, [-1.0, 0.2]),
    "zero_inflated_poisson": (1.2, [-1.0]),
    "zero_inflated_negative_binomial": (1.5, [np.log(3), -1.0]),
}


@dataclass
class ZeroInflated:
    count: Any
    share: float

    def cdf(self, y):
        return self.share * (y >= 0) + (1 - self.share) * self.count.cdf(y)

    def sf(self, y):
        return self.share * (y < 0) + (1 - self.share) * self.count.sf(y)

    def logpmf(self, y):
        return np.log(self.share * (y == 0) + (1 - self.share) * self.count.pmf(y) + 1e-300)

    def ppf(self, p):
        return self.count.ppf(np.maximum((p - self.share) / (1 - self.share), 1e-300))

    def mean(self):
        return (1 - self.share) * self.count.mean()


@dataclass
class Levels:
    cumulative: np.ndarray

    def cdf(self, y):
        return 1 - sum((y == k) * (1 - p) for k, p in enumerate(self.cumulative)) - (y < 0)

    def logpmf(self, y):
        return np.log(self.cdf(y) - self.cdf(y - 1) + 1e-300)

    def ppf(self, p):
        return np.sum(self.cumulative < p, axis=0)

    def mean(self):
        return np.sum(1 - self.cumulative, axis=0)


def law(name, link, eta, own, trials=None):
    if name == "ordinal":
        return Levels(np.array([INVERSE_LINKS[link](threshold - eta) for threshold in own]))
    if name.startswith("zero_inflated_"):
        count = law(name.removeprefix("zero_inflated_"), link, eta, own[:-1])
        return ZeroInflated(count, special.expit(own[-1]))
    mu, own = INVERSE_LINKS[link](eta), np.exp(own)
    return {
        "gaussian": lambda: stats.norm(mu, own[0]),
        "student_t": lambda: stats.t(own[1], mu, own[0]),
        "gamma": lambda: stats.gamma(own[0], scale=mu / own[0]),
        "beta": lambda: stats.beta(mu * own[0], (1 - mu) * own[0]),
        "bernoulli": lambda: stats.bernoulli(mu),
        "binomial": lambda: stats.binom(trials, mu),
        "poisson": lambda: stats.poisson(mu),
        "negative_binomial": lambda: stats.nbinom(own[0], own[0] / (own[0] + mu)),
    }[name]()


def trial(name, link, n=80, sd=0.5, seed=0, truth=None):
    """Five visits a subject, with an offset `o` and trials `n` that differ by row."""
    rng = np.random.default_rng(seed)
    subject, t = np.repeat(np.arange(n), 5), np.tile(np.arange(5) / 2, n)
    arm, offset = subject % 2, rng.uniform(-0.3, 0.3, len(t)).round(2)
    trials = rng.integers(3, 15, len(t))
    intercept, own = truth or TRUTH[name]
    eta = intercept - 0.2 * t + 0.3 * arm + offset + sd * rng.normal(size=n)[subject]
    y = law(name, link, eta, own, trials).ppf(rng.random(len(t)))
    return pd.DataFrame({"id": subject + 1, "t": t, "arm": arm, "o": offset, "n": trials, "y": y})
