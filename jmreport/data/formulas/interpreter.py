"""The one interpreter of expressions, for `where`, formulas and statistics.

`bind` settles names, levels and types once, and refuses what makes no sense. What it leaves is
arithmetic on float arrays, in which a condition is 1, 0 or NaN.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from jmreport.data.formulas.covariates import Time
from jmreport.data.readers.values import BINARY, NUMBER, ValueKind
from jmreport.errors import RefusalError, listed, quoted, suggest
from jmreport.model.arrays import Floats, Ints
from jmreport.spec.syntax.expression import LIST, Call, Constant, Name, Node
from jmreport.spec.syntax.levels import MISSING, find_level, level_key

_ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
}
_CONNECTIVES = ("and", "or", "not")
COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


@dataclass(frozen=True, eq=False)
class Expression:
    """An operation on `arguments`, or with none a "constant" or an "input" held in `payload`."""

    operation: str
    kind: ValueKind
    arguments: tuple[Expression, ...] = ()
    payload: Any = None
    label: str = "this value"

    def parts(self) -> Iterator[Expression]:
        yield self
        for argument in self.arguments:
            yield from argument.parts()

    def inputs(self) -> list[Any]:
        return [part.payload for part in self.parts() if part.operation == "input"]

    @property
    def uses_time(self) -> bool:
        return any(isinstance(each, Time) for each in self.inputs())

    def at(self, subjects: Ints, times: Floats) -> Floats:
        """Of a formula's expression, whose inputs are covariates."""
        return evaluate(self, lambda covariate: covariate.at(subjects, times))

    def with_inputs(self, swap: Callable[[Expression], Expression]) -> Expression:
        if self.operation == "input":
            return swap(self)
        arguments = tuple(argument.with_inputs(swap) for argument in self.arguments)
        if self.operation in _CONNECTIVES:
            arguments = tuple(map(condition, arguments))
        return replace(self, arguments=arguments)


Resolve = Callable[[Name | Call], Expression]
"""Gives meaning to names, and to functions that are not elementwise."""


def input_of(payload: object, kind: ValueKind, label: str) -> Expression:
    return Expression("input", kind, (), payload, label)


def evaluate(bound: Expression, lookup: Callable[[Any], Floats]) -> Floats:
    """A constant expression gives an array without dimensions."""
    if bound.operation == "input":
        return lookup(bound.payload)
    with np.errstate(all="ignore"):
        return np.asarray(_apply(bound, [evaluate(part, lookup) for part in bound.arguments]))


def _apply(bound: Expression, values: list[Floats]) -> Any:
    if bound.operation in _ARITHMETIC:
        return _ARITHMETIC[bound.operation](*values)
    if bound.operation in COMPARISONS:
        unknown = np.isnan(values[0]) | np.isnan(values[1])
        return np.where(unknown, np.nan, COMPARISONS[bound.operation](*values))
    match bound.operation:
        case "constant":
            return bound.payload
        case "missing":
            return np.isnan(values[0]).astype(float)
        case "if":
            # As in `where`, a comparison with a missing value is not true: flags are Y or blank.
            return np.where(values[0] == 1, values[1], values[2])
        case "not":
            return 1 - values[0]
        case "and":
            return np.where(reduce(np.fmin, values) == 0, 0.0, reduce(np.minimum, values))
        case "or":
            return np.where(reduce(np.fmax, values) == 1, 1.0, reduce(np.maximum, values))
    # "recode": the payload maps codes to values, and ends in the NaN that a missing code takes.
    return bound.payload[np.nan_to_num(values[0], nan=-1).astype(np.intp)]


