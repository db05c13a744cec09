"""The measured column behind a transformed response, on whose scale models are compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.derivatives import derivative
from jmreport.data.formulas.interpreter import Expression, bind, input_of, number
from jmreport.data.readers.values import BINARY, NUMBER, as_numbers, is_binary
from jmreport.data.sources.selection import Selection
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.spec import Spec
from jmreport.spec.syntax.expression import Call, Name
from jmreport.spec.syntax.formula import Variable

_SMOOTH = ("input", "+", "-", "*", "/", "**", "log", "exp", "sqrt", "abs", "if")
"""`if` is, unless its condition compares the column. `abs` is, where its slope keeps one sign."""


@dataclass(frozen=True, eq=False)
class RawResponse:
    """The response is g(values) in each row, where g is smooth and one-to-one, and may involve
    covariates. Where there is no such g, the response stands for itself."""

    label: str
    values: Floats
    slopes: Floats
    """g′(values). The raw column's density is the response's times |g′|."""
    is_column: bool = True
    sides: Ints | None = None
    """With `limits`: −1 where the column is censored at its lower limit, 1 at its upper, or 0."""
    column: str = ""
    """The measured column of which the response is a monotone function, if there is one."""
    direction: int = 1
    """−1 where that function falls."""
    covariates: tuple[str, ...] = ()
    """The other columns in the response."""
    singular_value: float | None = None
    """A value of the column at which g′ is zero or infinite, so that g carries no density back."""

    @property
    def censoring(self) -> Ints:
        return np.zeros(len(self.values), np.intp) if self.sides is None else self.sides

    @property
    def exact(self) -> Bools:
        """A censored row has a probability, which no transformation changes."""
        return np.asarray(self.censoring == 0)

    def take(self, order: Ints) -> RawResponse:
        sides = None if self.sides is None else self.sides[order]
        return replace(self, values=self.values[order], slopes=self.slopes[order], sides=sides)


def raw_responses(
    spec: Spec,
    columns: dict[str, list[str]],
    measured: Sequence[tuple[Scope, Selection, Floats, RawResponse | None]],
) -> tuple[RawResponse, ...]:
    """`columns` and `measured` give each endpoint's response columns, and its rows and values,
    with its raw response if `limits` have made that known."""
    pairs = zip(spec.endpoints, measured, strict=True)
    chosen = {
        name: known.label if known else _measured_column(columns[name], rows)
        for name, (_, rows, _, known) in pairs
    }
    taken = {column.casefold() for column in chosen.values() if column}
    found = []
    for (name, settings), (scope, rows, y, known) in zip(
        spec.endpoints.items(), measured, strict=True
    ):
        response, column = settings.response, chosen[name]
        raw = RawResponse(response.label, y, np.ones(len(y)), sides=known.sides if known else None)
        if not isinstance(response.node, Name):
            # Responses that mix their columns have a Jacobian that is no product of slopes.
            mixed = any(c != column and c.casefold() in taken for c in columns[name])
            undone = (
                None if column is None or mixed else known or _undone(response, column, scope, rows)
            )
            others = tuple(each for each in columns[name] if each != column)
            raw = replace(_usable(undone, raw), covariates=others)
        else:
            raw = replace(raw, column=response.node.name)
        found.append(raw)
    return tuple(found)


def _usable(undone: RawResponse | None, itself: RawResponse) -> RawResponse:
    """`undone` if its slopes give a Jacobian, and otherwise the response itself."""
    if undone is None:
        return replace(itself, is_column=False)
    singular = undone.exact & ~_is_regular(undone.slopes)
    direction = -1 if (undone.slopes[undone.exact & ~singular] < 0).any() else 1
    found = replace(itself, is_column=False) if singular.any() else undone
    value = float(undone.values[singular][0]) if singular.any() else None
    return replace(found, column=undone.label, direction=direction, singular_value=value)


def _is_regular(slopes: Floats) -> Bools:
    return np.asarray(np.isfinite(slopes) & (slopes != 0))


def _measured_column(columns: list[str], rows: Selection) -> str | None:
    """In `I(base - y)`, y is the one that changes between a subject's visits."""
    if len(columns) == 1:
        return columns[0]
    changing = changing_columns(columns, rows)
    return None if len(changing) > 1 else (changing or columns)[0]


def changing_columns(columns: list[str], rows: Selection) -> list[str]:
    """Those that differ between a subject's rows, among the rows that have them all."""
    rows = rows.take(~np.any([rows.cells(name).is_missing() for name in columns], axis=0))
    again = np.diff(rows.subjects) == 0
    return [name for name in columns if np.diff(rows.column(name)[0])[again].any()]


def smooth_slopes(
    bound: Expression, lookup: Callable[[Floats], Floats], is_raw: Callable[[object], bool]
) -> Floats | float | None:
    """The response's derivative by the raw column, or None if it may jump with that column."""
    jumps = (part for part in bound.parts() if part.operation not in _SMOOTH)
    if any(is_raw(each) for part in jumps for each in part.inputs()):
        return None
    return derivative(bound, lookup, is_raw)


def _undone(response: Variable, column: str, scope: Scope, rows: Selection) -> RawResponse | None:
    values = as_numbers(rows.cells(column))
    if np.isnan(values).any():
        return None
    kind = BINARY if is_binary(values) else NUMBER

    def resolve(node: Name | Call) -> Expression:
        assert isinstance(node, Name)
        if node.name.casefold() == column.casefold():
            return input_of(values, kind, node.name)
        if rows.has_column(node.name) and not rows.is_time(node.name):
            # With all the source's rows, among which a level was looked up the first time.
            source = scope.selections[0]
            others, other_kind = scope.column(source, node.name)
            order = np.argsort(source.rows)
            places = order[np.searchsorted(source.rows, rows.rows, sorter=order)]
            return input_of(others[places], other_kind, node.name)
        covariate = scope.covariate(node.name)
        return input_of(covariate.at(rows.subjects, rows.times), covariate.kind, node.name)

    bound = number(bind(response.node, resolve))
    if (found := smooth_slopes(bound, lambda each: each, lambda each: each is values)) is None:
        return None
    slopes = found + np.zeros(len(values))
    regular = _is_regular(slopes)
    # sqrt(y) is still monotone at zero, where it has no slope.
    monotone = len(set(np.sign(slopes[regular]))) == 1 and len(set(values[~regular])) <= 1
    return RawResponse(column, values, slopes) if monotone else None
