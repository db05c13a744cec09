"""Simulated trials with one misfit for each kind of repair. Nothing here comes from jmreport.

Subjects are seen at years 0 to 4, and miss a tenth of the later visits. Each misfit has a size, and
at size zero the spec's model is right.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import yaml
from numpy.typing import NDArray

from validation.files import HEADER

VISITS, END = np.arange(5.0), 5.0
GRID = np.linspace(0, END, 501)
EFFECT = -0.8
"""Of the treatment on the marker's mean at the last visit."""
EARLY = 1.5
"""The time of the risk that is the estimand of a trial with deaths."""

_CHECKS = """
automatic_checks: {}
residuals:
  population: {target: population}
  conditional: {target: conditional}
"""
_MARKER = """
residuals:
  population: {target: population, against: [time, fitted, age], by: [arm, site]}
  conditional: {target: conditional}
endpoints:
  y: {family: gaussian, formula: y ~ t * arm + site, random: ~ 1}
estimands:
  effect: {kind: mean, endpoint: y, treatment: arm, reference: 0, times: [4]}
"""
_COUNT = """
endpoints:
  count: {family: poisson, formula: count ~ t + arm, random: ~ 1}
"""
_TWO = """
dependence: independent
endpoints:
  y: {family: gaussian, formula: y ~ t * arm, random: ~ 1}
  z: {family: gaussian, formula: z ~ t, random: ~ 1}
associations:
  population: {target: population}
"""
_DEATHS = f"""
endpoints:
  y: {{family: gaussian, formula: y ~ t * arm, random: ~ 1}}
survival:
  time: years
  status: died
  censored: [0]
  events:
    death: {{status: [1], formula: ~ arm}}
estimands:
  effect: {{kind: risk, event: death, treatment: arm, reference: 0, times: [{EARLY}]}}
"""
SPECS: dict[str, dict[str, Any]] = {
    name: yaml.safe_load(HEADER) | yaml.safe_load(_CHECKS) | yaml.safe_load(text)
    for name, text in {"marker": _MARKER, "count": _COUNT, "two": _TWO, "deaths": _DEATHS}.items()
}
SUBJECTS = {"marker": 120, "count": 120, "two": 120, "deaths": 200}


def simulate(
    design: str, sizes: Mapping[str, float], rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """`sizes` is by kind of repair. Under `withdrawal`, high values make a subject leave, and more
    so with treatment."""
    size, n, t = defaultdict(float, sizes), SUBJECTS[design], VISITS
    arm, site = rng.integers(0, 2, (2, n, 1))
    age, level, slope, other = rng.standard_normal((4, n, 1))
    errors = rng.standard_normal((n, len(t)))
    for k in range(1, len(t)):
        rho = size["serial_correlation"]
        errors[:, k] = rho * errors[:, k - 1] + np.sqrt(1 - rho**2) * errors[:, k]
    if size["heavy_tails"]:
        df = 1 / size["heavy_tails"]
        errors /= np.sqrt(rng.chisquare(df, errors.shape) / df)
    y = level + 0.3 * t + EFFECT * arm * t / t[-1] + 0.5 * site * (design == "marker")
    y += size["time_trend"] * (t - 2) ** 2 + size["covariate"] * age
    y += size["interaction"] * site * (t - 2) + size["random_slope"] * slope * t
    y += errors * np.exp(size["spread"] * (t - 2))
    y = np.maximum(y, np.quantile(y, size["limit"]))
    y = np.exp(2 + size["transformation"] * y) if size["transformation"] else 20 + y
    other = size["dependence"] * level + np.sqrt(1 - size["dependence"] ** 2) * other
    z = other + 0.1 * t + rng.standard_normal(errors.shape)
    mean = np.exp(1.3 + 0.5 * level + 0.1 * t - 0.3 * arm)
    if size["overdispersion"]:
        mean *= rng.gamma(1 / size["overdispersion"], size["overdispersion"], mean.shape)
    count = rng.poisson(mean) * (rng.random(mean.shape) >= size["zero_inflation"])

    attends = (rng.random(y.shape) > 0.1) | (t == 0)
    worse = y - 20 - 0.3 * t
    leaves = attends & (
        rng.random(y.shape) < size["withdrawal"] * (0.3 + 0.7 * arm) * (worse > 0.5)
    )
    years = np.where(leaves, t + rng.random(y.shape), END).min(axis=1)
    died = np.full(n, False)
    if design == "deaths":
        cumulative = _cumulative_hazard(size, arm, level)
        pairs = zip(rng.exponential(size=n), cumulative, strict=True)
        death = np.array([np.interp(e, own, GRID, right=np.inf) for e, own in pairs])
        years, died = np.minimum(years, death), death < years
    who, visit = np.nonzero(made := attends & (t <= years[:, None]))
    subjects = {"id": np.arange(n), "years": years, "died": 1 * died, "arm": arm[:, 0]}
    subjects |= {"site": site[:, 0], "age": (60 + 10 * age[:, 0]).round(1)}
    visits = {"id": who, "t": t[visit], "y": y[made].round(2), "z": z[made], "count": count[made]}
    return {"subjects.csv": pd.DataFrame(subjects), "visits.csv": pd.DataFrame(visits)}


def true_effect(design: str, sizes: Mapping[str, float]) -> float:
    """Where nothing but the hazard's own shape departs, or the marker keeps its mean."""
    if design != "deaths":
        return EFFECT
    cumulative = _cumulative_hazard(defaultdict(float, sizes), np.array([[0], [1]]), 0.0)
    untreated, treated = (np.exp(-np.interp(EARLY, GRID, own)) for own in cumulative)
    return float(untreated - treated)


def _cumulative_hazard(
    size: Mapping[str, float], arm: NDArray[np.int_], level: NDArray[np.float64] | float
) -> NDArray[np.float64]:
    time = (GRID[1:] + GRID[:-1]) / 2
    logs = -1.9 - 0.3 * arm + size["association"] * level + size["baseline"] * np.sin(1.8 * time)
    logs = logs + size["changing_effect"] * (arm - 0.5) * (time - 2)
    return np.cumulative_sum(np.diff(GRID**1.2) * np.exp(logs), axis=1, include_initial=True)
