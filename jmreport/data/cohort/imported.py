"""Estimates and posterior draws that were made elsewhere. The model checks their names later."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from jmreport.data.readers.cells import Cells
from jmreport.data.readers.column_request import ColumnRequest
from jmreport.data.readers.table import Table
from jmreport.data.readers.values import as_numbers, natural_order
from jmreport.data.sources.audit_trail import AuditTrail
from jmreport.data.storage.files import Files
from jmreport.data.storage.records import Exclusion
from jmreport.errors import InputError, Problem, Problems, listed, quoted, suggest
from jmreport.model.arrays import Floats, Ints
from jmreport.spec.sources import FileOptions
from jmreport.spec.syntax.levels import MISSING

_ESTIMATE_COLUMNS = ColumnRequest(frozenset({"parameter", "estimate", "se"}))
_LOG_LIKELIHOOD = "log_likelihood"
_CHAIN = ("chain", ".chain")
_BOOKKEEPING = ("", *_CHAIN, "draw", ".draw", "iteration", ".iteration", "lp__")
_PLAIN_NUMBERS = "Give a finite number, with no thousands separator."


@dataclass(frozen=True, eq=False)
class Imported:
    file: str
    """As written in the spec."""
    names: tuple[str, ...]
    values: Floats
    """(parameters,) estimates, or (chains, draws, parameters) draws."""
    rows: tuple[int, ...]
    """The line of each estimate, or of each draw, chain by chain."""
    errors: Floats | None
    """The estimates' standard errors, NaN where blank."""


def read_estimates(files: Files, file: str, trail: AuditTrail) -> Imported:
    table = files.read(("estimates",), FileOptions(file), _ESTIMATE_COLUMNS)
    headers = [_required(table, "parameter"), _required(table, "estimate")]
    headers += filter(None, [table.find("se")])
    ignored = np.array(table.columns[headers[0]].as_list()) == _LOG_LIKELIHOOD
    rows = np.flatnonzero(~ignored)
    parameters, estimates, *given_errors = (table.columns[h].take(rows) for h in headers)
    names, problems = parameters.as_list(), Problems()
    if not names:
        problems.append(Problem(file, "The file has no estimate.", "Give one parameter a row."))
    if (unnamed := parameters.is_missing()).any():
        problems.append(table.problem(rows[unnamed], "The parameter has no name.", "Fill it in."))
    for name in _repeated([name for name in names if name.casefold() not in MISSING]):
        cause = f"The parameter {quoted(name)} has more than one row."
        problems.append(table.problem(rows[np.array(names) == name], cause, "Keep one."))
    values = as_numbers(estimates)
    for k in np.flatnonzero(np.isnan(values)).tolist():
        cause = f"The estimate of {quoted(names[k])} is {_found(estimates, np.array([k]))}."
        problems.append(table.problem(rows[[k]], cause, _PLAIN_NUMBERS))
    errors = None
    for cells in given_errors:
        errors = as_numbers(cells)
        for k in np.flatnonzero(~(errors >= 0) & ~cells.is_missing()).tolist():
            cause = f"The standard error of {quoted(names[k])} is {_found(cells, np.array([k]))}."
            remedy = "Give a finite number that is not negative, or leave it empty."
            problems.append(table.problem(rows[[k]], cause, remedy))
    problems.raise_any()
    reason = "the imported log-likelihood is not a parameter"
    left_out = [Exclusion(table.file, line, "", reason) for line in table.lines[ignored].tolist()]
    trail.add_table(("estimates",), table, rows, headers, left_out)
    return Imported(file, tuple(names), values, tuple(table.lines[rows].tolist()), errors)


def read_draws(files: Files, file: str, trail: AuditTrail) -> Imported:
    table = files.read(("posterior",), FileOptions(file), ColumnRequest())
    names = [name for name in table.header if name.casefold() not in _BOOKKEEPING]
    problems = Problems()
    if not any(map(ColumnRequest().recognizes, names)):
        remedy = "Give a header with one column a parameter, and one draw a row below it."
        raise InputError([Problem(file, "The file names no parameter.", remedy, table.header_line)])
    for name in _repeated(names):
        cause = f"The parameter {quoted(name)} has more than one column."
        problems.append(Problem(file, cause, "Keep one.", table.header_line))
    if len(table.lines) < 2:
        remedy = "Give two or more, or give the one set of values as `estimates.file`."
        problems.append(Problem(file, "The file has only one draw.", remedy))
    values = np.column_stack([as_numbers(table.columns[name]) for name in names])
    for name, column in zip(names, values.T, strict=True):
        if len(bad := np.flatnonzero(np.isnan(column))):
            cause = f"A draw of {quoted(name)} is {_found(table.columns[name], bad)}."
            problems.append(table.problem(bad, cause, _PLAIN_NUMBERS))
    chain_headers = [header for header in map(table.find, _CHAIN) if header][:1]
    order = np.arange(len(table.lines))[None]
    with problems.gathering():
        order = _by_chain(table, chain_headers[0]) if chain_headers else order
    problems.raise_any()
    trail.add_table(("posterior",), table, order.ravel(), [*chain_headers, *names])
    lines = tuple(table.lines[order.ravel()].tolist())
    return Imported(file, tuple(names), values[order], lines, None)


def _by_chain(table: Table, header: str) -> Ints:
    """(chains, draws) rows. Each chain keeps the order of the file."""
    cells = table.columns[header]
    if (missing := cells.is_missing()).any():
        cause, remedy = f"The draw has no {header}.", "Fill it in, or remove the column."
        raise InputError([table.problem(np.flatnonzero(missing), cause, remedy)])
    by_label = {label: np.flatnonzero(cells.codes == k) for k, label in enumerate(cells.texts)}
    chains = {label: by_label[label] for label in sorted(by_label, key=natural_order)}
    if len({len(rows) for rows in chains.values()}) > 1:
        counts = listed(f"{len(rows):,} in {quoted(label)}" for label, rows in chains.items())
        cause = f"The chains differ in their number of draws: {counts}."
        raise InputError([Problem(table.file, cause, "Cut them to one length.")])
    return np.array(list(chains.values()))


def _required(table: Table, name: str) -> str:
    if (header := table.find(name)) is None:
        close = suggest(name, filter(None, table.header))
        remedy = "Head the columns `parameter`, `estimate` and, if you have it, `se`."
        remedy = f"{close} {remedy}" if close.startswith("Did") else remedy
        cause = f"There is no column {quoted(name)}."
        raise InputError([Problem(table.file, cause, remedy, table.header_line)])
    return header


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _found(cells: Cells, rows: Ints) -> str:
    texts = ("missing" if t.casefold() in MISSING else quoted(t) for t in cells.take(rows).texts)
    return listed(dict.fromkeys(texts), 5)
