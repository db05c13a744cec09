"""Opening the spec's sources: each file is read once, and `where` is applied."""

from collections.abc import Iterator

import numpy as np

from jmreport.data.files import Files
from jmreport.data.interpreter import Bound, bind, condition, evaluate, input_of
from jmreport.data.ledger import Ledger
from jmreport.data.selection import Selection
from jmreport.data.table import Table
from jmreport.data.values import Kind
from jmreport.data.wanted import Wanted
from jmreport.errors import RefusalError
from jmreport.spec import Spec
from jmreport.spec.document import KeyPath
from jmreport.spec.expression import (
    Call,
    Constant,
    Name,
    names_in,
    parse_condition,
    parse_statistic,
    walk,
)
from jmreport.spec.formula import parse_formula
from jmreport.spec.sources import Source

_FLOAT_ID = r"([0-9]+\.0)?"


def source_keys(spec: Spec) -> dict[Source, KeyPath]:
    """Each distinct source of the study, with the key that first gives it."""
    given: list[tuple[Source | None, KeyPath]] = [
        (spec.data.subjects, ("data", "subjects")),
        (spec.data.visits, ("data", "visits")),
        (spec.survival.data if spec.survival else None, ("survival", "data")),
        *((e.data, ("endpoints", name, "data")) for name, e in spec.endpoints.items()),
    ]
    return _first_keys(given)


def patient_source_keys(spec: Spec, prediction: str) -> dict[Source, KeyPath]:
    """The same for a prediction's new patients."""
    new, key = spec.predictions[prediction].data, ("predictions", prediction, "data")
    if new is None:
        return {}
    own = [(source, (*key, "endpoints", name)) for name, source in new.endpoints.items()]
    return _first_keys([(new.subjects, (*key, "subjects")), (new.visits, (*key, "visits")), *own])


def named_files(spec: Spec) -> list[str]:
    imports = (each.file for each in (spec.estimates, spec.posterior) if each and each.file)
    return [*(source.file for source in _all_sources(spec)), *imports]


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
    files: Files, keys: dict[Source, KeyPath], ledger: Ledger, *, may_be_empty: bool = False
) -> dict[Source, Selection]:
    """The rows of each source, not yet joined to subjects."""
    spec_file = files.spec_file
    names = frozenset(name.casefold() for name in _mentioned_names(spec_file.spec) if name)
    selections: dict[Source, Selection] = {}
    for source, key in keys.items():
        with ledger.problems.gathering():
            table = files.read(key, source.options, Wanted(names, may_be_empty))
            if source.sha256 not in (None, digest := files.digests[table]):
                cause = f"{source.file} is not the pinned file: its SHA-256 is {digest}."
                remedy = "Restore the file, or update `sha256` if the change is meant."
                ledger.problems.append(spec_file.problem((*key, "sha256"), cause, remedy))
            selections[source] = _select(files, key, ledger, table, source)
    if len(selections) < len(keys):
        ledger.problems.raise_any()
    return selections


def _select(files: Files, key: KeyPath, ledger: Ledger, table: Table, source: Source) -> Selection:
    spec_file, n = files.spec_file, len(table.lines)
    everything = Selection(ledger, table, source, np.arange(n), np.zeros(n, np.intp), np.zeros(n))
    for role, name in (("id", source.id), ("time", source.time)):
        if name is not None:
            with spec_file.at(*key, role):
                everything.take(everything.rows[:0]).cells(name)
    if files.stored is not None:
        with spec_file.at(*key):
            return everything.without(~files.stored.selected(key), "the run did not select it")
    _restore_whole_ids(table, source.id)
    if source.where is None or not n:
        return everything
    with spec_file.at(*key, "where"):
        return _where(everything, source.where)


def _restore_whole_ids(table: Table, name: str) -> None:
    """A program that held the ids as floats wrote every one of them with a final .0."""
    header = str(table.find(name))
    ids = table.columns[header]
    if (floats := ids.matches(_FLOAT_ID)).all():
        table.columns[header] = ids.rewritten(floats, lambda text: text.removesuffix(".0"))


def _where(selection: Selection, text: str) -> Selection:
    tree = parse_condition(text)
    texts = [p.value for p in walk(tree) if isinstance(p, Constant) and isinstance(p.value, str)]

    def resolve(node: Name | Call) -> Bound:
        assert isinstance(node, Name)
        values, kind = selection.column(node.name)
        if texts and np.isnan(values).all():
            # An empty column has no levels by which to judge a spelling.
            kind = Kind(tuple(dict.fromkeys(texts)))
        return input_of(values, kind, node.name)

    verdict = evaluate(condition(bind(tree, resolve)), lambda values: values)
    verdict = np.broadcast_to(verdict, len(selection))
    if not (verdict == 1).any():
        raise RefusalError(f"No row of {selection.table.file} meets it.", "Loosen the condition.")
    shown = " ".join(text.split())
    selection.without(np.isnan(verdict), f"a value that `where: {shown}` needs is missing")
    selection.without(verdict == 0, f"does not meet `where: {shown}`")
    return selection.take(verdict == 1)


def _mentioned_names(spec: Spec) -> Iterator[str | None]:
    """Every name that may be a column. No other column is held in memory."""
    for source in _all_sources(spec):
        yield from (source.id, source.time)
        yield from names_in(parse_condition(source.where)) if source.where else ()
    yield from (endpoint.trials for endpoint in spec.endpoints.values())
    formulas = [text for e in spec.endpoints.values() for text in (e.formula, e.random) if text]
    if spec.survival:
        yield from (spec.survival.entry, spec.survival.time, spec.survival.status)
        for event in spec.survival.events.values():
            formulas.append(event.formula)
            yield from event.other_columns
    for formula in map(parse_formula, formulas):
        yield from formula.columns
        yield from names_in(formula.response.node) if formula.response else ()
    for residuals in spec.residuals.values():
        yield from (*residuals.against, *residuals.by)
    for discrepancy in spec.discrepancies.values():
        yield from (*names_in(parse_statistic(discrepancy.statistic)), *discrepancy.by)
    yield from (deletion.unit for deletion in spec.deletions.values())
