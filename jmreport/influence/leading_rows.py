"""The estimands as a deletion follows them: each one's differences, the primary one's first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.estimands.running import Estimated
from jmreport.inference.summaries import binned_sums
from jmreport.model.arrays import Floats, Ints


@dataclass(frozen=True)
class LeadingRows:
    parts: tuple[tuple[Estimated, list[int]], ...]
    """Each estimand with its rows."""
    names: tuple[str, ...]
    estimands: tuple[str, ...]
    estimates: Floats
    standard_errors: Floats
    loses_subjects: bool
    """Whether a deleted subject also leaves those over whom the estimands are averaged."""

    @staticmethod
    def of(estimands: Sequence[Estimated], free: Floats, loses_subjects: bool) -> LeadingRows:
        """Without the rows that no move along the columns of `free` can change."""
        parts = []
        for each in estimands:
            ordered = dict.fromkeys([each.result.lead, *each.estimand.leading_rows])
            slopes = each.jets[:, 1 : 1 + len(free)]
            moves = np.abs(slopes @ free).sum(axis=1) > 1e-9 * np.abs(slopes).sum(axis=1)
            if rows := [k for k in ordered if moves[k] and each.result.rows[k].se]:
                parts.append((each, rows))
        found = [(each.result.name, each.result.rows[k]) for each, rows in parts for k in rows]
        return LeadingRows(
            tuple(parts),
            tuple(row.name(name) for name, row in found),
            tuple(name for name, _ in found),
            np.array([row.estimate for _, row in found], float),
            np.array([row.se for _, row in found], float),
            loses_subjects,
        )

    def at(self, theta: Floats, kept: Floats) -> tuple[Floats, Floats]:
        jets = [
            each.estimand.jets(theta, kept if self.loses_subjects else None)[rows, : 1 + len(theta)]
            for each, rows in self.parts
        ]
        joined = np.vstack([np.empty((0, 1 + len(theta))), *jets])
        return joined[:, 0], joined[:, 1:]

    def unaveraged(self, units: Ints) -> Floats:
        sizes = np.bincount(units)
        if not (self.parts and self.loses_subjects):
            return np.zeros((len(sizes), len(self.names)))
        pulls = np.hstack([e.estimand.pulls(e.jets[rows], len(units)) for e, rows in self.parts])
        return np.asarray((-binned_sums(units, len(sizes), pulls.T) / (1 - sizes / len(units))).T)
