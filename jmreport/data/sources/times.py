"""The values of a time that the spec gives as a column, as an expression or by `wide`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.data.formulas.interpreter import Expression, bind, evaluate, input_of, number
from jmreport.data.readers.values import (
    BINARY,
    NUMBER,
    ValueKind,
    as_levels,
    as_numbers,
    is_binary,
    level_label,
)
from jmreport.data.sources.selection import Selection, no_column
from jmreport.data.sources.wide import COLUMN
from jmreport.errors import RefusalError, quoted
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.spec.syntax.expression import (
    Call,
    Constant,
    Name,
    Node,
    names_in,
    parse_condition,
    walk,
)
from jmreport.spec.syntax.levels import find_level, level_key
from jmreport.spec.syntax.times import names_as_expression


def time_tree(text: str, searched: Sequence[Selection]) -> Node:
    """A column of just that name wins over reading the text as an expression."""
    if any(each.has_column(text) for each in searched):
        return Name(text)
    unknown = no_column(text, searched)
    try:
        tree = parse_condition(text)
    except RefusalError as error:
        cause = f"{unknown.cause} Nor is it an expression: {error.cause}"
        raise RefusalError(cause, error.remedy if "(" in text else unknown.remedy) from None
    names = names_in(tree)
    absent = [name for name in names if not any(each.has_column(name) for each in searched)]
    if absent:
        raise unknown if len(absent) == len(names) > 1 else no_column(absent[0], searched)
    if not names:
        raise unknown
    return tree


def written(text: str, searched: Sequence[Selection]) -> str:
    """A time as a `where` must spell it."""
    is_odd = names_as_expression(text) != (text,)
    return f"`{text}`" if is_odd and any(each.has_column(text) for each in searched) else text


def time_in_where(rows: Selection) -> str:
    name = str(rows.time_name)
    return written(name if rows.filters_by_time(name) else str(rows.source.time), [rows])


def defined(rows: Selection) -> tuple[str, str]:
    """A computed time's name and definition, for the report."""
    columns = (f"{level_label(t, NUMBER)} for {c}" for c, t in (rows.source.wide or {}).items())
    return str(rows.time_name), ", ".join(columns) or str(rows.source.time)


@dataclass(frozen=True)
class TimeReader:
    """Reads times at a source's rows. The subject table supplies the columns that it lacks."""

    subjects: Selection | None
    whole_file: bool
    """Stored data and new patients may lack a level, so they cannot show a misspelling."""

    def searched(self, rows: Selection) -> list[Selection]:
        return [rows, self.subjects] if self.subjects is not None else [rows]

    def of_visits(self, rows: Selection) -> Floats:
        source = rows.source
        if source.wide:
            return np.asarray(rows.cells(COLUMN).mapped(source.wide.get) + 0.0)
        return np.zeros(len(rows)) if source.time is None else self.read(source.time, rows)

    def read(self, text: str, rows: Selection) -> Floats:
        """NaN where a value that it needs is missing, and where a problem has been noted."""
        tree = time_tree(text, self.searched(rows))
        as_text, blank = _used_as_text(tree), np.full(len(rows), False)
        unread: dict[Expression, tuple[Selection, Ints, Bools]] = {}

        def resolve(node: Name | Call) -> Expression:
            assert isinstance(node, Name)
            owner, places = self._owner(node.name, rows)
            cells = owner.cells(node.name)
            missing = np.append(cells.is_missing(), True)[places]
            blank[missing] = True
            if id(node) in as_text:
                values, labels = as_levels(cells)
                labels = self._levels(as_text[id(node)], labels, owner, node.name)
                return input_of(np.append(values, np.nan)[places], ValueKind(labels), node.name)
            values = np.append(as_numbers(cells), np.nan)[places]
            column = input_of(values, BINARY if is_binary(values) else NUMBER, node.name)
            unread[column] = owner, places, np.isnan(values) & ~missing
            return column

        bound = number(bind(tree, resolve))
        times: Floats = evaluate(bound, lambda values: values) + 0.0
        # Text is no fault in the branch that `if` does not take, as in if(t == 'BL', 0, t).
        for column, read in _inputs_read(bound, np.full(len(rows), True)):
            if column in unread:
                owner, places, bad = unread[column]
                owner.refuse_as_numbers(column.label, np.unique(places[bad & read]))
                blank |= bad
        undefined = np.isinf(times) | (np.isnan(times) & ~blank)
        remedy = "Correct the row, or use an expression that is defined there."
        rows.refuse(undefined, f"The time {quoted(text)} is not finite.", remedy)
        times[undefined] = np.nan
        return times

    def _owner(self, name: str, rows: Selection) -> tuple[Selection, Ints]:
        """The source of a column, and each row's place in it, or -1."""
        if self.subjects is None or rows.has_column(name):
            return rows, np.arange(len(rows))
        ids = self.subjects.cells(self.subjects.source.id).as_list()
        place, own = {text: i for i, text in enumerate(ids)}, rows.cells(rows.source.id)
        return self.subjects, own.mapped(lambda text: place.get(text, -1), np.intp)

    def _levels(
        self, wanted: list[str], labels: tuple[str, ...], owner: Selection, name: str
    ) -> tuple[str, ...]:
        """The labels, then those of the wanted levels that only other rows hold."""
        in_file = as_levels(owner.table.columns[str(owner.table.find(name))])[1]
        if self.whole_file and in_file:
            wanted = [text for text in wanted if find_level(text, in_file) is not None]
        new = {level_key(text): text for text in wanted if find_level(text, labels) is None}
        return (*labels, *new.values()) or in_file


def _used_as_text(tree: Node) -> dict[int, list[str]]:
    """By a name's identity in the tree: the texts that it is compared with."""
    found: dict[int, list[str]] = {}
    for call in walk(tree):
        if isinstance(call, Call) and call.function in ("==", "!=", "in", "missing"):
            constants = (each.value for each in call.arguments if isinstance(each, Constant))
            texts = [value for value in constants if isinstance(value, str)]
            if texts or call.function == "missing":
                found |= {id(each): texts for each in call.arguments if isinstance(each, Name)}
    return found


def _inputs_read(bound: Expression, rows: Bools) -> Iterator[tuple[Expression, Bools]]:
    """Each input, with the rows whose result depends on it."""
    if bound.operation == "input":
        yield bound, rows
    each = [rows] * len(bound.arguments)
    if bound.operation == "if":
        holds = evaluate(bound.arguments[0], lambda values: values) == 1
        each = [rows, rows & holds, rows & ~holds]
    for argument, own in zip(bound.arguments, each, strict=True):
        yield from _inputs_read(argument, own)
