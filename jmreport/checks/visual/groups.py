"""The arms, and the bins within which values are summarized."""

from dataclasses import dataclass

import numpy as np

from jmreport.data import Cohort
from jmreport.data.cohort.estimands import Standardization
from jmreport.model.arrays import Floats, Ints
from jmreport.spec import Spec

BINS, MOST_DISTINCT = 8, 12
FEWEST = 10
"""Subjects in a bin. Only a report that may show single subjects allows fewer, in a small arm."""
FEWEST_COUNTED = 5
"""In a report that shows no single subject, the least count above zero that a cell may have."""


@dataclass(frozen=True, eq=False)
class Arms:
    treatment: str | None
    labels: tuple[str, ...]
    """The last is empty if some subjects have none of the estimand's levels."""
    codes: Ints
    """Each subject's place among the labels."""
    aggregate: bool
    """Whether no single subject may be given away."""

    @staticmethod
    def of(spec: Spec, cohort: Cohort) -> Arms:
        """Those of the first estimand that has a treatment."""
        size, aggregate = len(cohort.dataset), spec.report.subjects == "none"
        for name, settings in spec.estimands.items():
            if settings.treatment and isinstance(own := cohort.estimands[name], Standardization):
                arms = [arm for arm in own.arms if len(arm.members)]
                codes = np.full(size, len(arms))
                for k, arm in enumerate(arms):
                    codes[arm.members] = k
                sizes = np.bincount(codes)
                if len(sizes) > 1 and not (aggregate and sizes.min() < FEWEST):
                    labels = (*(arm.level for arm in arms), "")[: len(sizes)]
                    return Arms(settings.treatment, labels, codes, aggregate)
        return Arms(None, ("",), np.zeros(size, np.intp), aggregate)

    @property
    def members(self) -> list[Ints]:
        return [np.flatnonzero(self.codes == k) for k in range(len(self.labels))]

    def filled(self, cuts: Floats, x: Floats, subjects: Ints) -> Floats | None:
        """Those of the cuts that leave enough subjects in each bin, or None if none could."""
        if (count := distinct(subjects)) < (FEWEST if self.aggregate else 1):
            return None
        return merged(cuts, x, subjects, FEWEST if self.aggregate else min(FEWEST, count / 2))


def distinct(subjects: Ints) -> int:
    return int(np.count_nonzero(np.bincount(subjects)))


def even_cuts(x: Floats) -> Floats:
    """Between all of a few distinct values, or else between bins of about equally many rows."""
    values, counts = np.unique(x, return_counts=True)
    between, totals = (values[:-1] + values[1:]) / 2, np.cumsum(counts)
    if len(values) <= MOST_DISTINCT:
        return between
    places, done = [], 0
    for left in range(BINS, 1, -1):
        place = int(np.searchsorted(totals, done + (len(x) - done) / left))
        if place < len(between):
            places.append(place)
            done = int(totals[place])
    return np.asarray(between[places])


def merged(cuts: Floats, x: Floats, subjects: Ints, fewest: float) -> Floats:
    """A bin with too few subjects joins the next, and the last joins the one before."""
    kept, since = [], -np.inf
    for cut in cuts:
        sides = (x > since) & (x <= cut), x > cut
        if all(distinct(subjects[side]) >= fewest for side in sides):
            kept.append(since := cut)
    return np.array(kept, float)
