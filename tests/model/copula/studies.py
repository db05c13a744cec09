"""Copula studies with known parameters, and a likelihood for them written with SciPy alone."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import stats

from jmreport.model.copula import CopulaModel
from jmreport.model.dataset import Dataset, Measurements
from jmreport.model.design import Endpoint
from jmreport.model.families import FAMILIES
from jmreport.model.measurements import measurement_model
from jmreport.model.parameters.jacobian import jacobian, reported_values
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.rules import Rule
from tests.arrays import Lines, one

TRUTH = {
    "gaussian": {"Intercept": 3.0, "x": -1.0, "sigma": 2.0},
    "bernoulli": {"Intercept": -0.4, "x": 0.7},
    "ordinal": {"threshold1": -1.0, "threshold2": 0.2, "threshold3": 1.5, "x": 0.5},
    "poisson": {"Intercept": 1.0, "x": 0.4},
    "negative_binomial": {"Intercept": 1.5, "x": -0.3, "size": 2.0},
}
LOADINGS = np.array([0.85, 0.7, -0.6, 0.75, 0.5, -0.4])


def family_of(name, link=None):
    kind = FAMILIES[name]
    return kind(link or kind.links[0], 4 * kind.takes_levels)


def model_of(families, y, x=None, names=None):
    """`y` is (units, endpoints), with NaN for a missing cell."""
    endpoints, measurements = [], []
    for j, family in enumerate(families):
        columns = {"Intercept": one} if family.takes_intercept else {}
        if x is not None:
            columns["x"] = lambda subjects, times: x[subjects]
        name = names[j] if names else f"y{j}"
        endpoints.append(
            Endpoint(name, family, measurement_model(family), Lines(columns, {}, len(y)), False)
        )
        units = np.flatnonzero(~np.isnan(y[:, j]))
        measurements.append(Measurements(units, np.zeros(len(units)), y[units, j].astype(float)))
    data = Dataset(np.arange(len(y)), tuple(measurements), None)
    return CopulaModel(Structure.of(tuple(endpoints), (), data, True)), data


def with_values(data, subjects, y):
    held = [np.flatnonzero(~np.isnan(column)) for column in y.T]
    rows = (Measurements(u, np.zeros(len(u)), y[u, j]) for j, u in enumerate(held))
    return replace(data, subjects=np.asarray(subjects), measurements=tuple(rows))


def law(family, x):
    """SciPy's distribution of one endpoint at TRUTH."""
    truth = TRUTH[family]
    eta = truth.get("Intercept", 0) + truth["x"] * x
    if family == "gaussian":
        return stats.norm(eta, truth["sigma"])
    if family == "bernoulli":
        return stats.bernoulli(stats.logistic.cdf(eta))
    if family == "poisson":
        return stats.poisson(np.exp(eta))
    if family == "negative_binomial":
        return stats.nbinom(truth["size"], truth["size"] / (truth["size"] + np.exp(eta)))
    return CumulativeLogit(np.array([-np.inf, *list(truth.values())[:3], np.inf]), eta)


@dataclass
class CumulativeLogit:
    thresholds: np.ndarray
    eta: np.ndarray

    def cdf(self, y):
        return stats.logistic.cdf(self.thresholds[int(y) + 1] - self.eta)

    def ppf(self, p):
        return np.digitize(self.eta + stats.logistic.ppf(p), self.thresholds[1:-1])


class Study:
    def __init__(self, families, n, missing=0.0, seed=0):
        rng = np.random.default_rng(seed)
        self.families, size = families, len(families)
        self.correlation = np.outer(LOADINGS, LOADINGS)[:size, :size]
        np.fill_diagonal(self.correlation, 1)
        self.x = rng.normal(0.3, 1, n)
        p = stats.norm.cdf(np.linalg.cholesky(self.correlation) @ rng.normal(size=(size, n)))
        self.y = np.array([law(f, self.x).ppf(p[j]) for j, f in enumerate(families)], float).T
        self.y[rng.random(self.y.shape) < missing] = np.nan
        self.model, self.data = model_of([family_of(f) for f in families], self.y, self.x)
        self.truth = {
            f"y{j}.{name}": value
            for j, f in enumerate(families)
            for name, value in TRUTH[f].items()
        } | {f"cor(y{i},y{j})": self.correlation[i, j] for i, j in combinations(range(size), 2)}
        self.theta = theta_at(self.model, self.data, self.truth)

    def rule(self, rung):
        return Rule((rung,) * len(self.model.start(self.data)[1].rungs), self.theta)

    def log_likelihood(self, x, y):
        """Of one unit at TRUTH."""
        laws = [law(family, x) for family in self.families]
        held = np.flatnonzero(~np.isnan(y))
        known = [j for j in held if self.families[j] == "gaussian"]
        boxed = [j for j in held if j not in known]
        r, log = self.correlation, 0.0
        z = np.array([(y[j] - laws[j].mean()) / laws[j].std() for j in known])
        if known:
            log += stats.multivariate_normal(cov=r[np.ix_(known, known)]).logpdf(z)
            log -= sum(np.log(laws[j].std()) for j in known)
        if boxed:
            slopes = r[np.ix_(boxed, known)] @ np.linalg.inv(r[np.ix_(known, known)])
            left = r[np.ix_(boxed, boxed)] - slopes @ r[np.ix_(known, boxed)]
            lower, upper = (stats.norm.ppf([laws[j].cdf(y[j] - k) for j in boxed]) for k in (1, 0))
            normal = stats.multivariate_normal(
                slopes @ z, left, seed=1, abseps=1e-9, releps=1e-9, maxpts=20_000
            )
            log += np.log(normal.cdf(upper, lower_limit=lower))
        return log


def theta_at(model, data, values):
    """Solve reported(θ) = values."""
    theta = model.start(data)[0]
    target = np.array([values[name] for name in model.reported(theta)])
    for _ in range(60):
        gap = target - reported_values(model.reported, theta)
        theta = theta + np.clip(np.linalg.solve(jacobian(model.reported, theta), gap), -1, 1)
        if np.abs(gap).max() < 1e-13:
            return theta
    raise AssertionError("these values are outside the model")
