"""The density of an endpoint's predictor at each visit, with all else about b integrated out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.linalg import hadamard

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.given import Given
from jmreport.model.grid import Grid, crossed, hermite_grid, normal_grid
from jmreport.model.histories import Histories
from jmreport.model.predictive import KnownPredictor, UncertainPredictor
from jmreport.model.predictor_density import LONG_REACH, REACH, PredictorDensity, knots
from jmreport.model.quadrature import Quadrature
from jmreport.model.rules import takes_product_rule
from jmreport.model.structure import Structure

ROWS_AT_ONCE = 8192
# The least normal effects come first.
ACROSS = ((), (5,), (3, 3), (3, 2, 2))


def predictives(
    structure: Structure, theta: Floats, data: Dataset, nodes: Quadrature, wanted: Sequence[Given]
) -> list[KnownPredictor | UncertainPredictor]:
    uncertain = [g for g in wanted if len(structure.endpoints[g.endpoint].random_map)]
    found: dict[Given, list[Floats]] = {given: [] for given in uncertain}
    for part in _parts(data) if uncertain else ():
        histories = Histories(structure, theta, part, nodes, [g.endpoint for g in uncertain])
        for given, tables in found.items():
            tables.append(_marginals(histories, given))

    def predictive(given: Given) -> KnownPredictor | UncertainPredictor:
        endpoint, rows = structure.endpoints[given.endpoint], data.measurements[given.endpoint]
        family, own = endpoint.family_of(data, rows), theta[endpoint.own]
        if given not in found:
            return KnownPredictor(family, own, endpoint.predictor(theta, data, rows))
        table = np.concatenate(found[given])
        return UncertainPredictor(
            family, own, PredictorDensity(table[:, 0], table[:, 1], table[:, 2:])
        )

    return [predictive(given) for given in wanted]


def _parts(data: Dataset) -> Iterator[Dataset]:
    sizes = data.visit_counts.sum(axis=0)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // ROWS_AT_ONCE)) + 1
    return map(data.take, np.split(np.arange(len(data)), cuts))


def _marginals(histories: Histories, given: Given) -> Floats:
    """For each row: the centre, the spread, and then the bend at each knot."""
    structure, loadings = histories.structure, histories.series[given.endpoint].loadings
    endpoint, size = structure.endpoints[given.endpoint], structure.n_effects
    known = (structure.endpoints[k].family for k in given.earlier + given.current)
    reach = LONG_REACH if any(family.heavy_tails for family in known) else REACH
    # Only under a product rule is the covariance's factor triangular in the effects' order.
    mixed = endpoint.effects.stop - 1 if takes_product_rule(structure.endpoints) else size
    grid = _grid(reach, size)
    table, least = np.zeros((len(loadings), 2 * reach + 3)), 1e-9 * endpoint.unit
    if not (given.earlier or given.current or histories.hazards):
        random = loadings[:, 1:] @ histories.factor[endpoint.effects]
        table[:, 0], table[:, 1] = (
            loadings[:, 0],
            np.maximum(np.sqrt(np.vecdot(random, random)), least),
        )
        return table
    for rows, integrand, placement in histories.blocks(given, grid):
        random = loadings[rows, 1:] @ integrand.factor[endpoint.effects]
        direction = np.einsum("ni,nij->jn", random, placement.factors)
        direction[0, ~direction.any(axis=0)] = least
        table[rows, 0] = loadings[rows, 0] + np.einsum("ni,ni->n", random, placement.modes)
        table[rows, 1] = np.sqrt(np.einsum("jn,jn->n", direction, direction))
        turned = replace(placement, factors=_turned(placement.factors, direction))
        with np.errstate(over="ignore"):
            nodes = integrand.nodes(turned, grid, mixed)
            log_mass = np.maximum(integrand.expand(nodes, 0)[0] + grid.log_weights, -1e100)
        log_mass = log_mass.reshape(len(rows), -1, 2 * reach + 1).swapaxes(0, 1).copy()
        peak = log_mass.max(axis=0)
        log_mass -= peak
        log_ratio = peak + np.log(np.exp(log_mass, out=log_mass).sum(axis=0))
        table[rows, 2:] = np.arcsinh((log_ratio - log_ratio[:, reach, None]) / 2)
    return table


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
