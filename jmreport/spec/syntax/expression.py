"""The syntax of expressions: text to a small tree, by way of Python's parser and an allow-list.

Nothing is ever executed. Names are swapped for placeholders before parsing, so a column may be
called `class` or `log.bili`, or anything at all between backticks.
"""

import ast
import math
import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from jmreport.errors import RefusalError, quoted, suggest
from jmreport.spec import limits

ROW_FUNCTIONS = ("if", "missing", "log", "exp", "sqrt", "abs")
SUBJECT_FUNCTIONS = ("ever", "always", "first", "last", "highest", "lowest", "total")
SUMMARY_FUNCTIONS = ("count", "mean", "sd", "quantile", "corr", "odds_ratio")
STATISTIC_FUNCTIONS = (*ROW_FUNCTIONS, *SUBJECT_FUNCTIONS, *SUMMARY_FUNCTIONS)
LIST = "[]"
CURRENT_TIME = "`time`"
"""What a bare `time` is in a hazard. No column can be named so: a name holds no backtick."""

STRING = r"'[^']*'|\"[^\"]*\""
NAME = r"`[^`]+`|[^\W\d][\w.]*"
NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf"({STRING})|({NUMBER})|({NAME})|(\*\*|[<>=!]=|\S)")
_SIGNS = {"**", "<=", ">=", "==", "!=", *"+-*/<>=()[],"}
_TRUTHS = {"true": 1.0, "false": 0.0}
_OTHER_SPELLINGS = {"&": "and", "|": "or", "!": "not", "%": "in [...]"}
_ARGUMENTS = {"quantile": 2, "corr": 2, "odds_ratio": 2, "if": 3}
_TAKE_OPTIONS = ("C", "ns", "bs", "poly", "c")
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "and",
    ast.Or: "or",
}


@dataclass(frozen=True)
class Constant:
    value: float | str


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    """A function, an operator or a LIST."""

    function: str
    arguments: tuple[Node, ...]
    options: tuple[tuple[str, Node], ...] = ()


Node = Constant | Name | Call


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Call):
        for child in (*node.arguments, *(value for _, value in node.options)):
            yield from walk(child)


def names_in(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Name)))


def parse_condition(text: str) -> Node:
    return parse_expression(text, ROW_FUNCTIONS)


def parse_statistic(text: str) -> Node:
    return parse_expression(text, STATISTIC_FUNCTIONS)


def parse_expression(text: str, functions: Collection[str], *, in_hazard: bool = False) -> Node:
    check_length(text)
    source, leaves = _with_placeholders(text, in_hazard)
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            tree = ast.parse(source, mode="eval")
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise too_deep() from None
        remedy = "Check its brackets and operators; equality is `==`, and text takes quotes."
        raise RefusalError(f"{quoted(text)} cannot be read as an expression.", remedy) from None
    except RecursionError, MemoryError:
        raise too_deep() from None
    return _Translation(text, leaves, functions).node(tree.body, 0)


def check_length(text: str) -> None:
    if len(text) > limits.EXPRESSION_LENGTH:
        cause = f"This is longer than {limits.EXPRESSION_LENGTH:,} characters."
        raise RefusalError(cause, "Compute a part of it as a column of the data.")


def too_deep() -> RefusalError:
    cause = f"This is nested more than {limits.EXPRESSION_DEPTH} levels deep."
    return RefusalError(cause, "Compute a part of it as a column of the data.")


def _with_placeholders(text: str, in_hazard: bool) -> tuple[str, dict[str, Constant | Name]]:
    pieces: list[str] = []
    leaves: dict[str, Constant | Name] = {}
    for string, number, name, sign in _TOKEN.findall(text):
        if sign or name in ("and", "or", "not", "in"):
            pieces.append(name or _operator(sign))
        else:
            pieces.append(f"_{len(leaves)}")
            is_now = in_hazard and name == "time"
            leaves[pieces[-1]] = Name(CURRENT_TIME) if is_now else _leaf(string, number, name)
    return " ".join(pieces), leaves