def bind(node: Node, resolve: Resolve) -> Expression:
    if isinstance(node, Constant):
        if isinstance(node.value, str):
            cause = f"The text {quoted(node.value)} is not compared with a column."
            raise RefusalError(cause, "Write a column's name without quotes, or in backticks.")
        return _constant(node.value)
    if isinstance(node, Name):
        return resolve(node)
    function, arguments = node.function, node.arguments
    if function in _ARITHMETIC:
        return Expression(function, NUMBER, tuple(number(bind(a, resolve)) for a in arguments))
    if function in _CONNECTIVES:
        return Expression(function, BINARY, tuple(condition(bind(a, resolve)) for a in arguments))
    if function in COMPARISONS:
        return _comparison(function, arguments[0], arguments[1], resolve)
    if function == "in":
        value = bind(arguments[0], resolve)
        items = (_literal(item, value) for item in arguments[1:] if isinstance(item, Constant))
        matches = tuple(Expression("==", BINARY, (value, item)) for item in items)
        return Expression("or", BINARY, matches)
    if function == "if":
        test, *branches = (bind(argument, resolve) for argument in arguments)
        kind = ValueKind(binary=all(branch.kind.binary for branch in branches))
        return Expression(function, kind, (condition(test), *map(number, branches)))
    if function == "missing":
        return Expression(function, BINARY, (bind(arguments[0], resolve),))
    if function == "I":
        return bind(arguments[0], resolve)
    if function == LIST:
        raise RefusalError("A list stands where one value belongs.", "Use it after `in`.")
    return resolve(node)


def number(bound: Expression) -> Expression:
    if not bound.kind.labels:
        return bound
    if bound.kind.not_numbers is not None:
        raise bound.kind.not_numbers.error()
    values = [level_key(label) for label in bound.kind.labels]
    if any(isinstance(value, str) for value in values):
        cause = f"The levels of {bound.label} ({listed(bound.kind.labels)}) are not numbers."
        raise RefusalError(cause, f"Compare it, as in {bound.label} == {bound.kind.labels[-1]!r}.")
    return _recoded(bound, values)


def condition(bound: Expression) -> Expression:
    if not bound.kind.binary:
        cause = f"A condition is needed, but {bound.label} is not just true or false."
        raise RefusalError(cause, "Compare it with something, as in `x > 0` or `x == 'a'`.")
    return bound


def _constant(value: float) -> Expression:
    return Expression("constant", ValueKind(binary=value in (0, 1)), (), float(value), f"{value:g}")


def _recoded(bound: Expression, values: list[Any]) -> Expression:
    return Expression("recode", NUMBER, (bound,), np.array([*values, np.nan]), bound.label)


def _comparison(sign: str, left: Node, right: Node, resolve: Resolve) -> Expression:
    equality = sign in ("==", "!=")

    def side(node: Node) -> Expression:
        bound = bind(node, resolve)
        return bound if equality or bound.kind.declared else number(bound)

    if isinstance(right, Constant):
        first = side(left)
        second = _literal(right, first)
    elif isinstance(left, Constant):
        second = side(right)
        first = _literal(left, second)
    else:
        first, second = side(left), side(right)
        ours, theirs = first.kind.labels, second.kind.labels
        if ours and theirs and equality:
            code = {level_key(label): i for i, label in enumerate(ours)}
            second = _recoded(second, [code.get(level_key(label), -1) for label in theirs])
        elif ours != theirs:
            first, second = number(first), number(second)
    return Expression(sign, BINARY, (first, second))


def _literal(literal: Constant, other: Expression) -> Expression:
    """A literal on the scale of the value that it is compared with."""
    text = literal.value if isinstance(literal.value, str) else repr(literal.value)
    key, labels = level_key(text), other.kind.labels
    if key in MISSING and not (text and find_level(text, labels) is not None):
        cause = f"{quoted(text)} is a missing value, which equals nothing."
        raise RefusalError(cause, f"Write missing({other.label}).")
    if labels:
        if (code := find_level(text, labels)) is None:
            cause = f"{other.label} has no level {quoted(text.removesuffix('.0'))}."
            raise RefusalError(cause, suggest(text, labels))
        return _constant(code)
    if isinstance(key, str):
        cause = f"{other.label} holds numbers, so it is never {quoted(text)}."
        raise RefusalError(cause, "Compare it with a number.")
    if other.kind.declared and other.kind.binary and not 0 <= key <= 1:
        raise RefusalError(f"{other.label} is 0 or 1, and never {key:g}.", "Compare it with 1.")
    return _constant(key)
