"""The risk of each event in a window after a landmark, for known random effects."""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.parameters.structure import Structure
from jmreport.model.predictive.paired_hazard import PairedHazard


def history_until(data: Dataset, landmark: float) -> Dataset:
    """Measurements and occurrences up to and including the landmark, and the fact of being free
    of any terminal event there."""
    assert data.follow_up is not None
    seen = tuple(rows.where(rows.time <= landmark) for rows in data.measurements)
    alive = FollowUp.event_free(np.full(len(data), landmark), data.follow_up.entry)
    recurrences = data.follow_up.until(landmark).recurrences
    return Dataset(data.subjects, seen, replace(alive, recurrences=recurrences))


@dataclass(frozen=True)
class Window:
    """A stretch of time cut into cells, with each event's hazard over each subject's cells. That
    of a recurrent event is the hazard of its next occurrence."""

    edges: Floats
    hazards: tuple[PairedHazard, ...]

    @staticmethod
    def of(
        structure: Structure, history: Dataset, edges: Floats, points: int, anchor: Floats
    ) -> Window:
        """The `history` ends at the first edge. Its occurrences set the clock of gap time."""
        assert history.follow_up is not None
        n = len(history)
        units = np.repeat(np.arange(n), len(edges) - 1)
        spans = FollowUp.event_free(np.tile(edges[1:], n), np.tile(edges[:-1], n))
        spans = replace(spans, recurrences=history.follow_up.take(units).recurrences)
        size, repeated = structure.n_effects, history.subjects[units]
        causes = (Hazard.of(c, size, repeated, spans, points, anchor) for c in structure.hazards)
        return Window(edges, tuple(map(PairedHazard, causes)))

    @property
    def cells(self) -> int:
        return len(self.edges) - 1

    def increments(self, theta: Floats, effects: Floats) -> Floats:
        """Cumulative hazards (events, cells, subjects, k) at effects (subjects, effects, k). θ is
        one for all, or (k, parameters)."""
        n, _, k = effects.shape
        thetas, at = np.atleast_2d(theta), np.repeat(effects, self.cells, axis=0)
        flat = np.array([hazard.cumulative(thetas, at) for hazard in self.hazards])
        return flat.reshape(len(flat), n, self.cells, k).swapaxes(1, 2)


def incidence(increments: Floats, terminal: int) -> Floats:
    """Each event's risk by the end of each cell, from increments (events, cells, ...).

    The first `terminal` events compete. The next occurrence of each other one competes with them,
    but takes nothing from their risks, nor from another recurrent event's.
    """
    ending = increments[:terminal]
    nexts = (_competing(np.concatenate([ending, own[None]]))[-1:] for own in increments[terminal:])
    return np.concatenate([_competing(ending), *nexts])


def _competing(increments: Floats) -> Floats:
    """Each cause's risk by the end of each cell: (23) in docs/algorithm.md.

    `increments` holds each cell's cumulative hazards as (causes, cells, ...), and the result has
    that shape. A cell's events are shared among the causes by their hazards, so that risks sum to
    at most one. With one cause this is 1 − exp(−H) exactly.
    """
    total = increments.sum(axis=0)
    before = np.concatenate([np.zeros_like(total[:1]), np.cumsum(total[:-1], axis=0)])
    ending = np.exp(-before) * -np.expm1(-total)
    shares = increments / np.maximum(total, 1e-300)
    return np.asarray(np.minimum(np.cumsum(shares * ending, axis=1), 1.0))
