"""A data set with one column for each distinct unit."""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.copula.margins import Margin
from jmreport.model.dataset import Dataset
from jmreport.model.families import Family
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.parameters.structure import Structure


@dataclass(frozen=True)
class EndpointCells:
    """One endpoint's values and design, which are zero where a unit does not hold it."""

    endpoint: ScaledEndpoint
    family: Family
    held: Bools
    y: Floats
    offset: Floats
    fixed: Floats
    """(coefficients, units)"""

    def at(self, theta: Floats, units: Ints, order: int) -> tuple[Margin, Floats, Floats]:
        """The margin of these units, their values, and their linear predictors."""
        eta = self.offset[units] + theta[self.endpoint.beta] @ self.fixed.take(units, axis=1)
        margin = Margin(self.family.take(units), theta[self.endpoint.ancillary], order)
        return margin, self.y[units], eta


@dataclass(frozen=True)
class DistinctUnits:
    """Units that have the same values and covariates share one column, and one evaluation."""

    cells: tuple[EndpointCells, ...]
    columns: Ints
    """The column of each of the data's units."""

    @staticmethod
    def of(structure: Structure, data: Dataset) -> DistinctUnits:
        # Each endpoint's rows: held, y, offset, trials, then its design.
        edges = np.cumsum([0] + [4 + len(endpoint.centre) for endpoint in structure.endpoints])
        table = np.zeros((edges[-1], len(data)))
        for endpoint, values, part in zip(
            structure.endpoints, data.measurements, np.split(table, edges[1:-1]), strict=True
        ):
            if (np.diff(values.unit) == 0).any():
                raise ValueError(f"a copula takes one value of {endpoint.source.name} a unit")
            rows = endpoint.rows(data.subjects[values.unit], values.time)
            trials = endpoint.family_of(data, values).trials
            contents = 1, values.y, rows.offset, 0 if trials is None else trials, *rows.fixed.T
            for row, content in zip(part, contents, strict=True):
                row[values.unit] = content
        distinct, columns = _distinct(table)
        parts = np.split(distinct, edges[1:-1])
        cells = tuple(
            EndpointCells(e, replace(e.family, trials=p[3]), p[0] > 0, p[1], p[2], p[4:])
            for e, p in zip(structure.endpoints, parts, strict=True)
        )
        return DistinctUnits(cells, columns)

    def __len__(self) -> int:
        return len(self.cells[0].y)

    def blocks(self, most_units: int) -> list[tuple[list[int], Ints]]:
        """Sets of endpoints, each with columns that hold just those."""
        patterns = np.sum([cells.held << j for j, cells in enumerate(self.cells)], axis=0)
        blocks = []
        for pattern in np.flatnonzero(np.bincount(patterns)):
            held = [j for j in range(len(self.cells)) if pattern >> j & 1]
            units = np.flatnonzero(patterns == pattern)
            blocks += [(held, part) for part in np.array_split(units, -(-len(units) // most_units))]
        return blocks


def _distinct(table: Floats) -> tuple[Floats, Ints]:
    """Like np.unique on columns, at the cost of sorting one key.

    Neighbours are compared in full, so a clash of keys can only leave equal columns apart.
    """
    keys = np.einsum("k,kn->n", np.sin(np.arange(1.0, len(table) + 1)), table)
    order = np.argsort(keys)
    new = np.arange(len(order)) == 0
    for row in table:
        ordered = row[order]
        new[1:] |= ordered[1:] != ordered[:-1]
    columns = np.empty_like(order)
    columns[order] = np.cumsum(new) - 1
    return table.take(order[new], axis=1), columns
