"""What is known of a subject at a visit, as the features on which the next decision may rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.design import Cause, Endpoint
from jmreport.model.observation.timetable import LATE, SOON
from jmreport.model.observation.visit_table import VisitTable
from jmreport.model.stacks import flattened

ASPECTS = ("last", "change", "earlier")
"""Of an endpoint: its last value, the change to it, and the mean of those before it."""
HINGES = ((-1.3, -0.65, 0.0, 0.65, 1.3), (-1.0, 0.0, 1.0), ())
"""Where the effect of each aspect may change its slope, in SDs."""
COUNT, PRESENT = len(ASPECTS), len(ASPECTS) + 1
MOST_COVARIATES = 12
# Each feature of an endpoint is max(aspect − shift, floor).
_ASPECT = np.repeat(range(len(ASPECTS)), [1 + len(hinges) for hinges in HINGES])
_SHIFT = np.concatenate([(0, *hinges) for hinges in HINGES])
_FLOOR = np.where(np.diff(_ASPECT, prepend=-1), -np.inf, 0)


@dataclass(frozen=True)
class Past:
    """Its arrays `known` are (rows, endpoints, 5): the three aspects on the scale of normal scores,
    the number of values so far, and whether the endpoint had one at its last chance."""

    values: tuple[Floats, ...]
    """Each endpoint's distinct observed values."""
    scores: tuple[Floats, ...]
    """Their normal scores, which make skewed, discrete and normal endpoints alike."""
    covariates: Floats
    """(subjects, ·): the model's covariates, made orthogonal."""
    measurable: Bools
    """(subjects, endpoints): false where a subject lacks a covariate of the endpoint."""
    change_sds: Floats

    @staticmethod
    def of(
        endpoints: Sequence[Endpoint], causes: Sequence[Cause], table: VisitTable, n_subjects: int
    ) -> Past:
        everyone, values, scores, columns, measurable = np.arange(n_subjects), [], [], [], []
        for endpoint, y in zip(endpoints, table.values.T, strict=True):
            distinct, counts = np.unique(y[~np.isnan(y)], return_counts=True)
            values.append(distinct if len(distinct) else np.zeros(1))
            shares = (np.cumsum(counts) - counts / 2) / counts.sum() if len(counts) else [0.5]
            scores.append(ndtri(shares))
            times = np.full(n_subjects, table.time[~np.isnan(y)].max(initial=0))
            rows = endpoint.trajectory.design(everyone, times)
            trials = endpoint.trials(everyone, times) if endpoint.trials else times
            needed = np.column_stack([rows.fixed, rows.random, rows.offset, trials])
            measured = np.isin(everyone, table.unit[~np.isnan(y)])
            measurable.append(np.isfinite(needed).all(axis=1) | measured)
            columns.append(rows.fixed)
        for cause in causes:
            columns.append(cause.design.at(everyone, np.zeros((n_subjects, 1))).covariates[:, 0])
            columns += (
                [] if cause.strata is None else [np.eye(len(cause.stratum_labels))[cause.strata]]
            )
        covariates, ones = _orthogonal(np.hstack(columns)), np.ones(len(endpoints))
        past = Past(tuple(values), tuple(scores), covariates, np.transpose(measurable), ones)
        changes = past.after_visits(table)[:, :, 1]
        squares, counts = np.sum(changes**2, axis=0), np.count_nonzero(changes, axis=0)
        return replace(past, change_sds=np.sqrt((squares + 1) / (counts + 1)))

    def nothing(self, rows: int) -> Floats:
        return np.zeros((rows, len(self.values), PRESENT + 1))

    def updated(self, known: Floats, values: Floats) -> Floats:
        """After a visit with these (rows, endpoints), which are NaN where missing."""
        maps = zip(values.T, self.values, self.scores, strict=True)
        z = np.transpose([np.interp(y, distinct, scores) for y, distinct, scores in maps])
        last, _, earlier, count, _ = known.transpose(2, 0, 1)
        change = (z - last) * (count > 0) / self.change_sds
        mean = earlier + (last - earlier) / np.maximum(count, 1)
        new = np.stack([z, change, mean, count + 1, np.ones_like(z)], axis=2)
        return np.where(np.isnan(values)[:, :, None], self.missed(known), new)

    @staticmethod
    def missed(known: Floats) -> Floats:
        """After a visit with no value."""
        return known * (np.arange(PRESENT + 1) < PRESENT)

    def after_visits(self, table: VisitTable) -> Floats:
        """What is known after each row of the table."""
        known, rows = self.nothing(len(table.unit)), np.flatnonzero(table.number == 0)
        known[rows] = self.updated(known[rows], table.values[rows])
        while len(rows := rows[~table.is_last[rows]] + 1):
            known[rows] = self.updated(known[rows - 1], table.values[rows])
        return known

    def features(self, subjects: Ints, last_steps: Ints, known: Floats) -> Floats:
        """(rows, features). First come those that say nothing of the values: the covariates, the
        last wait, and which endpoints were measured. Each aspect follows, with its hinges."""
        neutral = self.covariates[subjects], last_steps[:, None] == [SOON, LATE]
        hinged = np.maximum(known.take(_ASPECT, axis=2) - _SHIFT, _FLOOR)
        return np.hstack([*neutral, known[:, :, PRESENT], flattened(hinged)], dtype=float)

    @property
    def neutral(self) -> int:
        """How many features say nothing of the values."""
        return int(self.covariates.shape[1]) + 2 + len(self.values)

    def columns(self, endpoint: int, aspect: int) -> slice:
        widths = [1 + len(hinges) for hinges in HINGES]
        first = self.neutral + endpoint * sum(widths) + sum(widths[:aspect])
        return slice(first, first + widths[aspect])


def _orthogonal(columns: Floats) -> Floats:
    """The leading principal components, each with variance one. A missing value is the mean."""
    known = np.isfinite(columns)
    means = np.sum(columns, axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, columns - means, 0)
    varying = centred[:, centred.std(axis=0) > 1e-9 * np.abs(means)]
    axes, lengths, _ = np.linalg.svd(varying / varying.std(axis=0), full_matrices=False)
    return np.asarray(axes[:, lengths > 1e-6][:, :MOST_COVARIATES] * np.sqrt(len(columns)))
