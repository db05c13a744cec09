"""Where a hazard finds its columns: beside the event records, or else at the visits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from jmreport.data.designs.outcomes import endpoint_outcomes, survival_outcomes
from jmreport.data.designs.scope import Scope
from jmreport.data.sources.selection import Selection
from jmreport.errors import RefusalError
from jmreport.spec import Spec
from jmreport.spec.sources import Source
from jmreport.spec.survival import HazardSettings
from jmreport.spec.syntax.times import TIME


def hazard_scope(
    spec: Spec,
    event: HazardSettings,
    records: Scope,
    followed: Mapping[Source, Selection],
    responses: dict[str, list[str]],
) -> Scope:
    """`records` has all rows of the survival source and the subject table, and `followed` has each
    source's rows within follow-up."""
    tables = {selection.table for selection in records.selections}
    # A baseline value in the subject table may share its name with the visits' response.
    own = {
        name: [
            column
            for column in responses[name]
            if followed[endpoint.data].table in tables or not _has(records, column)
        ]
        for name, endpoint in spec.endpoints.items()
        if endpoint.data
    }
    outcomes = endpoint_outcomes(own) | survival_outcomes(spec, records.selections)
    scope = replace(records, outcomes=outcomes)
    _require_one_time(event, scope)
    columns = [name for name in event.columns if name.casefold() not in outcomes]
    first, *others = scope.selections
    if first.source.time and any(first.has(name) and scope.changes(name) for name in columns):
        scope = scope.within(followed[first.source], *others)
    sources = dict.fromkeys((spec.data.visits, *(e.data for e in spec.endpoints.values())))
    visits = [followed[source] for source in sources if source and source.time]
    if elsewhere := [name for name in columns if not _has(scope, name)]:
        scope = scope.within(*scope.selections, *visits)
    for name in elsewhere:
        if _has(scope, name) and scope.owner(name).source != spec.data.visits:
            _require_one_course(name, scope, visits)
    return scope


def _has(scope: Scope, name: str) -> bool:
    return any(selection.has(name) for selection in scope.selections)


def _require_one_time(event: HazardSettings, scope: Scope) -> None:
    """Whoever writes `time` beside a covariate of that name may mean either."""
    named = [c.casefold() for variable in event.variables for c in variable.columns]
    if TIME in (*scope.outcomes, *named) or not any(v.uses_current_time for v in event.variables):
        return
    if _has(scope, TIME) and not (owner := scope.owner(TIME)).is_time(TIME):
        raise RefusalError(
            f"In a hazard, time is the current time, but {owner.table.file} also has a column of "
            "that name.",
            "For the column, put backticks around it: `time`. For the current time, rename the "
            "column.",
        )


def _require_one_course(name: str, scope: Scope, visits: Sequence[Selection]) -> None:
    """Two endpoints' sources may each have a column of this name, such as their baseline."""
    ours = scope.covariate(name)
    for other in (rows for rows in visits if rows.has(name)):
        theirs = scope.within(other).covariate(name)
        a, b = (column.at(other.subjects, other.times) for column in (ours, theirs))
        if ours.kind.labels != theirs.kind.labels or (np.abs(a - b) > 0).any():
            cause = f"{name} has different values in the sources of two endpoints."
            raise RefusalError(cause, "Give the hazard's column in `data.visits`, or rename one.")
