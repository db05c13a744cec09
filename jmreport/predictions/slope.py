"""The calibration slope: a weighted logistic regression of the outcome on the logit of a risk."""

import numpy as np
from scipy.special import expit, logit

from jmreport.model.arrays import Bools, Floats

SMALLEST_RISK, LEAST_SPREAD = 1e-12, 1e-6
MOST_STEPS, SETTLED = 100, 1e-7


def calibration_slope(risks: Floats, case: Bools, weights: Floats) -> Floats:
    """The b that maximizes Σ wᵢ log P(caseᵢ), where logit P(case) = a + b logit(risk), for each row
    of the (resamples, subjects) weights.

    It is NaN where the risks do not vary, and infinite where they part the cases from the controls.
    """
    x = logit(np.clip(risks, SMALLEST_RISK, 1 - SMALLEST_RISK))
    slopes = np.full(len(weights), np.nan)
    if np.ptp(x) < LEAST_SPREAD:
        return slopes
    sides = (weights > 0) & case, (weights > 0) & ~case
    least = [np.where(side, x, np.inf).min(axis=1) for side in sides]
    most = [np.where(side, x, -np.inf).max(axis=1) for side in sides]
    above, below = least[0] > most[1] - LEAST_SPREAD, most[0] < least[1] + LEAST_SPREAD
    slopes[above & ~below], slopes[below & ~above] = np.inf, -np.inf
    mixed = ~above & ~below
    slopes[mixed] = _logistic_slope((x - x.mean()) / x.std(), case, weights[mixed]) / x.std()
    return slopes


def _logistic_slope(x: Floats, case: Bools, weights: Floats) -> Floats:
    """Newton's method for all rows at once. A step that loses likelihood is halved."""
    powers = np.stack([np.ones_like(x), x, x**2], axis=1)
    line, observed = powers[:, :2].T, (weights * case) @ powers[:, :2]
    best, step = np.zeros((2, len(weights), 2))
    best[:, 0] = logit(observed[:, 0] / weights.sum(axis=1))
    highest, rows = np.full(len(weights), -np.inf), np.arange(len(weights))
    for _ in range(MOST_STEPS):
        trial, held = best[rows] + step[rows], weights[rows]
        odds = trial @ line
        value = np.vecdot(trial, observed[rows]) - np.vecdot(held, np.logaddexp(0, odds))
        gains, chance = value >= highest[rows], expit(odds)
        score = observed[rows] - (held * chance) @ line.T
        information = ((held * chance * (1 - chance)) @ powers)[:, [[0, 1], [1, 2]]]
        onward = (np.linalg.pinv(information) @ score[..., None])[..., 0]
        best[rows[gains]], highest[rows[gains]] = trial[gains], value[gains]
        step[rows] = np.where(gains[:, None], onward, step[rows] / 2)
        if not len(rows := rows[np.abs(step[rows]).max(axis=1) > SETTLED]):
            break
    best[rows] = np.nan
    return np.asarray(best[:, 1] + step[:, 1])
