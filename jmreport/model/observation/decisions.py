"""The decisions that a study makes about each subject, each with the past that it could rest on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.design import Cause, Endpoint
from jmreport.model.observation.choices import Choices
from jmreport.model.observation.past import Past
from jmreport.model.observation.timetable import STEPS, USUAL, Timetable
from jmreport.model.observation.visit_table import VisitTable

CELLS = ("measured", "missing")


@dataclass(frozen=True)
class Decision:
    """One decision, as it was made at each visit where it was open."""

    cell: int | None
    """Whether to measure this endpoint; or None, for what follows a visit."""
    choices: Choices
    subjects: Ints
    known: Floats
    """As `Past` holds it."""

    @property
    def options(self) -> tuple[str, ...]:
        return STEPS if self.cell is None else CELLS


def by_completeness(endpoints: Sequence[Endpoint], data: Dataset) -> tuple[int, ...]:
    """The order in which a visit's endpoints are taken to be measured, so that a test is skipped
    because of a commoner one. Those that are measured once come first."""
    sizes = [np.count_nonzero(np.diff(rows.keys, prepend=-1)) for rows in data.measurements]
    return tuple(sorted(range(len(sizes)), key=lambda j: (endpoints[j].repeated, -sizes[j])))


@dataclass(frozen=True)
class Decisions:
    """How any data set of a study is read as decisions. Its scales are the observed data's."""

    endpoints: tuple[Endpoint, ...]
    order: tuple[int, ...]
    timetable: Timetable
    past: Past
    repeats: tuple[Ints, ...]
    """Of each endpoint, how many values it has at each visit where it has any."""

    @staticmethod
    def of(endpoints: Sequence[Endpoint], causes: Sequence[Cause], data: Dataset) -> "Decisions":
        table = VisitTable.of(endpoints, data)
        return Decisions(
            tuple(endpoints),
            by_completeness(endpoints, data),
            Timetable.of(table, data.follow_up),
            Past.of(endpoints, causes, table, len(data)),
            tuple(
                counts[counts > 0] if counts.any() else counts[:1] + 1 for counts in table.repeats.T
            ),
        )

    def made_in(self, data: Dataset) -> list[Decision]:
        """One for each endpoint's cell, in the spec's order, and then the one after a visit."""
        table = VisitTable.of(self.endpoints, data)
        real, subjects, present = table.number > 0, data.subjects[table.unit], table.repeats > 0
        strata, after = real * self.timetable.strata(table.clock), self.past.after_visits(table)
        before = np.roll(after, 1, axis=0) * real[:, None, None]
        last_steps = np.where(table.number > 1, np.roll(self.timetable.steps(table), 1), USUAL)

        def decision(cell: int | None, rows: Bools, known: Floats, seen: Floats) -> Decision:
            features = self.past.features(subjects[rows], last_steps[rows], known[rows])
            choices = Choices(len(self.timetable.usual_waits), strata[rows], features, seen[rows])
            return Decision(cell, choices, subjects[rows], known[rows])

        cells = []
        for j, endpoint in enumerate(self.endpoints):
            rows = (real == endpoint.repeated) & self.past.measurable[subjects, j]
            rows &= ~self.is_forced(j, present) & ~(present[rows, j].all())
            seen = np.column_stack([present[:, j], ~present[:, j]]).astype(float)
            cells.append(decision(j, rows, self.known_at(j, before, after), seen))
        return [*cells, decision(None, real, after, self.timetable.likelihoods(table))]

    def known_at(self, cell: int, before: Floats, after: Floats) -> Floats:
        """Within a visit, the endpoints that come earlier in the order are already known."""
        done = np.argsort(self.order) < self.order.index(cell)
        return np.where(done[:, None], after, before)

    def is_forced(self, cell: int, present: Bools) -> Bools:
        """At a visit something is measured, so the last endpoint is if no other was."""
        is_last = cell == self.order[-1] and self.endpoints[cell].repeated
        return np.asarray(is_last & ~np.delete(present, cell, axis=1).any(axis=1))
