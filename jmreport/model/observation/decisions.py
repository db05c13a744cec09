"""The decisions that a study makes about each subject, each with the past that it could rest on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.design import Cause, Endpoint
from jmreport.model.observation.choices import Choices
from jmreport.model.observation.past import Past
from jmreport.model.observation.timetable import STEPS, USUAL, Timetable
from jmreport.model.observation.visit_table import VisitTable, scheduled_from_first_visit

CELLS = ("measured", "missing")


@dataclass(frozen=True)
class Decision:
    """One decision, as it was made at each visit where it was open."""

    cell: int | None
    """Whether to measure this endpoint; or None, for what follows a visit."""
    choices: Choices
    subjects: Ints
    times: Floats
    """(rows, 2): of the visit and of the next, or twice the same where there is no next."""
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
    from_first_visit: bool
    timetable: Timetable
    past: Past
    repeats: tuple[Ints, ...]
    """Of each endpoint, how many values it has at each visit where it has any."""

    @staticmethod
    def of(endpoints: Sequence[Endpoint], causes: Sequence[Cause], data: Dataset) -> Decisions:
        from_first_visit = scheduled_from_first_visit(endpoints, data)
        table = VisitTable.of(endpoints, data, from_first_visit)
        return Decisions(
            tuple(endpoints),
            by_completeness(endpoints, data),
            from_first_visit,
            Timetable.of(table, data.follow_up),
            Past.of(endpoints, causes, table, len(data)),
            tuple(
                counts[counts > 0] if counts.any() else counts[:1] + 1 for counts in table.repeats.T
            ),
        )

    def made_in(self, data: Dataset) -> list[Decision]:
        """One for each endpoint's cell, in the spec's order, and then the one after a visit."""
        table = VisitTable.of(self.endpoints, data, self.from_first_visit)
        real, subjects, present = table.number > 0, data.subjects[table.unit], table.repeats > 0
        strata, after = real * self.timetable.strata(table.clock), self.past.after_visits(table)
        before = np.roll(after, 1, axis=0) * real[:, None, None]
        last_steps = np.where(table.number > 1, np.roll(self.timetable.steps(table), 1), USUAL)

        times = np.column_stack(
            [table.time, np.where(table.is_last, table.time, np.roll(table.time, -1))]
        )

        def decision(cell: int | None, rows: Bools, known: Floats, seen: Floats) -> Decision:
            features = self.past.features(subjects[rows], last_steps[rows], known[rows])
            choices = Choices(len(self.timetable.usual_waits), strata[rows], features, seen[rows])
            return Decision(cell, choices, subjects[rows], times[rows], known[rows])

        cells = []
        for j, endpoint in enumerate(self.endpoints):
            rows = (real == endpoint.repeated) & self.past.measurable[subjects, j]
            rows &= ~self.is_forced(j, present) & ~(present[rows, j].all())
            seen = np.column_stack([present[:, j], ~present[:, j]]).astype(float)
            cells.append(decision(j, rows, self.known_at(j, before, after), seen))
        return [*cells, decision(None, real, after, self.timetable.likelihoods(table))]

    def only_where_measured(self, data: Dataset, cells: Iterable[int]) -> Decisions:
        """With these endpoints barred to a subject who had the chance of a value and has none, as
        one outside a substudy."""
        measurable, counts = self.past.measurable.copy(), data.visit_counts
        visited = counts[[endpoint.repeated for endpoint in self.endpoints]].any(axis=0)
        for j in cells:
            measurable[:, j] &= (counts[j] > 0) | (self.endpoints[j].repeated & ~visited)
        return replace(self, past=replace(self.past, measurable=measurable))

    def known_at(self, cell: int, before: Floats, after: Floats) -> Floats:
        """Within a visit, the endpoints that come earlier in the order are already known."""
        done = np.argsort(self.order) < self.order.index(cell)
        return np.where(done[:, None], after, before)

    def is_forced(self, cell: int, present: Bools) -> Bools:
        """At a visit something is measured, so the last endpoint is if no other was."""
        is_last = cell == self.order[-1] and self.endpoints[cell].repeated
        return np.asarray(is_last & ~np.delete(present, cell, axis=1).any(axis=1))
