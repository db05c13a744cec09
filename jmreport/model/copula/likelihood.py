"""Each unit's log-likelihood under the copula, with its scores and observed information.

Derivatives are carried in few variables (each endpoint's predictor and own parameters, then the
correlation parameters), and reach the coefficients through the design at the end.
"""

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.copula import ladder
from jmreport.model.copula.correlation import Correlation, Pair
from jmreport.model.copula.jet import Jet
from jmreport.model.copula.normal import Limits, log_copula
from jmreport.model.copula.table import DistinctUnits
from jmreport.model.likelihood.evaluation import Evaluation
from jmreport.model.parameters.scaled_endpoint import Positions
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.rules import Rule

FLOATS_IN_A_JET = 2**17
MOST_UNITS_AT_ONCE = 4096


class CopulaLikelihood:
    """The likelihood of (26) in docs/algorithm.md, computed once for each distinct unit."""

    def __init__(
        self, structure: Structure, correlation: Correlation, table: DistinctUnits, rule: Rule
    ) -> None:
        self.endpoints, self.correlation = structure.endpoints, correlation
        self.table, self.points = table, ladder.points(rule)
        self.chances = self._chances(rule.anchor) if self.points else None
        # A parameter acts through one variable, times its design column or 1.
        self.variable_of = np.empty(correlation.places.stop, np.intp)
        self.multipliers = np.ones((len(self.variable_of), len(table)))
        positions = Positions()
        self.places = [positions.take(1 + len(e.family.parameter_names)) for e in self.endpoints]
        for endpoint, cells, place in zip(self.endpoints, table.cells, self.places, strict=True):
            self.variable_of[endpoint.beta] = place.start
            self.variable_of[endpoint.ancillary] = range(place.start + 1, place.stop)
            self.multipliers[endpoint.beta] = cells.fixed
        self.n_variables = positions.used + len(correlation.pairs)
        self.variable_of[correlation.places] = range(positions.used, self.n_variables)

    def __len__(self) -> int:
        return len(self.table.columns)

    def evaluate(
        self,
        theta: Floats,
        order: int,
        weights: Floats | None = None,
        near: Evaluation | None = None,
    ) -> Evaluation:
        columns, size = self.table.columns, len(self.table)
        logs, scores = np.zeros(size), np.zeros((size, len(theta) * (order > 0)))
        square = (len(theta) * (order > 1),) * 2
        information = np.zeros((size, *square) if weights is None else square)
        totals = None if weights is None else np.bincount(columns, weights, size)
        at_once = min(MOST_UNITS_AT_ONCE, FLOATS_IN_A_JET // self.n_variables**order + 1)
        with np.errstate(all="ignore"):
            covariance = self.correlation.jets(theta, self.n_variables, order)
            blocks = [(held, units) for held, units in self.table.blocks(at_once) if held]
            for held, units in blocks:
                jet = self._log_likelihoods(theta, covariance, held, units)
                if not all(np.isfinite(part).all() for part in jet.parts):
                    raise FloatingPointError("the likelihood cannot be computed here")
                logs[units] = jet.value
                if order == 0:
                    continue
                multipliers = self.multipliers.take(units, axis=1)
                scores[units] = (jet.parts[1][self.variable_of] * multipliers).T
                if order == 1:
                    continue
                for p, variable in enumerate(self.variable_of):
                    row = jet.parts[2][variable, self.variable_of] * multipliers
                    if totals is None:
                        information[units, p] = -(row * multipliers[p]).T
                    else:
                        information[p] -= row @ (multipliers[p] * totals[units])
        if weights is None:
            information = information[columns]
        return Evaluation(logs[columns], scores.take(columns, axis=0), information, np.empty(0))

    def _log_likelihoods(
        self, theta: Floats, covariance: dict[Pair, Jet], held: list[int], units: Ints
    ) -> Jet:
        limits: Limits = {}
        densities = []
        for j in held:
            margin, y, eta = self.table.cells[j].at(theta, units, covariance[j, j].order)
            place = self.places[j]
            limits[j] = tuple(end.among(self.n_variables, place) for end in margin.limits(y, eta))
            if not margin.family.discrete:
                densities.append(margin.log_density(y, eta).among(self.n_variables, place))
        chances = None if self.chances is None else self.chances[:, units]
        return sum(densities, log_copula(limits, covariance, self.points, chances))

    def _chances(self, theta: Floats) -> Floats:
        """(endpoints, distinct units): each value's log density in its own margin."""
        chances = np.zeros((len(self.endpoints), len(self.table)))
        for row, cells in zip(chances, self.table.cells, strict=True):
            margin, y, eta = cells.at(theta, np.flatnonzero(cells.held), 0)
            with np.errstate(all="ignore"):
                row[cells.held] = margin.log_density(y, eta).value
        return chances
