"""The kinds of value that sections are made of."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from jmreport.errors import RefusalError, quoted, suggest
from jmreport.spec.syntax.levels import MISSING, level_key

K = TypeVar("K")
T = TypeVar("T")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: Any) -> Any:
        # A name with nothing under it asks for the defaults.
        given = {} if given is None else given
        return cls.defaults(given) | given if isinstance(given, dict) else given

    @classmethod
    def defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        """The defaults that depend on other keys, which have not been validated yet."""
        return {}


def not_supported(what: str, remedy: str) -> RefusalError:
    return RefusalError(f"{what} is not supported by this release.", remedy)


def choose(word: str, kind: str, available: Collection[str]) -> str:
    if word in available:
        return word
    raise RefusalError(f"There is no {kind} {quoted(word)}.", suggest(word, available))


def one_of(kind: str, available: Collection[str]) -> AfterValidator:
    return AfterValidator(lambda word: choose(word, kind, available))


def distinct[T](
    items: Iterable[T], key: Callable[[T], Hashable] = lambda item: item
) -> tuple[T, ...]:
    seen: dict[Hashable, T] = {}
    for item in items:
        if key(item) in seen:
            cause = f"{quoted(str(item))} repeats {quoted(str(seen[key(item)]))}."
            raise RefusalError(cause, "List each one once.")
        seen[key(item)] = item
    return tuple(seen.values())


def parsed_by(parse: Callable[[str], object]) -> AfterValidator:
    """Keeps the text, once it has been shown to parse."""

    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


def as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _as_mapping(given: object) -> object:
    return {} if given is None else given


def _safe_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise RefusalError(
            f"The name {quoted(name)} cannot be part of a file name.",
            "Use up to 64 letters (A to Z), digits, `_` and `-`, starting with a letter or digit.",
        )
    return name


def _distinct_names[T](sections: dict[str, T]) -> dict[str, T]:
    seen: dict[str, str] = {}
    for name in sections:
        if (other := seen.setdefault(name.lower(), name)) != name:
            cause = f"The names {quoted(other)} and {quoted(name)} differ only by letter case."
            raise RefusalError(cause, "Rename one: some systems would give them the same file.")
    return sections


def _declared_endpoint(name: str, info: ValidationInfo) -> str:
    return name if info.context is None else choose(name, "endpoint", info.context["endpoints"])


def _declared_owner(name: str, info: ValidationInfo) -> str:
    if info.context is None or not info.context.get("recurrent"):
        return _declared_endpoint(name, info)
    owners = (*info.context["endpoints"], *info.context["recurrent"])
    return choose(name, "endpoint or recurrent event", owners)


def _distinct_levels(levels: tuple[str, ...]) -> tuple[str, ...]:
    for level in levels:
        if level.casefold() in MISSING:
            cause = f"{quoted(level)} stands for a missing value, so it cannot be listed."
            raise RefusalError(cause, "Give that value another name in the data.")
    return distinct(levels, level_key)


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
SafeName = Annotated[str, AfterValidator(_safe_name)]
EndpointName = Annotated[str, AfterValidator(_declared_endpoint)]
OwnerName = Annotated[str, AfterValidator(_declared_owner)]
"""Of an endpoint or a recurrent event."""
Several = Annotated[
    tuple[T, ...], BeforeValidator(as_list), AfterValidator(lambda items: distinct(items))
]
"""A list without repeats; one value may stand alone."""
Levels = Annotated[tuple[Text, ...], BeforeValidator(as_list), AfterValidator(_distinct_levels)]
Keyed = Annotated[dict[K, T], BeforeValidator(_as_mapping)]
Named = Annotated[Keyed[SafeName, T], AfterValidator(_distinct_names)]
