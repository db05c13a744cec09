"""What differs between two sets of named values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Change:
    what: str
    before: object
    after: object
    """None where there is no such value."""

    def __str__(self) -> str:
        before, after = ("(none)" if v in (None, "") else v for v in self.shown)
        return f"{self.what}: {before} -> {after}"

    @property
    def shown(self) -> tuple[object, object]:
        return self.before, self.after


@dataclass(frozen=True)
class NumberChange(Change):
    """Prints four significant digits, and as many more as it takes to show the change."""

    @property
    def shown(self) -> tuple[object, object]:
        pair = self.before, self.after
        numbers = [abs(value) for value in pair if isinstance(value, float)]
        # A whole number's own digits are never rounded away.
        least = max(4, len(f"{max(numbers, default=0):.0f}") + 1)
        for digits in range(min(least, 17), 18):
            before, after = (f"{v:.{digits}g}" if isinstance(v, float) else v for v in pair)
            if before != after:
                break
        return before, after


def changes_between(
    before: Mapping[str, object], after: Mapping[str, object]
) -> tuple[Change, ...]:
    pairs = (Change(key, before.get(key), after.get(key)) for key in {**before, **after})
    return tuple(change for change in pairs if change.before != change.after)


def leaves(value: object, place: str = "") -> Iterator[tuple[str, object]]:
    """Each plain value in nested dicts and lists, with its place, such as `checks[2].level`."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from leaves(item, f"{place}.{key}" if place else str(key))
    elif isinstance(value, list) and value:
        for k, item in enumerate(value):
            yield from leaves(item, f"{place}[{k}]")
    else:
        yield place, value
