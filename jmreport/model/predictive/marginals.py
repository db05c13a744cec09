"""The density of an endpoint's predictor at each visit, with all else about b integrated out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.linalg import hadamard

from jmreport.model.arrays import Floats, quick_exp
from jmreport.model.dataset import Dataset
from jmreport.model.likelihood.integrand import Integrand
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.measurements.base import GivenEarlier
from jmreport.model.parameters.covariance import takes_product_rule
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.parameters.structure import Structure
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.predictive.distributions import KnownPredictor, UncertainPredictor
from jmreport.model.predictive.histories import Histories
from jmreport.model.predictive.predictor_density import LONG_REACH, REACH, PredictorDensity, knots
from jmreport.model.quadrature.grid import Grid, crossed, hermite_grid, normal_grid
from jmreport.model.quadrature.nodes import Nodes

ROWS_AT_ONCE = 8192
LEAST_SPREAD = 1e-9
CLIFF_SPACING = 0.5
# The least normal effects come first.
ACROSS = ((), (5,), (3, 3), (3, 2, 2))


def predictives(
    structure: Structure,
    theta: Floats,
    data: Dataset,
    quadrature: Quadrature,
    wanted: Sequence[ConditioningSet],
) -> list[KnownPredictor | UncertainPredictor]:
    """For each conditioning set, the distribution of its endpoint at each of its rows."""
    uncertain = [g for g in wanted if len(structure.endpoints[g.endpoint].random_map)]
    found: dict[ConditioningSet, list[Floats]] = {given: [] for given in uncertain}
    for part in _parts(data) if uncertain else ():
        histories = Histories(structure, theta, part, quadrature)
        for given, table in _marginals(histories, uncertain).items():
            found[given].append(table)

    def predictive(given: ConditioningSet) -> KnownPredictor | UncertainPredictor:
        endpoint, rows = structure.endpoints[given.endpoint], data.measurements[given.endpoint]
        family, ancillary = endpoint.family_of(data, rows), theta[endpoint.ancillary]
        if earlier := _given_earlier(endpoint, theta, data, given):
            family, ancillary = earlier.family, earlier.ancillary
        if given not in found:
            eta = endpoint.predictor(theta, data, rows)
            return KnownPredictor(family, ancillary, earlier.moved(eta, rows.y) if earlier else eta)
        table = np.concatenate(found[given])
        return UncertainPredictor(
            family, ancillary, PredictorDensity(table[:, 0], table[:, 1], table[:, 2:])
        )

    return [predictive(given) for given in wanted]


def _given_earlier(
    endpoint: ScaledEndpoint, theta: Floats, data: Dataset, given: ConditioningSet
) -> GivenEarlier | None:
    is_known = given.endpoint in given.earlier
    rows = data.measurements[given.endpoint]
    return (
        endpoint.source.measurement.given_earlier(endpoint, theta, data, rows) if is_known else None
    )


def _parts(data: Dataset) -> Iterator[Dataset]:
    sizes = data.visit_counts.sum(axis=0)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // ROWS_AT_ONCE)) + 1
    return map(data.take, np.split(np.arange(len(data)), cuts))


def _marginals(
    histories: Histories, wanted: Sequence[ConditioningSet]
) -> dict[ConditioningSet, Floats]:
    """The fields of a PredictorDensity as a table: (rows, centre + spread + knots)."""
    structure, data, tables, grids, slopes = histories.structure, histories.data, {}, {}, {}
    for given in wanted:
        reach, endpoint = _knots(structure, given)[0], structure.endpoints[given.endpoint]
        seen = data.measurements[given.endpoint]
        loadings = endpoint.loadings(histories.theta, data.subjects[seen.unit], seen.time)
        if earlier := _given_earlier(endpoint, histories.theta, data, given):
            loadings[:, 0] = earlier.moved(loadings[:, 0], seen.y)
            loadings[:, 1:] -= earlier.carried(loadings[:, 1:])
        slopes[given] = random = loadings[:, 1:] @ histories.factor[endpoint.effects]
        # With nothing known, the predictor keeps its prior.
        tables[given] = table = np.zeros((len(random), 2 * reach + 3))
        table[:, 0], table[:, 1] = loadings[:, 0], np.sqrt(np.vecdot(random, random))
        table[:, 1] = np.maximum(table[:, 1], LEAST_SPREAD * endpoint.unit)
        if len(table) and (given.known or structure.events_inform):
            grids[given] = _grid(reach, structure.n_effects)
    for given, rows, integrand, placement in histories.blocks(grids) if grids else ():
        endpoint = structure.endpoints[given.endpoint]
        table = tables[given]
        random = slopes[given][rows]
        direction = np.einsum("ni,nij->jn", random, placement.factors)
        direction[0, ~direction.any(axis=0)] = LEAST_SPREAD * endpoint.unit
        table[rows, 0] += np.einsum("ni,ni->n", random, placement.modes)
        table[rows, 1] = np.sqrt(np.einsum("jn,jn->n", direction, direction))
        turned = replace(placement, factors=_turned(placement.factors, direction))
        spacing = _knots(structure, given)[1]
        table[rows, 1] *= spacing
        turned.factors[:, :, 0] *= spacing
        # Only under a product rule is the covariance's factor triangular in the effects' order.
        mixed = (
            endpoint.effects.stop - 1 if takes_product_rule(structure.owners) else len(direction)
        )
        table[rows, 2:] = _corrections(integrand, integrand.nodes(turned, grids[given], mixed))
    return tables


def _knots(structure: Structure, given: ConditioningSet) -> tuple[int, float]:
    """How many lie on each side of the mode, and their spacing in posterior SDs. After censored
    values alone, the predictor's density ends in a cliff."""
    known = [structure.endpoints[k].source for k in given.known]
    if any(each.family.heavy_tails for each in known):
        return LONG_REACH, 1.0
    return (LONG_REACH, CLIFF_SPACING) if any(each.limits for each in known) else (REACH, 1.0)


