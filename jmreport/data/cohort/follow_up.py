"""Each subject's time at risk and how it ended, and the visits that fall outside it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from jmreport.data.designs.scope import Scope
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.times import TimeReader, time_in_where, time_tree, written
from jmreport.errors import Problems
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import CENSORED, FollowUp
from jmreport.spec import Spec, SpecFile
from jmreport.spec.sources import Source
from jmreport.spec.survival import Survival
from jmreport.spec.syntax.expression import names_in

_ROUNDING = 1e-6
"""Relative. One moment, written to seven digits or in single precision, can differ by this much."""


def read_follow_up(
    spec_file: SpecFile, survival: Survival, scope: Scope, *, whole_file: bool
) -> FollowUp:
    """Where a problem has been noted, the subject's values are NaN or censored."""
    records = scope.selections[0]
    problems, n = records.build_log.problems, len(scope.subject_ids)
    if len(absent := np.setdiff1d(np.arange(n), records.subjects)):
        cause = f"{records.table.file} has no event record for subject {scope.named(absent)}."
        remedy = "Add the record, or remove the subject by `where` in `data.subjects`."
        problems.append(spec_file.problem(("survival", "data"), cause, remedy))
    columns = {"entry": np.zeros(n), "time": np.full(n, np.nan), "status": np.full(n, np.nan)}
    for role in columns:
        if (name := getattr(survival, role)) is not None:
            with problems.gathering(), spec_file.at("survival", role):
                owner, clock = time_reader(name, scope.selections, whole_file)
                columns[role] = _read_column(survival, role, owner, n, clock)
    time, entry = (
        written(text or "0", scope.selections) for text in (survival.time, survival.entry)
    )
    remedy = f"Correct it, or add `where: {time} > {entry}` to the subjects."
    _require_time_at_risk(survival, records, columns["entry"], columns["time"], remedy)
    return FollowUp(columns["entry"], columns["time"], _causes(survival, columns["status"]))


def time_reader(
    text: str, searched: Sequence[Selection], whole_file: bool
) -> tuple[Selection, TimeReader]:
    """The first source that has one of its columns. The subject table may give the others."""
    names = names_in(time_tree(text, searched))
    owner = next(each for each in searched if any(map(each.has_column, names)))
    return owner, TimeReader(None if searched[-1] is owner else searched[-1], whole_file)


def read_any_follow_up(
    survival: Survival, selections: Sequence[Selection], n: int, study: Sequence[Selection]
) -> FollowUp:
    """Of new patients. One who lacks a time or a status is censored at infinity."""
    subject_table = next((s for s in selections if s.source.time is None), None)
    clock = TimeReader(subject_table, whole_file=False)

    def holding(time: str, *others: str) -> Selection | None:
        names = names_in(time_tree(time, study))
        for rows in selections:
            own = [
                c for c in (*names, *others) if rows.has_column(c) and not _is_visit_time(rows, c)
            ]
            rest = [c for c in names if c not in own]
            lent = clock.subjects is not None and all(map(clock.subjects.has_column, rest))
            lent = lent and not any(map(rows.has_column, rest))
            if set(others) <= set(own) and len(rest) < len(names) and (lent or not rest):
                return rows
        return None

    entry, time, status = np.zeros(n), np.full(n, np.nan), np.full(n, np.nan)
    if survival.entry and (owner := holding(survival.entry)) is not None:
        entry = np.nan_to_num(_read_column(survival, "entry", owner, n, clock))
    # Both from one table: in a long table of visits, the time's name may be a measurement's too.
    if (owner := holding(survival.time, *filter(None, [survival.status]))) is not None:
        timed = owner.take(~np.isnan(clock.read(survival.time, owner)))
        time = _read_column(survival, "time", timed, n, clock)
        if survival.status is not None:
            ended = owner.take(~owner.cells(survival.status).is_missing())
            status = _read_column(survival, "status", ended, n, clock)
            time = np.where(np.isnan(status), np.nan, time)
        remedy = "Correct it, or leave it empty for a patient who is still being followed."
        _require_time_at_risk(survival, owner, entry, time, remedy)
    known = ~np.isnan(time)
    cause = np.where(known, _causes(survival, status), CENSORED)
    return FollowUp(entry, np.where(known, time, np.inf), cause)


def _is_visit_time(rows: Selection, column: str) -> bool:
    return rows.is_time(column) and not rows.has_computed_time


def _statuses(survival: Survival) -> dict[str, int]:
    """The cause that each status stands for."""
    events = {s: k for k, event in enumerate(survival.events.values()) for s in event.status}
    return dict.fromkeys(survival.censored, CENSORED) | events


