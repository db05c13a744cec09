"""The copula's part of the likelihood, for units that hold the same endpoints."""

from itertools import combinations, combinations_with_replacement

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.copula.box import box
from jmreport.model.copula.correlation import Pair
from jmreport.model.copula.interval import interval, log_interval
from jmreport.model.copula.jet import Jet, choose
from jmreport.model.copula.rectangle import rectangle

Limits = dict[int, tuple[Jet, ...]]
"""By endpoint, in their order: a normal score that is known, or the two ends of its interval."""


def log_copula(
    limits: Limits,
    covariance: dict[Pair, Jet],
    points: tuple[int, ...],
    chances: Floats | None = None,
) -> Jet:
    """The log of the copula's factor of (26) in docs/algorithm.md.

    That is the copula density of the known scores, times the chance that the others lie in their
    intervals, given those. Intervals are integrated least likely first, which leaves the smoothest
    integrand. Fixed `chances`, (endpoints, units), settle that order, so that the result does not
    jump with θ.
    """
    scores = {j: ends[0] for j, ends in limits.items() if len(ends) == 1}
    terms = [score * score * 0.5 for score in scores.values()]
    for known in scores:
        (residual,) = limits[known]
        others = [j for j in limits if j != known]
        scale, loadings, covariance = _condition(covariance, known, others)
        effect = residual * scale
        terms.append(scale.log() - effect * effect * 0.5)
        limits = {j: tuple(end - loadings[j] * effect for end in limits[j]) for j in others}
    if limits:
        terms.append(_log_probability(limits, covariance, points, chances))
    return sum(terms[1:], terms[0])


def _condition(
    covariance: dict[Pair, Jet], given: int, others: list[int]
) -> tuple[Jet, dict[int, Jet], dict[Pair, Jet]]:
    """One step of Cholesky's method: 1 / SD, the factor's column, and the covariance left."""
    scale = covariance[given, given].inverse_root()
    loadings = {j: covariance[min(j, given), max(j, given)] * scale for j in others}
    pairs = combinations_with_replacement(others, 2)
    return scale, loadings, {(i, j): covariance[i, j] - loadings[i] * loadings[j] for i, j in pairs}


def _log_probability(
    limits: Limits, covariance: dict[Pair, Jet], points: tuple[int, ...], chances: Floats | None
) -> Jet:
    scales = {j: covariance[j, j].inverse_root() for j in limits}
    ends = [end * scales[j] for j in limits for end in limits[j]]
    values, order = np.array([end.value for end in ends]), ends[0].order
    if len(limits) == 1:
        return interval(values, order).of(ends)
    rhos = [covariance[i, j] * scales[i] * scales[j] for i, j in combinations(limits, 2)]
    if len(limits) == 2:
        return rectangle(values.reshape(2, 2, -1), rhos[0].value.item(), order).of(ends + rhos)
    keys = log_interval(values[::2], values[1::2]) if chances is None else chances[list(limits)]
    inputs = _separated(ends, rhos, np.argsort(keys, axis=0, kind="stable"))
    return box(np.array([x.value for x in inputs]), points[: len(limits) - 1], order).of(inputs)


def _separated(ends: list[Jet], rhos: list[Jet], ranking: Ints) -> list[Jet]:
    """The inputs of `box`, with each unit's coordinates in the order of its `ranking`."""
    size = len(ranking)
    places = np.zeros((size, size), np.intp)
    places[np.triu_indices(size, 1)] = range(len(rhos))
    places += places.T
    one = Jet((np.ones(1), *(0 * part for part in rhos[0].parts[1:])))
    covariance = {
        (i, j): one if i == j else choose(places[ranking[i], ranking[j]], rhos)
        for i, j in combinations_with_replacement(range(size), 2)
    }
    limits: list[Jet] = []
    loadings: list[Jet] = []
    columns: list[dict[int, Jet]] = []
    for k in range(size):
        scale, column, covariance = _condition(covariance, k, list(range(k + 1, size)))
        limits += [choose(ranking[k], ends[side::2]) * scale for side in range(2)]
        loadings += [earlier[k] * scale for earlier in columns]
        columns.append(column)
    return limits + loadings
