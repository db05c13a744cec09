"""Opening the spec's sources: each file is read once, and `where` is applied."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jmreport.data.delimited import read_delimited
from jmreport.data.interpreter import Bound, bind, condition, evaluate, input_of
from jmreport.data.ledger import Ledger
from jmreport.data.selection import Selection
from jmreport.data.table import Cells, Table
from jmreport.data.values import Kind
from jmreport.errors import RefusalError
from jmreport.spec import Spec, SpecFile, limits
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
from jmreport.spec.text_files import decode, read_bytes

_FLOAT_ID = re.compile(r"([0-9]+\.0)?")


def source_keys(spec: Spec) -> dict[Source, KeyPath]:
    """Each distinct source, with the key that first gives it."""
    given: list[tuple[Source | None, KeyPath]] = [
        (spec.data.subjects, ("data", "subjects")),
        (spec.data.visits, ("data", "visits")),
        (spec.survival.data if spec.survival else None, ("survival", "data")),
        *((e.data, ("endpoints", name, "data")) for name, e in spec.endpoints.items()),
    ]
    keys: dict[Source, KeyPath] = {}
    for source, key in given:
        if source is not None:
            keys.setdefault(source, key)
    return keys


def open_sources(
    spec_file: SpecFile, ledger: Ledger
) -> tuple[dict[Source, Selection], dict[Table, str]]:
    """The rows of each source, not yet joined to subjects, and the SHA-256 of each table."""
    wanted = {name.casefold() for name in _mentioned_names(spec_file.spec) if name}
    tables: dict[tuple[Path, str | None], Table] = {}
    digests: dict[Table, str] = {}
    selections: dict[Source, Selection] = {}
    for source, key in source_keys(spec_file.spec).items():
        with ledger.problems.gathering():
            with spec_file.at(*key, "file"):
                # A spec written on Windows must also run elsewhere.
                path = spec_file.path.parent / source.file.replace("\\", "/")
                content = read_bytes(path, limits.FILE_BYTES)
                digest = hashlib.sha256(content).hexdigest()
            if source.sha256 not in (None, digest):
                cause = f"{source.file} is not the pinned file: its SHA-256 is {digest}."
                remedy = "Restore the file, or update `sha256` if the change is meant."
                ledger.problems.append(spec_file.problem((*key, "sha256"), cause, remedy))
            identity = path.resolve(), source.encoding
            if identity not in tables:
                with spec_file.at(*key, "encoding" if source.encoding else "file"):
                    text = decode(content, source.encoding)
                tables[identity] = read_delimited(source.file, text, wanted)
                digests[tables[identity]] = digest
            selections[source] = _select(spec_file, key, ledger, tables[identity], source)
    if len(selections) < len(source_keys(spec_file.spec)):
        ledger.problems.raise_any()
    return selections, digests


def _select(
    spec_file: SpecFile, key: KeyPath, ledger: Ledger, table: Table, source: Source
) -> Selection:
    n = len(table.lines)
    everything = Selection(ledger, table, source, np.arange(n), np.zeros(n, np.intp), np.zeros(n))
    for role, name in (("id", source.id), ("time", source.time)):
        if name is not None:
            with spec_file.at(*key, role):
                everything.take(everything.rows[:0]).cells(name)
    _restore_whole_ids(table, source.id)
    if source.where is None:
        return everything
    with spec_file.at(*key, "where"):
        return _where(everything, source.where)


def _restore_whole_ids(table: Table, name: str) -> None:
    """A program that held the ids as floats wrote every one of them with a final .0."""
    header = str(table.find(name))
    ids = table.columns[header]
    if all(_FLOAT_ID.fullmatch(text) for text in ids.texts):
        table.columns[header] = Cells(tuple(t.removesuffix(".0") for t in ids.texts), ids.codes)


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
    for source in source_keys(spec):
        yield from (source.id, source.time)
        yield from names_in(parse_condition(source.where)) if source.where else ()
    formulas = [text for e in spec.endpoints.values() for text in (e.formula, e.random) if text]
    if spec.survival:
        yield from (spec.survival.entry, spec.survival.time, spec.survival.status)
        formulas += [event.formula for event in spec.survival.events.values()]
    for formula in map(parse_formula, formulas):
        yield from formula.columns
        yield from names_in(formula.response.node) if formula.response else ()
    for residuals in spec.residuals.values():
        yield from (*residuals.against, *residuals.by)
    for discrepancy in spec.discrepancies.values():
        yield from (*names_in(parse_statistic(discrepancy.statistic)), *discrepancy.by)
    yield from (deletion.unit for deletion in spec.deletions.values())
