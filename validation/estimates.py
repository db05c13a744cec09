"""python -m validation.estimates: bias and coverage under competing risks, slopes and late entry.

Subjects enter in the first two years if they are still event-free.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml
from joblib import cpu_count

from jmreport.parallel import Workers
from validation.files import Tables, planned_from

END = 7.0
TRUTH = {
    "y.Intercept": 0.5,
    "y.t": 0.2,
    "y.sigma": 0.3,
    "sd(y.Intercept)": 0.8,
    "sd(y.t)": 0.25,
    "cor(y.Intercept,y.t)": 0.3,
    "death.Intercept": -3.6,
    "death.arm": -0.4,
    "death.value(y)": 0.6,
    "death.slope(y)": 1.5,
    "death.shape": 1.2,
    "relapse.Intercept": -2.6,
    "relapse.value(y)": -0.3,
    "relapse.shape": 1.1,
}
SPEC = yaml.safe_load("""
jmreport: 1
study: {id: estimates, title: A simulated cohort, version: "1"}
seeds: {master: 0}
data:
  subjects: {file: subjects.csv, id: id}
  visits: {file: visits.csv, id: id, time: t}
endpoints:
  y: {family: gaussian, formula: y ~ t, random: ~ t}
survival:
  entry: entry
  time: years
  status: status
  censored: [none]
  events:
    death: {status: [death], formula: ~ arm, association: {y: [value, slope]}}
    relapse: {status: [relapse], association: {y: [value]}}
""")


def simulate(size: int, rng: np.random.Generator, p: dict[str, float] = TRUTH) -> Tables:
    n, cor = 2 * size, p["cor(y.Intercept,y.t)"]
    first, second = rng.standard_normal((2, n))
    level = p["y.Intercept"] + p["sd(y.Intercept)"] * first
    rise = p["y.t"] + p["sd(y.t)"] * (cor * first + np.sqrt(1 - cor**2) * second)
    arm, grid = rng.integers(0, 2, n), np.linspace(0, END, 701)
    marker = level[:, None] + rise[:, None] * (grid[1:] + grid[:-1]) / 2

    def event_times(event: str) -> list[float]:
        own = p.get(f"{event}.arm", 0) * arm + p.get(f"{event}.slope(y)", 0) * rise
        log = p[f"{event}.Intercept"] + own[:, None] + p[f"{event}.value(y)"] * marker
        cumulative = np.cumsum(np.diff(grid ** p[f"{event}.shape"]) * np.exp(log), axis=1)
        pairs = zip(rng.exponential(size=n), cumulative, strict=True)
        return [np.interp(needed, np.append(0, own), grid, right=np.inf) for needed, own in pairs]

    ends = np.array([event_times("death"), event_times("relapse"), rng.uniform(4, END, n)])
    years, status = ends.min(axis=0), np.array(["death", "relapse", "none"])[ends.argmin(axis=0)]
    entry = rng.uniform(0, 2, n)
    entered = np.flatnonzero(years > entry)[:size]
    times = entry[entered, None] + 0.5 * np.arange(14)
    row, visit = np.nonzero(times <= years[entered, None])
    who, t = entered[row], times[row, visit]
    subjects = {"id": range(n), "arm": arm, "entry": entry, "years": years, "status": status}
    return {
        "subjects": pd.DataFrame(subjects).iloc[entered],
        "visits": {"id": who, "t": t, "y": rng.normal(level[who] + rise[who] * t, p["y.sigma"])},
    }


class Design(NamedTuple):
    spec: dict[str, Any]
    simulate: Callable[[int, np.random.Generator], Tables]
    truth: dict[str, float]


DESIGN = Design(SPEC, simulate, TRUTH)


def _fits(design: Design, size: int, indices: Sequence[int]) -> list[pd.DataFrame]:
    tables = (design.simulate(size, np.random.default_rng([6, k])) for k in indices)
    studies = (planned_from(design.spec, each) for each in tables)
    fits = (planned.fitted().fit for planned in studies)
    return [pd.DataFrame({"estimate": f.estimates, "se": f.standard_errors}, f.names) for f in fits]


def summary(studies: int, size: int, workers: Workers, design: Design = DESIGN) -> pd.DataFrame:
    """A fit that gives no standard error has not covered the truth."""
    found = pd.concat(workers.map("Studies", partial(_fits, design, size), range(studies)))
    errors = found.estimate - found.index.map(design.truth)
    means = found.assign(bias=errors, coverage=errors.abs() < 1.959964 * found.se)
    means = means.assign(no_error=found.se.isna()).groupby(level=0, sort=False).mean()
    return means.assign(bias_in_se=means.bias / means.se)[["bias_in_se", "coverage", "no_error"]]


def main(name: str, designs: dict[str, Design], subjects: int = 1000) -> None:
    parser = argparse.ArgumentParser(prog=f"python -m validation.{name}")
    parser.add_argument("designs", nargs="*", choices=designs, help="default: all")
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--subjects", type=int, default=subjects)
    parser.add_argument("--jobs", type=int, default=cpu_count())
    options = parser.parse_args()
    for each in options.designs or designs:
        found = summary(options.studies, options.subjects, Workers(options.jobs), designs[each])
        print(each, found.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main("estimates", {"late_entry": DESIGN})