def read_statuses(survival: Survival, records: Scope) -> dict[str, Bools]:
    """The subjects who have each status that the spec lists."""
    if survival.status is None:
        return {}
    owner, clock = time_reader(survival.status, records.selections, whole_file=False)
    codes = _read_column(survival, "status", owner, len(records.subject_ids), clock)
    return {status: codes == code for code, status in enumerate(_statuses(survival))}


def _causes(survival: Survival, status: Floats) -> Ints:
    causes = np.array([*_statuses(survival).values(), CENSORED])
    return np.asarray(causes[np.nan_to_num(status, nan=-1).astype(np.intp)])


def _read_column(
    survival: Survival, role: str, owner: Selection, n_subjects: int, clock: TimeReader
) -> Floats:
    name, problems = getattr(survival, role), owner.build_log.problems
    noted = len(problems)
    if role == "status":
        remedy = "Add the value to `censored` or to an event's `status`."
        values = owner.declared_levels(name, list(_statuses(survival)), remedy)
    else:
        values = clock.read(name, owner)
    missing = np.isnan(values) & (len(problems) == noted)
    missing = owner.cells(name).is_missing() if owner.has_column(name) else missing
    remedy = "Time counts from the subject's origin, so correct it."
    owner.refuse(values < 0, f"The survival {role} ({name}) is negative.", remedy)
    owner.refuse(missing, f"{name} is missing.", "Fill it in, or remove the subject by `where`.")
    return one_a_subject(owner, name, values, n_subjects)


def _require_time_at_risk(
    survival: Survival, records: Selection, entry: Floats, time: Floats, remedy: str
) -> None:
    cause = f"There is no time at risk: {survival.time} is not after {survival.entry or 'time 0'}."
    records.refuse(((time >= 0) & (time <= entry))[records.subjects], cause, remedy)


def one_a_subject(owner: Selection, name: str, values: Floats, n_subjects: int) -> Floats:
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


def require_events(spec_file: SpecFile, follow_up: FollowUp) -> None:
    spec = spec_file.spec
    terminal = "Check the status values, or list them under `censored` and remove the event."
    Problems(
        spec_file.problem(
            (*spec.hazard_key(name), "data" if name in spec.recurrent else "status"),
            f"No subject has the event {name}, so its hazard cannot be estimated.",
            "Check its source, or remove the event." if name in spec.recurrent else terminal,
        )
        for k, name in enumerate(spec.hazards)
        if not follow_up.counts(k).any()
    ).raise_any()


def within_follow_up(
    spec: Spec,
    selections: Mapping[Source, Selection],
    sources: Mapping[str, Source | None],
    responses: Mapping[str, list[str]],
    follow_up: FollowUp | None,
) -> dict[Source, Selection]:
    """`sources` and `responses` give each endpoint's source and columns."""
    drop_late = spec.data.visits_after_follow_up == "drop"
    kept = {}
    for source, selection in selections.items():
        columns = [c for name, own in sources.items() if own == source for c in responses[name]]
        kept[source] = _timed_visits(selection, columns, follow_up, drop_late)
    return kept


def _timed_visits(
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

    if (untimed := np.isnan(visits.times)).any():
        # A time that is there, but cannot be read, has been reported.
        lacking = untimed & measured(visits) & ~unread_times(visits)
        remedy = f"Fill it in, or add `where: not missing({time_in_where(visits)})`."
        visits.refuse(lacking, f"A measurement has no time ({name}).", remedy)
        visits = _set_aside(visits, untimed, "the row has no time and no measurement")
    if follow_up is None:
        return visits
    end = follow_up.time[visits.subjects]
    on_the_day = (visits.times > end) & (visits.times <= end * (1 + _ROUNDING))
    visits = replace(visits, times=np.where(on_the_day, end, visits.times))
    if responses and (empty := (visits.times > end) & ~measured(visits)).any():
        visits = _set_aside(visits, empty, "the row has no measurement")
    late = visits.times > follow_up.time[visits.subjects]
    if not drop_late:
        visits.refuse(
            late & measured(visits),
            "The visit is after the end of the subject's follow-up.",
            "Check that both times have one unit, origin and rounding, or set "
            "`visits_after_follow_up: drop` under `data`.",
        )
    return _set_aside(visits, late, "the visit is after the end of follow-up")


def unread_times(visits: Selection) -> Bools:
    problems = (each for each in visits.build_log.problems if each.file == visits.table.file)
    return np.isin(visits.table.lines[visits.rows], [row for each in problems for row in each.rows])


def _set_aside(visits: Selection, which: Bools, reason: str) -> Selection:
    return visits.without(which, reason).with_spare(visits.take(which))
