"""The syntax of Wilkinson formulas: text to terms, by R's rules."""

import re
from dataclasses import dataclass, field

from jmreport.errors import RefusalError, quoted
from jmreport.spec import limits
from jmreport.spec.syntax.expression import (
    CURRENT_TIME,
    NAME,
    NUMBER,
    STRING,
    Call,
    Node,
    check_length,
    names_in,
    parse_expression,
    too_deep,
    walk,
)

TERM_FUNCTIONS = ("C", "offset", "ns", "bs", "poly")
"""These make columns of a design, so they stand outermost in a term."""
_FUNCTIONS = ("log", "sqrt", "exp", "abs", "if", "I", *TERM_FUNCTIONS, "c")
_TOKEN = re.compile(rf"{STRING}|{NUMBER}|{NAME}|\*\*|\S")


@dataclass(frozen=True)
class Variable:
    """A column, or a function of columns."""

    node: Node
    text: str = field(compare=False)
    """As it is written."""

    @property
    def label(self) -> str:
        return self.text.replace("`", "")

    @property
    def function(self) -> str | None:
        return self.node.function if isinstance(self.node, Call) else None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in names_in(self.node) if name != CURRENT_TIME)

    @property
    def uses_current_time(self) -> bool:
        return CURRENT_TIME in names_in(self.node)


Term = tuple[Variable, ...]
_Terms = list[frozenset[Variable]]


@dataclass(frozen=True)
class Formula:
    response: Variable | None
    intercept: bool
    terms: tuple[Term, ...]
    """Main effects first, then interactions by their order."""
    offsets: tuple[Variable, ...]

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def columns(self) -> tuple[str, ...]:
        """The names on the right side."""
        parts = (*self.variables, *self.offsets)
        return tuple(dict.fromkeys(name for part in parts for name in part.columns))


def parse_formula(text: str, *, in_hazard: bool = False) -> Formula:
    """`in_hazard`, `time` is the current time unless it stands in backticks."""
    check_length(text)
    left, right = _sides(text)
    response = _variable(left) if left else None
    if response is not None and response.function in TERM_FUNCTIONS:
        cause = f"{response.function}() cannot be the response."
        raise RefusalError(cause, "Put a column, or arithmetic on columns, left of the `~`.")
    parser = _Parser(right, in_hazard)
    found = parser.everything()
    terms = [tuple(v for v in parser.variables if v in term) for term in sorted(found, key=len)]
    offsets = [term for term in terms if any(v.function == "offset" for v in term)]
    if any(len(term) > 1 for term in offsets):
        raise RefusalError("An offset cannot be in an interaction.", "Add it as `+ offset(x)`.")
    others = tuple(term for term in terms if term not in offsets)
    return Formula(response, parser.intercept, others, tuple(term[0] for term in offsets))


def with_variable(text: str, old: Variable, new: str, *, in_hazard: bool = False) -> str:
    """The formula with `new` wherever its right side has `old`."""
    left, right = _sides(text)
    parser = _Parser(right, in_hazard)
    parser.everything()
    for variable, place in reversed(parser.places):
        if variable == old:
            right = right[: place.start] + new + right[place.stop :]
    return f"{left} ~{right}".strip()


def with_response(text: str, new: str) -> str:
    return f"{new} ~{_sides(text)[1]}"


def _sides(text: str) -> tuple[str, str]:
    text = " ".join(text.split())
    tildes = [token for token in _TOKEN.finditer(text) if token[0] == "~"]
    if len(tildes) != 1:
        raise RefusalError("A formula needs exactly one `~`.", "Write `y ~ x`, or `~ x`.")
    return text[: tildes[0].start()].strip(), text[tildes[0].end() :]


def _variable(text: str, in_hazard: bool = False) -> Variable:
    node = parse_expression(text, _FUNCTIONS, in_hazard=in_hazard)
    for inner in list(walk(node))[1:]:
        if isinstance(inner, Call) and inner.function in TERM_FUNCTIONS:
            cause = f"{inner.function}() cannot stand inside {quoted(text)}."
            raise RefusalError(cause, "Make it a term of its own.")
    if not names_in(node):
        raise RefusalError(f"{quoted(text)} holds no column.", "Name a column of the data.")
    return Variable(node, text)


