"""The distribution of one endpoint, given the other endpoints that a unit holds."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from jmreport.model.arrays import Floats, Ints, distinct_pairs
from jmreport.model.copula.correlation import Correlation
from jmreport.model.copula.interval import FAR
from jmreport.model.copula.jet import Jet
from jmreport.model.copula.ladder import predictive_points
from jmreport.model.copula.likelihood import MOST_UNITS_AT_ONCE
from jmreport.model.copula.margins import splits_support
from jmreport.model.copula.normal import Limits, log_copula
from jmreport.model.copula.table import DistinctUnits
from jmreport.model.dataset import Dataset, Measurements
from jmreport.model.parameters.structure import Structure


@dataclass(frozen=True)
class CopulaPredictive:
    """The conditional distribution of (27) in docs/algorithm.md, for each unit of `history`.

    A value of the predicted endpoint in `history` is left out of the conditioning.
    """

    structure: Structure
    correlation: Correlation
    theta: Floats
    history: Dataset
    points: tuple[int, ...]
    endpoint: int
    times: Floats

    def tails(self, cut: Floats) -> tuple[Floats, Floats]:
        source = self.structure.endpoints[self.endpoint].source
        family = source.family_at(self.history.subjects, self.times)
        cut = np.floor(cut) if family.discrete else cut
        cut, units = np.broadcast_arrays(cut, np.arange(len(self.history)))
        log_odds = np.select([np.isnan(cut), cut >= family.limits[1]], [np.nan, np.inf], -np.inf)
        inside = splits_support(family, cut)
        if inside.any():
            with np.errstate(all="ignore"):
                units, cut, places = distinct_pairs(units[inside], cut[inside], family.discrete)
                log_odds[inside] = self._log_odds(units, cut)[places]
        return expit(log_odds), expit(-log_odds)

    def _log_odds(self, units: Ints, cut: Floats) -> Floats:
        """Of Y <= cut: the likelihood with the endpoint below the cut, over that with it above."""
        data = self.history.take(units)
        measurements = list(data.measurements)
        measurements[self.endpoint] = Measurements(np.arange(len(units)), self.times[units], cut)
        table = DistinctUnits.of(self.structure, replace(data, measurements=tuple(measurements)))
        covariance = self.correlation.jets(self.theta, len(self.correlation.pairs), 0)
        log_odds = np.empty(len(table))
        for held, block in table.blocks(MOST_UNITS_AT_ONCE):
            limits: Limits = {}
            for j in held:
                margin, y, eta = table.cells[j].at(self.theta, block, 0)
                is_cut = j == self.endpoint
                limits[j] = (margin.normal_score(y, eta),) if is_cut else margin.limits(y, eta)
            score = Jet((np.clip(limits[self.endpoint][0].value, -FAR, FAR),))
            far = Jet((np.full(len(block), 2 * FAR),))
            intervals = 1 + sum(len(ends) == 2 for ends in limits.values())
            points = predictive_points(self.points, intervals)
            below, above = (
                log_copula(limits | {self.endpoint: ends}, covariance, points).value
                for ends in ((far * -1, score), (score, far))
            )
            log_odds[block] = below - above
        return np.asarray(log_odds[table.columns])
