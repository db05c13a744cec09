"""A hazard's column of the subject table, where the visits have a changing one of that name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Steps
from jmreport.data.readers.values import ValueKind, level_label
from jmreport.data.sources.selection import Selection
from jmreport.errors import InputError, Problem
from jmreport.model.arrays import Bools, Floats
from jmreport.model.dataset import ROUNDING, FollowUp
from jmreport.spec import Spec, SpecFile
from jmreport.spec.sources import Source
from jmreport.spec.syntax.levels import level_key


@dataclass(frozen=True)
class HiddenColumn:
    event: str
    column: str
    taken_from: str
    changes_in: str
    not_at_entry: int
    """The subjects for whom the value that is taken is not the visits' value at entry."""
    is_hindsight: bool
    """It is each one's last value, in visits that serve no purpose but to give such changes."""

    def problem(self, spec_file: SpecFile) -> Problem:
        cause = (
            f"{self.column} is in both {self.taken_from} and {self.changes_in}. The first would be "
            f"taken from entry on, but for {self.not_at_entry:,} subjects it holds a value that "
            "came only later, which tells the hazard the future."
        )
        remedy = f"For the changing value, rename or remove the column of {self.taken_from}."
        return spec_file.problem((*spec_file.spec.hazard_key(self.event), "formula"), cause, remedy)


def hidden_columns(
    spec: Spec,
    event: str,
    scope: Scope,
    followed: Mapping[Source, Selection],
    responses: Mapping[str, list[str]],
    follow_up: FollowUp,
) -> Iterator[HiddenColumn]:
    measured = [endpoint.data for endpoint in spec.endpoints.values()]
    sources = [each for each in dict.fromkeys((spec.data.visits, *measured)) if each and each.time]
    outcomes = {column.casefold() for columns in responses.values() for column in columns}
    n = len(follow_up.time)
    for name in spec.hazards[event].columns:
        if (owner := scope.owner(name)).source.time:
            continue
        for visits in (followed[source] for source in sources):
            if visits.table is owner.table or not visits.has_column(name) or visits.is_time(name):
                continue
            try:
                values, kind = visits.column(name)
            except InputError:
                # A fault in a column that the model does not use is no reason to refuse it.
                continue
            rows = visits.take(known := ~np.isnan(values))
            if not (steps := Steps.of(kind, rows.subjects, rows.times, values[known], n)).varies:
                continue
            entry = follow_up.entry * (1 + ROUNDING)
            who = np.unique(rows.subjects[rows.times <= entry[rows.subjects]])
            ours = scope.covariate(name)
            taken = ours.at(who, entry[who]), ours.kind
            later = ~_agree(*taken, steps.at(who, entry[who]), kind)
            last = _agree(*taken, steps.at(who, follow_up.time[who]), kind)
            # The baseline value of a response is just what it seems.
            if later.any() or name.casefold() not in outcomes:
                hindsight = bool(later.any() and last.all()) and visits.source not in measured
                files = owner.table.file, visits.table.file
                yield HiddenColumn(event, name, *files, int(later.sum()), hindsight)
                break


def _agree(ours: Floats, our_kind: ValueKind, theirs: Floats, their_kind: ValueKind) -> Bools:
    if not our_kind.labels and not their_kind.labels:
        return np.asarray(np.isclose(ours, theirs, rtol=1e-3))
    keys = (
        [level_key(level_label(value, kind)) for value in values]
        for values, kind in ((ours, our_kind), (theirs, their_kind))
    )
    return np.array([a == b for a, b in zip(*keys, strict=True)], bool)
