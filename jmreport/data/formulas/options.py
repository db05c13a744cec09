"""The options of a basis such as `ns` or `poly`, which are plain numbers."""

from collections.abc import Sequence

from jmreport.errors import RefusalError
from jmreport.spec.fields import choose
from jmreport.spec.syntax.expression import LIST, Call, Constant, Node

Options = dict[str, list[float]]


def read_options(call: Call, allowed: Sequence[str], misuse: RefusalError) -> Options:
    """An argument after the column is the first of `allowed`. `misuse` is for one given twice."""
    given = [*((allowed[0], node) for node in call.arguments[1:]), *call.options]
    names = [choose(name, f"{call.function}() option", allowed) for name, _ in given]
    if len(set(names)) < len(names):
        raise misuse
    return {name: _numbers(name, node) for name, node in given}


def whole(options: Options, name: str, default: int, low: int, high: int) -> int:
    values = options.get(name, [default])
    if len(values) != 1 or values[0] not in range(low, high + 1):
        raise RefusalError(f"`{name}` is a whole number from {low} to {high}.", "Change it.")
    return int(values[0])


def _numbers(name: str, node: Node) -> list[float]:
    items = node.arguments if isinstance(node, Call) and node.function == LIST else (node,)
    numbers = [i.value for i in items if isinstance(i, Constant) and isinstance(i.value, float)]
    if len(numbers) < len(items):
        raise RefusalError(f"`{name}` takes plain numbers.", "Write the numbers out.")
    return numbers
