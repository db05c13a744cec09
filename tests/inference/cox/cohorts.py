"""Cohorts for the tests, and the partial likelihood written straight from its definition."""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.inference.cox.data import CoxData


@dataclass(frozen=True)
class Lines:
    """One time-varying term: a straight line for each subject."""

    intercept: np.ndarray
    slope: np.ndarray

    def __call__(self, subjects, times):
        return (self.intercept[subjects] + self.slope[subjects] * times)[:, None]


def cohort(time, event, covariates, entry=0.0, strata=0, offset=0.0, varying=None):
    size = len(time)
    return CoxData(
        np.full(size, entry, float),
        np.array(time, float),
        np.array(event, bool),
        np.full(size, strata),
        np.full(size, offset, float),
        np.array(covariates, float).reshape(size, -1),
        varying,
    )


def simulated(seed, size=60, grid=None, late=True, strata=2, varying=False, effect=0.7):
    """With a `grid`, times are rounded to so many points in each unit of time."""
    rng = np.random.default_rng(seed)
    covariates = np.column_stack([rng.normal(size=size), rng.random(size) < 0.4])
    offset = rng.normal(0, 0.3, size)
    entry = late * rng.random(size) * (rng.random(size) < 0.6)
    failure = rng.exponential(size=size) / np.exp(covariates @ [effect, -0.5] + offset)
    censoring = rng.exponential(2, size)
    time = entry + np.minimum(failure, censoring) + 1e-9
    if grid:
        entry, time = np.floor(entry * grid) / grid, np.ceil(time * grid) / grid
    lines = Lines(*rng.normal(size=(2, size))) if varying else None
    stratum = 7 * rng.integers(strata, size=size) - 3
    return cohort(time, failure < censoring, covariates, entry, stratum, offset, lines)


def subset(data, kept):
    lines = data.varying and Lines(data.varying.intercept[kept], data.varying.slope[kept])
    columns = ("entry", "time", "event", "strata", "offset", "covariates")
    return replace(data, varying=lines, **{name: getattr(data, name)[kept] for name in columns})


def terms_at(data, subjects, time):
    varying = [data.varying(subjects, np.full(len(subjects), time))] if data.varying else []
    return np.hstack([data.covariates[subjects], *varying])


def score_and_information(data, ties, coefficients):
    width = len(coefficients)
    # With a covariate of 1e8, sums of doubles lose more digits than the tests allow.
    score, information = np.zeros(width, np.longdouble), np.zeros((width, width), np.longdouble)
    for stratum, time in set(zip(data.strata[data.event], data.time[data.event], strict=True)):
        held = np.flatnonzero((data.strata == stratum) & (data.entry < time) & (time <= data.time))
        terms = terms_at(data, held, time).astype(np.longdouble)
        predictor = terms @ coefficients + data.offset[held]
        fails = data.event[held] & (data.time[held] == time)
        score += terms[fails].sum(axis=0)
        for gone in np.arange(fails.sum()) / fails.sum() * (ties == "efron"):
            shares = np.exp(predictor - predictor.max()) * (1 - gone * fails)
            shares /= shares.sum()
            mean = shares @ terms
            score -= mean
            information += (shares * (terms - mean).T) @ (terms - mean)
    return score.astype(float), information.astype(float)


def brute_force_steps(fit, units, chosen=None):
    full, _ = score_and_information(fit.data, fit.ties, fit.coefficients)
    steps = []
    for unit in range(units.max() + 1) if chosen is None else chosen:
        left = subset(fit.data, units != unit)
        score, information = score_and_information(left, fit.ties, fit.coefficients)
        steps.append(-np.linalg.solve(information, full - score))
    return np.array(steps)
