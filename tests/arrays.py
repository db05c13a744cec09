"""Small models built from arrays alone, for tests of the mathematics."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jmreport.model.dataset import CENSORED, Dataset, FollowUp, Measurements
from jmreport.model.design import Association, Cause, Endpoint, HazardColumns, Rows, SteadyDesign
from jmreport.model.families import FAMILIES
from jmreport.model.joint import JointModel
from jmreport.model.measurements import measurement_model
from jmreport.model.parameters.structure import Structure


@dataclass(frozen=True)
class Lines:
    """A trajectory whose columns are functions of (subjects, times)."""

    fixed: dict[str, Callable]
    random: dict[str, Callable]
    n_subjects: int

    @property
    def fixed_names(self):
        return tuple(self.fixed)

    @property
    def random_names(self):
        return tuple(self.random)

    @property
    def breaks(self):
        return np.empty((self.n_subjects, 0))

    def design(self, subjects, times):
        def matrix(columns):
            values = np.empty((len(times), len(columns)))
            for k, column in enumerate(columns.values()):
                values[:, k] = column(subjects, times)
            return values

        return Rows(matrix(self.fixed), matrix(self.random), np.zeros(len(times)))

    def held_after(self, time):
        return self


def one(subjects, times):
    return 1.0


def time(subjects, times):
    return times


def endpoint(name, family, n, random=1, link=None, **columns):
    kind = FAMILIES[family]
    instance = kind(link or kind.links[0], 3 * kind.takes_levels)
    fixed = ({"Intercept": one} if kind.takes_intercept else {}) | {"t": time} | columns
    effects = dict([("Intercept", one), ("t", time)][:random])
    return Endpoint(name, instance, measurement_model(instance), Lines(fixed, effects, n), True)


def small_study(families, random=None, causes=1, entry=False, n=40, seed=0, correlated=True):
    """A model and data of the right kind for it. The data need not follow the model."""
    rng = np.random.default_rng(seed)
    frailty, arm = rng.normal(size=n), rng.integers(0, 2, n).astype(float)
    start = rng.uniform(0, 1, n) * rng.integers(0, 2, n) * entry
    end = start + np.minimum(rng.exponential(4 * np.exp(-0.5 * frailty)), rng.uniform(2, 5, n))
    cause = np.where(end - start < 2, rng.integers(0, max(causes, 1), n), CENSORED)
    endpoints, measurements = [], []
    for j, family in enumerate(families):
        unit, visit = np.nonzero(rng.random((n, 6)) < 0.85)
        times = start[unit] + 0.7 * visit
        keep = (times <= end[unit]) & (unit > 0)
        unit, times = unit[keep], times[keep]
        own = 0.7 * frailty + 0.7 * rng.normal(size=n)
        eta = own[unit] + (0.2 + 0.3 * rng.normal(size=n)[unit]) * times
        noisy = eta + rng.logistic(size=len(eta))
        y = {
            "gaussian": eta + 0.5 * rng.normal(size=len(eta)),
            "bernoulli": noisy > 0,
            "ordinal": np.digitize(noisy, [-0.5, 1.0]),
            "poisson": rng.poisson(np.exp(eta)),
            "negative_binomial": rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
        }[family]
        endpoints.append(endpoint(f"y{j}", family, n, 1 if random is None else random[j]))
        measurements.append(Measurements(unit, times, y.astype(float)))
    links = tuple(Association(j, "value") for j in range(len(families)))
    design = SteadyDesign(HazardColumns(arm[:, None], np.zeros(n), np.ones((n, len(links)))))
    hazards = tuple(Cause(f"event{k}", "weibull", ("arm",), design, links) for k in range(causes))
    data = Dataset(
        np.arange(n), tuple(measurements), FollowUp(start, end, cause) if causes else None
    )
    return JointModel(Structure.of(tuple(endpoints), hazards, data, correlated)), data
