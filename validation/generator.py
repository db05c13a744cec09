"""Simulated trials, by plain NumPy and SciPy. Nothing here comes from jmreport.

200 subjects are seen at years 0 to 4, and miss a tenth of the later visits. A normal marker and a
count have correlated random intercepts, and the marker's true value drives a Weibull hazard. The
count is missing at one visit in twenty.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special, stats

SUBJECTS = 200
VISITS = np.arange(5.0)
END = 5.0


@dataclass(frozen=True)
class Truth:
    """The defaults are the model that the spec states. Each other value departs from it."""

    marker_tails: float = np.inf
    """Degrees of freedom of the marker's errors."""
    count_size: float = np.inf
    """Of a negative binomial."""
    extra_zeros: float = 0.0
    autocorrelation: float = 0.0
    bend: float = 0.0
    """Times (t − 2)², added to the measured marker."""
    spread_growth: float = 0.0
    """Of the log of the marker's error SD, each year."""
    age_effect: float = 0.0
    site_effect: float = 0.0
    dependence: float = 0.0
    """Correlation of the two endpoints' normal scores at one visit. The margins stay right."""
    copula_tails: float = np.inf
    """Degrees of freedom of a t copula with zero correlation. The margins stay right."""
    early_hazard: float = 1.0
    """Multiplies the hazard from year 1 to year 2."""
    leaving: float = 0.0
    """Log odds ratio of withdrawing after a visit, for each unit of the marker seen there."""
    skipping: float = 0.0
    """The same, of missing the next visit."""
    uncounted: float = 0.0
    """The same, of the count being missing at this visit."""


def generate(truth: Truth, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The subject table and the visit table."""
    n, shape = SUBJECTS, (SUBJECTS, len(VISITS))
    arm, site, age = rng.integers(0, 2, n), rng.integers(0, 2, n), rng.normal(60, 10, n).round(1)
    level, rate = (rng.standard_normal((n, 2)) @ np.linalg.cholesky([[1, 0.5], [0.5, 1]]).T).T
    intercept = 0.8 * level - 0.3 * arm
    first, second = _uniforms(truth, rng, shape)
    errors = stats.t.ppf(first, truth.marker_tails) * np.exp(truth.spread_growth * (VISITS - 2))
    omitted = truth.age_effect * (age - 60) / 10 + truth.site_effect * site
    marker = (intercept + omitted)[:, None] + 0.2 * VISITS + truth.bend * (VISITS - 2) ** 2
    marker = marker + 0.5 * errors
    mean = np.exp(1.3 + 0.5 * rate[:, None] + 0.1 * VISITS)
    if np.isfinite(truth.count_size):
        mean = mean * rng.gamma(truth.count_size, 1 / truth.count_size, shape)
    count = stats.poisson.ppf(second, mean) * (rng.random(shape) >= truth.extra_zeros)

    death = _event_times(truth, rng, intercept, arm)
    censoring = np.minimum(rng.exponential(20, n), END)
    if truth.leaving:
        leaves = rng.random(shape) < special.expit(-3 + truth.leaving * marker)
        censoring = np.minimum(censoring, np.where(leaves, VISITS + 0.5, END).min(axis=1))
    years = np.minimum(death, censoring)
    missed = np.zeros(shape, bool)
    missed[:, 1:] = rng.random((n, 4)) < special.expit(-2.2 + truth.skipping * marker[:, :-1])
    subject, visit = np.nonzero(~missed & (years[:, None] >= VISITS))
    count = np.where(
        rng.random(shape) < special.expit(-3 + truth.uncounted * marker), np.nan, count
    )
    subjects = {"id": np.arange(n), "years": years, "died": (death < censoring).astype(int)}
    visits = {"id": subject, "year": VISITS[visit], "marker": marker[subject, visit]}
    return (
        pd.DataFrame(subjects | {"arm": arm, "site": site, "age": age}),
        pd.DataFrame(visits | {"seizures": count[subject, visit]}),
    )


def _uniforms(
    truth: Truth, rng: np.random.Generator, shape: tuple[int, int]
) -> NDArray[np.float64]:
    first, second = rng.standard_normal((2, *shape))
    for k in range(1, shape[1]):
        fresh = np.sqrt(1 - truth.autocorrelation**2) * first[:, k]
        first[:, k] = truth.autocorrelation * first[:, k - 1] + fresh
    second = truth.dependence * first + np.sqrt(1 - truth.dependence**2) * second
    scale = 1.0
    if np.isfinite(truth.copula_tails):
        scale = np.sqrt(truth.copula_tails / rng.chisquare(truth.copula_tails, shape))
    return stats.t.cdf(scale * np.array([first, second]), truth.copula_tails)


def _event_times(
    truth: Truth, rng: np.random.Generator, intercept: NDArray[np.float64], arm: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The hazard is a curve in time times a subject's constant, so one table inverts it."""
    grid = np.linspace(0, END + 1, 6001)
    middle = (grid[1:] + grid[:-1]) / 2
    raised = np.where((middle > 1) & (middle < 2), truth.early_hazard, 1)
    cumulative = np.cumsum(np.diff(grid**1.2) * np.exp(0.2 * middle) * raised)
    relative = np.exp(-2.3 - 0.3 * arm + intercept)
    return np.interp(rng.exponential(size=len(arm)) / relative, np.append(0, cumulative), grid)
