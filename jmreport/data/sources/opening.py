"""Opening the spec's sources: each file is read once, and `where` is applied."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from jmreport.data.readers.column_request import ColumnRequest
from jmreport.data.readers.table import Table
from jmreport.data.sources.build_log import BuildLog
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.times import TimeReader
from jmreport.data.sources.where import meeting, require_a_row, split_where, within_bounds
from jmreport.data.sources.wide import response_name, stacked
from jmreport.data.storage.files import Files
from jmreport.spec import Spec
from jmreport.spec.document import KeyPath
from jmreport.spec.sources import Source
from jmreport.spec.syntax.expression import names_in, parse_condition, parse_statistic
from jmreport.spec.syntax.formula import parse_formula
from jmreport.spec.syntax.times import TIME, names_as_expression

_FLOAT_ID = r"([0-9]+\.0)?"


def source_keys(spec: Spec) -> dict[Source, KeyPath]:
    """Each distinct source of the study, with the key that first gives it."""
    given: list[tuple[Source | None, KeyPath]] = [
        (spec.data.subjects, ("data", "subjects")),
        (spec.data.visits, ("data", "visits")),
        (spec.survival.data if spec.survival else None, ("survival", "data")),
        *((e.data, ("endpoints", name, "data")) for name, e in spec.endpoints.items()),
        *((e.data, ("recurrent", name, "data")) for name, e in spec.recurrent.items()),
    ]
    return _first_keys(given)


def patient_source_keys(spec: Spec, prediction: str) -> dict[Source, KeyPath]:
    """The same for a prediction's new patients."""
    new, key = spec.predictions[prediction].data, ("predictions", prediction, "data")
    if new is None:
        return {}
    own = [(source, (*key, "endpoints", name)) for name, source in new.endpoints.items()]
    own += [(source, (*key, "recurrent", name)) for name, source in new.recurrent.items()]
    return _first_keys([(new.subjects, (*key, "subjects")), (new.visits, (*key, "visits")), *own])


def named_files(spec: Spec) -> list[str]:
    imports = (each.file for each in (spec.estimates, spec.posterior) if each and each.file)
    return [*(source.file for source in _all_sources(spec)), *imports]


def column_names(specs: Iterable[Spec]) -> frozenset[str]:
    return frozenset(name.casefold() for spec in specs for name in _mentioned_names(spec) if name)


def _all_sources(spec: Spec) -> list[Source]:
    new = [source for name in spec.predictions for source in patient_source_keys(spec, name)]
    return [*source_keys(spec), *new]


def _first_keys(given: list[tuple[Source | None, KeyPath]]) -> dict[Source, KeyPath]:
    keys: dict[Source, KeyPath] = {}
    for source, key in given:
        if source is not None:
            keys.setdefault(source, key)
    return keys


def open_sources(
    files: Files,
    keys: dict[Source, KeyPath],
    build_log: BuildLog,
    subjects: Source | None,
    measured: Mapping[str, Source | None],
    *,
    new_patients: bool = False,
) -> dict[Source, Selection]:
    """The rows of each source and their times, not yet joined to subjects.

    `subjects` comes first among the `keys`, and `measured` gives each endpoint's source.
    """
    spec_file, spec = files.spec_file, files.spec_file.spec
    selections: dict[Source, Selection] = {}
    for source, key in keys.items():
        roll = selections.get(subjects) if subjects else None
        with build_log.problems.gathering():
            table = files.read(key, source.options, ColumnRequest(files.names, new_patients))
            if source.sha256 not in (None, digest := files.digests[table]):
                cause = f"{source.file} is not the pinned file: its SHA-256 is {digest}."
                remedy = "Restore the file, or update `sha256` if the change is meant."
                build_log.problems.append(spec_file.problem((*key, "sha256"), cause, remedy))
            # A run stores the stacked table.
            if source.wide and files.stored is None:
                read = [spec.endpoints[n].response for n, s in measured.items() if s == source]
                with spec_file.at(*key, "wide"):
                    response = response_name(read, table, None if roll is None else roll.table)
                    if (stack := (table, source, response)) not in files.stacks:
                        files.stacks[stack] = stacked(*stack)
                    table = files.stacks[stack]
                files.digests[table] = digest
            clock = TimeReader(roll, whole_file=files.stored is None and not new_patients)
            selections[source] = _select(files, key, build_log, table, source, clock)
    if len(selections) < len(keys):
        build_log.problems.raise_any()
    return selections


def _select(
    files: Files, key: KeyPath, build_log: BuildLog, table: Table, source: Source, clock: TimeReader
) -> Selection:
    spec_file, n = files.spec_file, len(table.lines)
    everything = Selection(
        build_log, table, source, np.arange(n), np.zeros(n, np.intp), np.zeros(n)
    )
    with spec_file.at(*key, "id"):
        everything.take(everything.rows[:0]).cells(source.id)
    with spec_file.at(*key, "time"):
        conditions, bounds = split_where(everything, clock)
    if files.stored is not None:
        with spec_file.at(*key):
            rows = everything.without(~files.stored.selected(key), "the run did not select it")
    else:
        _restore_whole_ids(table, source.id)
        with spec_file.at(*key, "where"):
            rows = meeting(everything, conditions, clock)
    with spec_file.at(*key, "time"):
        rows = within_bounds(replace(rows, times=clock.of_visits(rows)), bounds)
    if files.stored is None:
        with spec_file.at(*key, "where"):
            require_a_row(everything, rows)
    return rows


def _restore_whole_ids(table: Table, name: str) -> None:
    """A program that held the ids as floats wrote every one of them with a final .0."""
    header = str(table.find(name))
    ids = table.columns[header]
    if (floats := ids.matches(_FLOAT_ID)).all():
        table.columns[header] = ids.rewritten(floats, lambda text: text.removesuffix(".0"))


def _mentioned_names(spec: Spec) -> Iterator[str | None]:
    """Every name that may be a column. No other column is held in memory."""
    for source in _all_sources(spec):
        yield from (source.id, source.time, *names_as_expression(source.time or ""))
        yield from source.wide or ()
        yield from names_in(parse_condition(source.where)) if source.where else ()
    yield from (endpoint.trials for endpoint in spec.endpoints.values())
    yield from (column for e in spec.endpoints.values() if e.limits for column in e.limits.columns)
    formulas = [text for e in spec.endpoints.values() for text in (e.formula, e.random) if text]
    formulas += [endpoint.spread for endpoint in spec.endpoints.values()]
    if spec.survival:
        yield spec.survival.status
        afters = (event.after for event in spec.survival.events.values())
        for time in (spec.survival.entry, spec.survival.time, *afters):
            yield from (time, *names_as_expression(time or ""))
    for event in spec.hazards.values():
        yield from event.columns
        yield from (TIME for variable in event.variables if variable.uses_current_time)
    for formula in map(parse_formula, formulas):
        yield from formula.columns
        yield from names_in(formula.response.node) if formula.response else ()
    for residuals in spec.residuals.values():
        yield from (*residuals.against, *residuals.by)
    for discrepancy in spec.discrepancies.values():
        yield from (*names_in(parse_statistic(discrepancy.statistic)), *discrepancy.by)
    yield from spec.automatic_checks.by
    yield from (estimand.treatment for estimand in spec.estimands.values())
    yield from (deletion.unit for deletion in spec.deletions.values())