def _corrections(integrand: Integrand, nodes: Nodes) -> Floats:
    """(rows, knots): c of (22) in docs/algorithm.md.

    At each knot, the integrand is summed over the directions that leave the predictor unchanged.
    """
    with np.errstate(over="ignore"):
        logs = integrand.expand(nodes, 0)[0]
    count = nodes.grid.period(1)
    # With the rows last, each step is one long loop.
    log_mass = np.add(logs.T, nodes.grid.log_weights[:, None], order="C")
    log_mass = log_mass.reshape(-1, count, len(logs))
    peak = np.maximum(log_mass.max(axis=0), -1e100)
    log_mass -= peak
    total = quick_exp(log_mass).sum(axis=0)
    log_ratio = (peak + np.log(np.maximum(total, 1))).T
    return np.asarray(np.arcsinh((log_ratio - log_ratio[:, count // 2, None]) / 2))


@cache
def _grid(reach: int, size: int) -> Grid:
    """Knots along the predictor, times a small rule for the directions that leave it unchanged."""
    if size <= len(ACROSS):
        across = hermite_grid(ACROSS[size - 1])
    else:
        signs = hadamard(1 << (size - 2).bit_length()).astype(float)[: size - 1]
        count = 2 * signs.shape[1]
        across = normal_grid(np.hstack([signs, -signs]), np.full(count, 1 / count))
    along = knots(reach)
    cycles = tuple(len(along) * cycle for cycle in (1, *across.cycles))
    log_weights = np.add.outer(across.log_weights, along**2 / 2).ravel()
    return Grid(crossed(along[None], across.points), log_weights, cycles)


def _turned(factors: Floats, direction: Floats) -> Floats:
    """The factors times a rotation whose first column lies along `direction` (effects, units).

    Turning neighbouring axes, last first, adds just one diagonal to a triangular factor. So the
    first effects still repeat on a small sub-grid.
    """
    columns, length = factors.T.copy(), direction[-1]
    if len(direction) == 1:
        return np.asarray((columns * np.sign(length)).T)
    for k in reversed(range(len(direction) - 1)):
        rest, length = length, np.hypot(direction[k], length)
        empty = length == 0
        cos, sin = (direction[k] + empty) / (length + empty), rest / (length + empty)
        first, second = columns[k], columns[k + 1]
        columns[k], columns[k + 1] = cos * first + sin * second, cos * second - sin * first
    return columns.T
