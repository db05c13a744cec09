"""Simulated trials, by plain NumPy and SciPy. Nothing here comes from jmreport.

200 subjects are seen at years 0 to 4, and miss a tenth of the later visits. A normal marker and a
count have correlated random intercepts, and the marker's true value drives a Weibull hazard. The
count is missing at one visit in twenty.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special, stats

SUBJECTS = 200
VISITS = np.arange(5.0)
END, RETEST_AFTER = 5.0, 0.1
GRID = np.linspace(0, END, 501)

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Truth:
    """The defaults are the model that the spec states. Each other value departs from it."""

    marker_tails: float = np.inf
    """Degrees of freedom of the marker's errors."""
    count_size: float = np.inf
    """Of a negative binomial."""
    extra_zeros: float = 0.0
    autocorrelation: float = 0.0
    """Of the marker's errors a year apart. It falls exponentially with the time between them."""
    noise: float = 0.0
    """The share of their variance that is independent all the same."""
    echo: float = 0.0
    """The correlation of the errors at years 1 and 3, and minus that of those at years 2 and 4."""
    floor: float = -np.inf
    ceiling: float = np.inf
    """A marker beyond either is recorded there."""
    exponentiated: bool = False
    """The marker's mean is the exponential of the predictor that the hazard follows."""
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
    classes: float = 0.0
    """The share of the variance of the marker's intercept that lies between two equal classes."""
    early_hazard: float = 1.0
    """Multiplies the hazard from year 1 to year 2."""
    crossing: float = 1.0
    """Unless it is 1, this is the arm's hazard ratio up to year 2, and its inverse after that."""
    switching: float = 1.0
    """Unless it is 1, two thirds are due to switch at a visit, and this is its hazard ratio."""
    association: Callable[[Array, Array], Array] = lambda marker, time: marker
    """What the marker's true value adds to the log hazard."""
    count_association: float = 0.0
    """The same, for each unit of the count's log mean."""
    terminal_rise: float = 0.0
    """Added to the marker that is measured in the year before a death."""
    log_hazard: float = -2.3


@dataclass(frozen=True)
class Seen:
    """What a rule may look at: (subjects, visits), of which only the visits made are used."""

    marker: Array
    change: Array
    """Since the last visit made, and zero at the first."""
    arm: Array


Rule = Callable[[Seen], Array | float]


@dataclass(frozen=True)
class Conduct:
    """Each rule gives a chance at each visit. The model stays right under any of them."""

    withdraws: Rule = lambda seen: 0.0
    """Before the next visit, which also ends follow-up."""
    stops: Rule = lambda seen: 0.0
    """Makes no more visits, but is still followed."""
    retested: Rule = lambda seen: 0.0
    uncounted: Rule = lambda seen: 0.05
    visit_at_death: float = 0.0


