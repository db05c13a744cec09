"""Each subject's time at risk and how it ended, and the visits that fall outside it."""

from collections.abc import Sequence

import numpy as np

from jmreport.data.scope import Scope
from jmreport.data.selection import Selection
from jmreport.errors import InputError
from jmreport.model.arrays import Bools, Floats
from jmreport.model.dataset import CENSORED, FollowUp
from jmreport.spec import SpecFile
from jmreport.spec.survival import Survival


def read_follow_up(spec_file: SpecFile, survival: Survival, scope: Scope) -> FollowUp:
    """Where a problem has been noted, the subject's values are NaN or censored."""
    records = scope.selections[0]
    problems, n = records.ledger.problems, len(scope.subject_ids)
    if len(absent := np.setdiff1d(np.arange(n), records.subjects)):
        cause = f"{records.table.file} has no event record for subject {scope.named(absent)}."
        remedy = "Add the record, or remove the subject by `where` in `data.subjects`."
        problems.append(spec_file.problem(("survival", "data"), cause, remedy))
    statuses = [(status, CENSORED) for status in survival.censored]
    statuses += [(s, k) for k, event in enumerate(survival.events.values()) for s in event.status]
    columns = {"entry": np.zeros(n), "time": np.full(n, np.nan), "status": np.full(n, np.nan)}
    for role in columns:
        if (name := getattr(survival, role)) is None:
            continue
        with problems.gathering(), spec_file.at("survival", role):
            owner = scope.owner(name)
            if role == "status":
                remedy = "Add the value to `censored` or to an event's `status`."
                values = owner.declared_levels(name, [status for status, _ in statuses], remedy)
            else:
                values = owner.numbers(name)
                remedy = "Time counts from the subject's origin, so correct it."
                owner.refuse(values < 0, f"The survival {role} ({name}) is negative.", remedy)
            columns[role] = _one_a_subject(owner, name, values, n)
    entry, time = columns["entry"], columns["time"]
    records.refuse(
        ((time >= 0) & (time <= entry))[records.subjects],
        f"There is no time at risk: {survival.time} is not after {survival.entry or 'time 0'}.",
        f"Correct it, or add `where: {survival.time} > {survival.entry or 0}` to the subjects.",
    )
    causes = np.array([cause for _, cause in statuses] + [CENSORED])
    return FollowUp(entry, time, causes[np.nan_to_num(columns["status"], nan=-1).astype(np.intp)])


def _one_a_subject(owner: Selection, name: str, values: Floats, n_subjects: int) -> Floats:
    remedy = "Fill it in, or remove the subject by `where`."
    owner.refuse(owner.cells(name).is_missing(), f"{name} is missing.", remedy)
    own = np.full(n_subjects, np.nan)
    own[owner.subjects] = values
    if owner.source.time is not None:
        differing = owner.subjects[np.abs(own[owner.subjects] - values) > 0]
        owner.refuse(
            np.isin(owner.subjects, differing),
            f"{name} differs between a subject's rows, which makes two event records.",
            "Repeat the one value on every row, or give `survival` a source of its own.",
        )
    return own


def require_events(spec_file: SpecFile, survival: Survival, follow_up: FollowUp) -> None:
    problems = [
        spec_file.problem(
            ("survival", "events", name, "status"),
            f"No subject has the event {name}, so its hazard cannot be estimated.",
            "Check the status values, or list them under `censored` and remove the event.",
        )
        for k, name in enumerate(survival.events)
        if not (follow_up.cause == k).any()
    ]
    if problems:
        raise InputError(problems)


def timed_visits(
    visits: Selection, responses: Sequence[str], follow_up: FollowUp | None, drop_late: bool
) -> Selection:
    """The visits that have a time within follow-up. An empty row elsewhere is no error."""
    name = visits.source.time
    if name is None:
        return visits

    def measured(rows: Selection) -> Bools:
        some = np.full(len(rows), False)
        for column in responses:
            some |= ~rows.cells(column).is_missing()
        return some

    if np.isnan(visits.times).any():
        untimed = visits.cells(name).is_missing() & measured(visits)
        remedy = f"Fill it in, or add `where: not missing({name})`."
        visits.refuse(untimed, f"A measurement has no time ({name}).", remedy)
        visits = visits.without(np.isnan(visits.times), "the row has no time and no measurement")
    if follow_up is None:
        return visits
    late = visits.times > follow_up.time[visits.subjects]
    if late.any() and not drop_late:
        visits.refuse(
            late & measured(visits),
            "The visit is after the end of the subject's follow-up.",
            "Check that both times have one unit and origin, or set "
            "`visits_after_follow_up: drop` under `data`.",
        )
    return visits.without(late, "the visit is after the end of follow-up")