def _operator(sign: str) -> str:
    # Python would read R's power sign as an exclusive or, which binds more loosely than a sum.
    if sign == "^":
        return "**"
    if sign in _SIGNS:
        return sign
    remedy = "Use columns, numbers, text in straight quotes, arithmetic and comparisons."
    if sign in _OTHER_SPELLINGS:
        remedy = f"Did you mean `{_OTHER_SPELLINGS[sign]}`?"
    raise RefusalError(f"The sign {quoted(sign)} is not allowed in an expression.", remedy)


def _leaf(string: str, number: str, name: str) -> Constant | Name:
    if string:
        return Constant(string[1:-1])
    if number:
        if not math.isfinite(float(number)):
            raise RefusalError(f"The number {quoted(number)} is too large.", "Use a smaller one.")
        return Constant(float(number))
    return Constant(_TRUTHS[name.lower()]) if name.lower() in _TRUTHS else Name(name.strip("`"))


@dataclass(frozen=True)
class _Translation:
    text: str
    leaves: dict[str, Constant | Name]
    functions: Collection[str]

    def node(self, tree: ast.expr, depth: int) -> Node:
        if depth > limits.EXPRESSION_DEPTH:
            raise too_deep()

        def each(*children: ast.expr) -> tuple[Node, ...]:
            return tuple(self.node(child, depth + 1) for child in children)

        match tree:
            case ast.Name(placeholder):
                return self.leaves[placeholder]
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return Call(_OPERATORS[type(operator)], each(left, right))
            case ast.BoolOp(connective, values):
                return Call(_OPERATORS[type(connective)], each(*values))
            case ast.UnaryOp(ast.Not(), operand):
                return Call("not", each(operand))
            case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
                factor = -1.0 if isinstance(sign, ast.USub) else 1.0
                (inner,) = each(operand)
                if isinstance(inner, Constant) and isinstance(inner.value, float):
                    return Constant(factor * inner.value)
                return Call("*", (Constant(factor), inner))
            case ast.Compare(left, operators, others):
                sides = each(left, *others)
                tests = tuple(map(_comparison, operators, sides, sides[1:], strict=False))
                return tests[0] if len(tests) == 1 else Call("and", tests)
            case ast.List(items) | ast.Tuple(items):
                return Call(LIST, each(*items))
            case ast.Call(ast.Name(placeholder), arguments, keywords):
                names = [self._word(keyword.arg) for keyword in keywords]
                options = zip(names, each(*(keyword.value for keyword in keywords)), strict=True)
                return self._call(self._word(placeholder), each(*arguments), tuple(options))
        raise self._not_allowed()

    def _word(self, placeholder: str | None) -> str:
        leaf = self.leaves.get(placeholder or "")
        if not isinstance(leaf, Name):
            raise self._not_allowed()
        return leaf.name

    def _call(
        self, function: str, arguments: tuple[Node, ...], options: tuple[tuple[str, Node], ...]
    ) -> Call:
        if function not in self.functions:
            cause = f"The function {quoted(function)} is not available here."
            raise RefusalError(cause, suggest(function, self.functions))
        wanted = _ARGUMENTS.get(function, 1)
        if function not in _TAKE_OPTIONS and (options or len(arguments) != wanted):
            count = ("one argument", "two arguments", "three arguments")[wanted - 1]
            cause = f"{function}() takes {count}."
            raise RefusalError(cause, "Give that many, without names.")
        return Call(LIST if function == "c" else function, arguments, options)

    def _not_allowed(self) -> RefusalError:
        return RefusalError(
            f"{quoted(self.text)} holds something that an expression cannot.",
            "Use columns, numbers, text, arithmetic, comparisons and the listed functions.",
        )


def _comparison(operator: ast.cmpop, left: Node, right: Node) -> Node:
    if type(operator) in _OPERATORS:
        return Call(_OPERATORS[type(operator)], (left, right))
    items: tuple[Node, ...] = (right,) if isinstance(right, Constant) else ()
    if isinstance(right, Call) and right.function == LIST:
        items = right.arguments
    if not items or not all(isinstance(item, Constant) for item in items):
        raise RefusalError("`in` needs a list of numbers or texts.", "Write `x in ['a', 'b']`.")
    member = Call("in", (left, *items))
    return member if isinstance(operator, ast.In) else Call("not", (member,))
