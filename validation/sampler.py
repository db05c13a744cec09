"""python -m validation.sampler: simulation-based calibration of the posterior sampler.

Parameters are drawn from their priors, and a study of 30 subjects from each draw. If the sampler
is right, each true value's rank among the posterior draws is uniform.
"""

import argparse
from collections.abc import Sequence

import numpy as np
import pandas as pd
import yaml
from joblib import cpu_count
from scipy import special, stats

from jmreport.engine.posterior import with_posterior
from jmreport.parallel import Workers
from validation.files import Tables, planned_from

SUBJECTS, KEPT, THINNING, BINS = 30, 49, 4, 10
CORRELATION = "cor(marker.Intercept,sign.Intercept)"
PRIORS = {
    "marker.Intercept": ("normal", 0, 1),
    "marker.t": ("normal", 0, 0.2),
    "marker.sigma": ("lognormal", -0.7, 0.3),
    "sign.Intercept": ("normal", 0, 0.7),
    "sd(marker.Intercept)": ("half_normal", 1),
    "sd(sign.Intercept)": ("half_normal", 1),
    "correlations": ("lkj", 2),
    "death.Intercept": ("normal", -1.7, 0.4),
    "death.value(marker)": ("normal", 0.5, 0.4),
    "death.shape": ("lognormal", 0, 0.25),
}
SPEC = """
jmreport: 1
study: {id: calibration, title: A small simulated trial, version: "1"}
data:
  subjects: {file: subjects.csv, id: id}
  visits: {file: visits.csv, id: id, time: t}
endpoints:
  marker: {family: gaussian, formula: marker ~ t, random: ~ 1}
  sign: {family: bernoulli, formula: sign ~ 1, random: ~ 1}
survival:
  time: years
  status: died
  censored: [0]
  events: {death: {status: [1], association: {marker: [value]}}}
"""


def from_priors(rng: np.random.Generator) -> dict[str, float]:
    draw = {
        "normal": rng.normal,
        "lognormal": rng.lognormal,
        "half_normal": lambda scale: abs(rng.normal(0, scale)),
        "lkj": lambda shape: 2 * rng.beta(shape, shape) - 1,
    }
    truth = {name: draw[kind](*arguments) for name, (kind, *arguments) in PRIORS.items()}
    truth[CORRELATION] = truth.pop("correlations")
    return truth


def simulate(p: dict[str, float], rng: np.random.Generator) -> Tables:
    first, second = rng.standard_normal((2, SUBJECTS))
    level = p["marker.Intercept"] + p["sd(marker.Intercept)"] * first
    second = p[CORRELATION] * first + np.sqrt(1 - p[CORRELATION] ** 2) * second
    chance = special.expit(p["sign.Intercept"] + p["sd(sign.Intercept)"] * second)

    grid, link = np.linspace(0, 2, 4001) ** 2, p["death.value(marker)"]
    drift = np.exp(link * p["marker.t"] * (grid[1:] + grid[:-1]) / 2)
    cumulative = np.append(0, np.cumsum(np.diff(grid ** p["death.shape"]) * drift))
    needed = rng.exponential(size=SUBJECTS) / np.exp(p["death.Intercept"] + link * level)
    years = np.interp(needed, cumulative, grid)

    who, t = np.nonzero(years[:, None] >= np.arange(4))
    marker = rng.normal(level[who] + p["marker.t"] * t, p["marker.sigma"])
    return {
        "subjects": {"id": range(SUBJECTS), "years": years, "died": 1 * (years < 4)},
        "visits": {"id": who, "t": t, "marker": marker, "sign": rng.binomial(1, chance[who])},
    }


def one_study(index: int) -> dict[str, int]:
    """Each true value's rank, or nothing where there is no posterior."""
    rng = np.random.default_rng([5, index])
    truth = from_priors(rng)
    priors = {
        name: f"{kind}({', '.join(map(str, rest))})" for name, (kind, *rest) in PRIORS.items()
    }
    posterior = {"chains": 1, "draws": KEPT * THINNING, "priors": priors}
    spec = yaml.safe_load(SPEC) | {"seeds": {"master": index}, "posterior": posterior}
    planned = planned_from(spec, simulate(truth, rng))
    study = with_posterior(planned.fitted(), planned.posterior, Workers())[0]
    if study.posterior is None:
        return {}
    draws = zip(study.fit.names, study.posterior.reported[:, 0, ::THINNING], strict=True)
    return {name: np.sum(values < truth[name]) for name, values in draws}


def _studies(indices: Sequence[int]) -> list[dict[str, int]]:
    return [one_study(index) for index in indices]


def ranks(studies: int, workers: Workers) -> pd.DataFrame:
    return pd.DataFrame(workers.map("Studies", _studies, range(studies)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.sampler")
    parser.add_argument("--studies", type=int, default=500)
    every = ranks(parser.parse_args().studies, Workers(cpu_count()))
    found = every.dropna().astype(int)
    print(f"{len(found)} of {len(every)} studies have a posterior. Ranks in {BINS} bins:")
    for name, column in found.items():
        counts = np.bincount(column * BINS // (KEPT + 1), minlength=BINS)
        print(f"{name:38} {counts}  p = {stats.chisquare(counts).pvalue:.3f}")


if __name__ == "__main__":
    main()
