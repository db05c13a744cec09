"""The schema's validation errors, in the user's terms."""

import re
from collections.abc import Iterator
from typing import get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from jmreport.errors import RefusalError, quoted, suggest
from jmreport.spec.document import KeyPath
from jmreport.spec.fields import Section
from jmreport.spec.study import Spec

_EXPECTED = {
    "int": ("a whole number", "Write it in digits, with no separators."),
    "float": ("a number", "Write it with a decimal point, as in 0.95."),
    "finite": ("a finite number", "Write it with a decimal point, as in 0.95."),
    "bool": ("true or false", "Write one of the two."),
    "string": ("one piece of text", "Give one, in quotes if it holds commas, colons or brackets."),
    "tuple": ("a list", "Write it in square brackets, as in [a, b]."),
    "dict": ("keys with values", "Indent `key: value` lines under it, with a space after the `:`."),
}
_EXPECTED["model"] = _EXPECTED["dict"]
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "less than"}


def explain(error: ValidationError) -> Iterator[tuple[KeyPath, str, str]]:
    """The place, cause and remedy of each error."""
    details = error.errors()
    around_errors = {detail["loc"][:-1] for detail in details}
    for detail in details:
        # pydantic counts only the valid entries of a list, and so finds it too short as well.
        if detail["type"] == "too_short" and detail["loc"] in around_errors:
            continue
        path = tuple(key for key in detail["loc"] if key != "[key]")
        refusal = _refusal(detail, path)
        yield path, refusal.cause, refusal.remedy


def _refusal(detail: ErrorDetails, path: KeyPath) -> RefusalError:
    kind, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    found = quoted(given) if isinstance(given, str) else "nothing" if given is None else ""
    found = found or ("a list" if isinstance(given, list) else "keys with values")
    if isinstance(context.get("error"), RefusalError):
        refusal: RefusalError = context["error"]
        return refusal
    if kind == "extra_forbidden":
        section, key = _section_at(path[:-1]), str(path[-1])
        return RefusalError(
            f"The key {quoted(key)} is unknown.", suggest(key, section.model_fields)
        )
    if kind == "missing":
        return RefusalError("This key is required.", f"Add `{path[-1]}:` with its value.")
    if kind == "literal_error":
        choices = re.findall(r"'(\w+)'", context["expected"])
        remedy = suggest(given if isinstance(given, str) else "", choices)
        return RefusalError(f"Expected {context['expected']}, but found {found}.", remedy)
    if kind == "too_short":
        return RefusalError(f"This needs {context['min_length']} or more entries.", "Add to it.")
    for bound, words in _BOUNDS.items():
        if bound in context:
            remedy = f"Give a value that is {words} {context[bound]:,}."
            return RefusalError(f"{found} is out of range.", remedy)
    expected, remedy = _EXPECTED.get(kind.split("_")[0], ("another value", f"{detail['msg']}."))
    return RefusalError(f"Expected {expected}, but found {found}.", remedy)


def _section_at(path: KeyPath) -> type[Section]:
    section: type[Section] = Spec
    keys = iter(path)
    for key in keys:
        annotation = section.model_fields[str(key)].annotation
        if getattr(annotation, "__origin__", None) is dict:
            next(keys)  # the user's own name
        section = next(
            part
            for part in _parts(annotation)
            if isinstance(part, type) and issubclass(part, Section)
        )
    return section


def _parts(annotation: object) -> Iterator[object]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)