def generate(
    truth: Truth, conduct: Conduct, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The subject table and the visit table."""
    n, shape = SUBJECTS, (SUBJECTS, len(VISITS))
    arm, site, age = rng.integers(0, 2, n), rng.integers(0, 2, n), rng.normal(60, 10, n).round(1)
    level = np.sqrt(1 - truth.classes) * rng.standard_normal(n)
    level += np.sqrt(truth.classes) * rng.choice([-1, 1], n)
    intercept, rate = (
        0.8 * level - 0.3 * arm,
        0.5 * (0.5 * level + 0.75**0.5 * rng.standard_normal(n)),
    )
    switch = np.full((n, 1), np.inf)
    if truth.switching != 1:
        switch = rng.choice([*VISITS[1:], np.inf, np.inf], (n, 1))
    death = _event_times(truth, rng, intercept, rate, arm, switch)

    # Columns: the scheduled visits, a retest after each, and a visit at death.
    times = np.column_stack(
        [np.tile([*VISITS, *VISITS + RETEST_AFTER], (n, 1)), death.clip(0, END)]
    )
    first, second = _uniforms(truth, rng, times)
    errors = stats.t.ppf(first, truth.marker_tails) * np.exp(truth.spread_growth * (times - 2))
    omitted = truth.age_effect * (age - 60) / 10 + truth.site_effect * site
    marker = (intercept + omitted)[:, None] + 0.2 * times + truth.bend * (times - 2) ** 2
    marker = np.exp(marker) if truth.exponentiated else marker
    marker += 0.5 * errors + truth.terminal_rise * (death[:, None] - times < 1)
    marker = marker.clip(truth.floor, truth.ceiling)
    mean = np.exp(1.3 + rate[:, None] + 0.1 * times)
    if np.isfinite(truth.count_size):
        mean = mean * rng.gamma(truth.count_size, 1 / truth.count_size, times.shape)

    attends = (rng.random(shape) > 0.1) | (VISITS == 0) | (switch == VISITS)
    scheduled, places = (
        marker[:, : len(VISITS)],
        np.maximum.accumulate(attends * np.arange(shape[1]), axis=1),
    )
    before = np.take_along_axis(scheduled, np.hstack([places[:, :1], places[:, :-1]]), axis=1)
    seen = Seen(scheduled, scheduled - before, arm[:, None])

    def happens(rule: Rule) -> NDArray[np.bool_]:
        return attends & (rng.random(shape) < rule(seen))

    withdrawn = np.where(happens(conduct.withdraws), VISITS + rng.random(shape), END).min(axis=1)
    censoring = np.minimum(rng.exponential(20, n), withdrawn)
    years, died = np.minimum(death, censoring), death < censoring
    attends &= np.where(happens(conduct.stops), VISITS, END).min(axis=1)[:, None] >= VISITS
    at_death = died & (rng.random(n) < conduct.visit_at_death)
    made = np.column_stack([attends, happens(conduct.retested), at_death]) & (
        times <= years[:, None]
    )
    counted = rng.random(times.shape) > 0.05
    counted[:, : len(VISITS)] = ~happens(conduct.uncounted)
    subject, visit = np.nonzero(made)
    count = stats.poisson.ppf(second[made], mean[made]) * (
        rng.random(len(visit)) >= truth.extra_zeros
    )
    subjects = {"id": np.arange(n), "years": years, "died": died.astype(int)}
    visits = {"id": subject, "year": times[made], "marker": marker[made]}
    visits["switched"] = 1 * (times >= switch)[made]
    return (
        pd.DataFrame(subjects | {"arm": arm, "site": site, "age": age}),
        pd.DataFrame(visits | {"seizures": np.where(counted[made], count, np.nan)}),
    )


def _uniforms(truth: Truth, rng: np.random.Generator, times: Array) -> Array:
    shape = times.shape
    first, second = rng.standard_normal((2, *shape))
    if truth.autocorrelation or truth.echo:
        serial = truth.autocorrelation ** np.abs(times[:, :, None] - times[:, None, :])
        noise = max(truth.noise, 1e-9)
        matrix = (1 - noise) * serial + noise * np.eye(shape[1])
        matrix[:, [1, 3, 2, 4], [3, 1, 4, 2]] += truth.echo * np.array([1, 1, -1, -1])
        first = (np.linalg.cholesky(matrix) @ first[:, :, None])[:, :, 0]
    second = truth.dependence * first + np.sqrt(1 - truth.dependence**2) * second
    if np.isinf(truth.copula_tails):
        return special.ndtr([first, second])
    scale = np.sqrt(truth.copula_tails / rng.chisquare(truth.copula_tails, shape))
    return stats.t.cdf(scale * np.array([first, second]), truth.copula_tails)


def _event_times(
    truth: Truth, rng: np.random.Generator, intercept: Array, rate: Array, arm: Array, switch: Array
) -> Array:
    """By inverting each subject's cumulative hazard on a fine grid. Inf beyond the study's end."""
    time = (GRID[1:] + GRID[:-1]) / 2
    logs = truth.association(intercept[:, None] + 0.2 * time, time) + truth.log_hazard
    logs += arm[:, None] * (
        np.log(truth.crossing) * np.sign(2 - time) - 0.3 * (truth.crossing == 1)
    )
    logs += truth.count_association * rate[:, None] + np.log(truth.early_hazard) * (
        (time > 1) & (time < 2)
    )
    logs += np.log(truth.switching) * (time > switch)
    cumulative = np.cumulative_sum(np.diff(GRID**1.2) * np.exp(logs), axis=1, include_initial=True)
    pairs = zip(rng.exponential(size=len(arm)), cumulative, strict=True)
    return np.array([np.interp(target, own, GRID, right=np.inf) for target, own in pairs])
