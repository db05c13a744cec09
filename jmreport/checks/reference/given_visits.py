"""Judging a statistic given how strongly its own data set's visits followed the outcomes.

If high values happened to leave more often in one replicate, its late mean is lower. The observed
data have no such luck, since the process was fitted to them, so their statistics would sit too near
the middle and seldom flag. Each statistic is therefore regressed on summaries of that dependence,
over the observed data and the replicates alike, and what is left is ranked. This also takes out a
dependence too weak to have been found.
"""

import numpy as np

from jmreport.checks.sample import Sample
from jmreport.model.arrays import Floats
from jmreport.model.observation.past import ASPECTS

MOST_SUMMARIES = 6
# n r² of a summary with a statistic. About one summary in 200 passes by chance.
LEAST_STRENGTH = 8.0


def visit_summaries(sample: Sample) -> Floats:
    """For each option of each decision and each endpoint: its covariance, within strata of time,
    with each aspect of the past and with the square of the last value."""
    found = [np.empty(0)]
    for decision in sample.decisions:
        choices, aspects = decision.choices, decision.known[:, :, : len(ASPECTS)]
        made = choices.made(choices.start().chances(choices.strata, choices.features))
        means = choices.totals(made) / np.maximum(choices.totals(np.ones((len(made), 1))), 1)
        past = np.concatenate([aspects, aspects[:, :, :1] ** 2], axis=2)
        found.append(np.tensordot((made - means[choices.strata])[:, 1:], past, (0, 0)).ravel())
    return np.concatenate(found)


def explained_by_visits(values: Floats, summaries: Floats) -> Floats:
    """Of (data sets, statistics), the part that (data sets, summaries) explain, by matching
    pursuit: each statistic takes the summary that fits it best, and again for what is left."""
    usable = np.asarray(np.isfinite(summaries).all(axis=1))
    defined = np.isfinite(values) & usable[:, None]
    rows, explained = defined.sum(axis=0), np.zeros(values.shape)
    if not summaries.size or not usable.any():
        return explained
    axes = np.where(usable[:, None], summaries - summaries[usable].mean(axis=0), 0)
    axes /= np.maximum(np.linalg.norm(axes, axis=0), 1e-9)
    left = np.where(defined, values - np.sum(values, 0, where=defined) / np.maximum(rows, 1), 0)
    for _ in range(MOST_SUMMARIES):
        slopes = axes.T @ left
        best = np.abs(slopes).argmax(axis=0)
        slope = slopes[best, np.arange(len(best))]
        part = axes[:, best] * slope * (rows * slope**2 > LEAST_STRENGTH * np.sum(left**2, axis=0))
        explained, left = explained + part, left - part * defined
    return explained
