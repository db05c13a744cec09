"""The rows of a source that meet its `where`, with their times.

A bound on the time, such as the last part of `PARAMCD == 'ALT' and ADY > 0`, is applied apart from
the rest. The rows that only it removes are still this source's, and so can give a covariate.
"""

from dataclasses import replace

import numpy as np

from jmreport.data.formulas.interpreter import (
    COMPARISONS,
    Expression,
    bind,
    condition,
    evaluate,
    input_of,
)
from jmreport.data.readers.values import NUMBER, ValueKind
from jmreport.data.sources.build_log import BuildLog
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.times import TimeReader, time_tree
from jmreport.errors import RefusalError
from jmreport.model.arrays import Floats
from jmreport.spec.syntax.expression import Call, Constant, Name, Node, parse_condition, walk

TimeBound = tuple[str, float]


def split_where(rows: Selection, clock: TimeReader) -> tuple[list[Node], list[TimeBound]]:
    """The parts that `and` joins: the bounds on the time, after all the others."""
    source, others, bounds = rows.source, list[Node](), list[TimeBound]()
    time = time_tree(source.time, clock.searched(rows)) if source.time and not source.wide else None
    for part in _joined_by_and(parse_condition(source.where)) if source.where else ():
        match part:
            case Call("<" | "<=" | ">" | ">=" | "!=" as sign, (left, Constant(float(limit)))) if (
                left == time or (isinstance(left, Name) and rows.filters_by_time(left.name))
            ):
                bounds.append((sign, limit))
            case _:
                others.append(part)
    return others, bounds


def _joined_by_and(node: Node) -> list[Node]:
    if isinstance(node, Call) and node.function == "and":
        return [part for argument in node.arguments for part in _joined_by_and(argument)]
    return [node]


def meeting(rows: Selection, conditions: list[Node], clock: TimeReader) -> Selection:
    if not conditions or not len(rows):
        return rows
    tree = Call("and", tuple(conditions))
    texts = [p.value for p in walk(tree) if isinstance(p, Constant) and isinstance(p.value, str)]

    def resolve(node: Name | Call) -> Expression:
        assert isinstance(node, Name)
        if rows.has_computed_time and rows.filters_by_time(node.name):
            # Faults count only in the rows that are kept, whose times are read again.
            return input_of(clock.of_visits(replace(rows, build_log=BuildLog())), NUMBER, node.name)
        values, kind = rows.column(node.name)
        if texts and np.isnan(values).all():
            # An empty column has no levels by which to judge a spelling.
            kind = ValueKind(tuple(dict.fromkeys(texts)))
        return input_of(values, kind, node.name)

    verdict = evaluate(condition(bind(tree, resolve)), lambda values: values)
    return _kept(rows, np.broadcast_to(verdict, len(rows)))


def within_bounds(rows: Selection, bounds: list[TimeBound]) -> Selection:
    if not bounds or not len(rows):
        return rows
    within = np.all([COMPARISONS[sign](rows.times, limit) for sign, limit in bounds], axis=0)
    verdict = np.where(np.isnan(rows.times), np.nan, within)
    return _kept(rows, verdict).with_spare(rows.take(verdict != 1))


def _kept(rows: Selection, verdict: Floats) -> Selection:
    shown = " ".join(str(rows.source.where).split())
    rows.without(np.isnan(verdict), f"a value that `where: {shown}` needs is missing")
    rows.without(verdict == 0, f"does not meet `where: {shown}`")
    return rows.take(verdict == 1)


def require_a_row(before: Selection, after: Selection) -> None:
    if len(before) and not len(after):
        raise RefusalError(f"No row of {before.table.file} meets it.", "Loosen the condition.")