class _Parser:
    """From loosest to tightest: `+ -`, `* /`, `:`, `^`."""

    def __init__(self, text: str, in_hazard: bool) -> None:
        self.text, self.in_hazard = text, in_hazard
        self.tokens = list(_TOKEN.finditer(text))
        self.position = 0
        self.intercept = True
        self.variables: dict[Variable, Variable] = {}
        self.places: list[tuple[Variable, slice]] = []

    def everything(self) -> _Terms:
        terms = self._sum(0)
        if self._peek():
            raise self._unexpected()
        return terms

    def _peek(self, ahead: int = 0) -> str:
        at = self.position + ahead
        return self.tokens[at][0] if at < len(self.tokens) else ""

    def _accept(self, *signs: str) -> str:
        token = self._peek()
        if token not in signs:
            return ""
        self.position += 1
        return token

    def _sum(self, depth: int) -> _Terms:
        if depth > limits.EXPRESSION_DEPTH:
            raise too_deep()
        terms: _Terms = []
        sign = self._accept("+", "-") or "+"
        while sign:
            if depth == 0 and (number := self._accept("0", "1")):
                self.intercept = (number == "1") == (sign == "+")
            elif sign == "+":
                terms = _distinct(terms + self._product(depth))
            else:
                removed = self._product(depth)
                if any(term not in terms for term in removed):
                    remedy = "For a difference, write I(a - b); a name with a `-` takes backticks."
                    raise RefusalError("`-` removes a term that is not in the formula.", remedy)
                terms = [term for term in terms if term not in removed]
            sign = self._accept("+", "-")
        return terms

    def _product(self, depth: int) -> _Terms:
        terms = self._interaction(depth)
        while sign := self._accept("*", "/"):
            other = self._interaction(depth)
            if sign == "*":
                terms = _distinct(terms + other + _crossed(terms, other))
            else:
                terms = _distinct(terms + _crossed([frozenset().union(*terms)], other))
        return terms

    def _interaction(self, depth: int) -> _Terms:
        terms = self._power(depth)
        while self._accept(":"):
            terms = _crossed(terms, self._power(depth))
        return terms

    def _power(self, depth: int) -> _Terms:
        terms = base = self._atom(depth)
        if self._accept("^", "**"):
            # R reads x^2 as x, which is never what was meant.
            if len(base) < 2 or not (order := self._accept(*"123456789")):
                cause = "`^` in a formula crosses terms, as in (a + b)^2."
                raise RefusalError(cause, "For a power of a column, write I(x^2).")
            for _ in range(int(order) - 1):
                terms = _crossed(base, terms)
        return terms

    def _atom(self, depth: int) -> _Terms:
        if self._accept("("):
            terms = self._sum(depth + 1)
            if not self._accept(")"):
                raise self._unexpected()
            return terms
        if not re.fullmatch(NAME, self._peek()):
            raise self._unexpected()
        start = self.tokens[self.position].start()
        self.position += 1
        opened = int(bool(self._accept("(")))
        while opened:
            if not self._peek():
                raise self._unexpected()
            opened += (self._peek() == "(") - (self._peek() == ")")
            self.position += 1
        place = slice(start, self.tokens[self.position - 1].end())
        variable = _variable(self.text[place], self.in_hazard)
        self.places.append((variable, place))
        return [frozenset([self.variables.setdefault(variable, variable)])]

    def _unexpected(self) -> RefusalError:
        if any(token[0] == "|" for token in self.tokens):
            remedy = "Give random effects under `random`, as in `random: ~ 1`, with no `| id`."
            return RefusalError("A formula cannot hold `|`.", remedy)
        found = f"has an unexpected {quoted(self._peek())}" if self._peek() else "ends too soon"
        remedy = "Join columns with + * : and /, and put arithmetic inside I()."
        return RefusalError(f"The formula {found}.", remedy)


def _crossed(left: _Terms, right: _Terms) -> _Terms:
    return _distinct([one | other for one in left for other in right])


def _distinct(terms: _Terms) -> _Terms:
    distinct = list(dict.fromkeys(terms))
    if len(distinct) > limits.FORMULA_TERMS:
        cause = f"The formula has more than {limits.FORMULA_TERMS} terms."
        raise RefusalError(cause, "Use fewer interactions.")
    return distinct
