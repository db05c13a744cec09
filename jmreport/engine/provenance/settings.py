"""Every setting of a run, and whether its spec gave it or left it to its default."""

from collections.abc import Iterator
from typing import Any

from jmreport.results.exhibits import Setting


def settings_of(resolved: Any, given: Any, section: str = "") -> Iterator[Setting]:
    """Both specs are as `read_document` gives them: every value is text."""
    for key, value in resolved.items():
        stated = _stated(given, key, value)
        if isinstance(value, dict) and value:
            yield from settings_of(value, stated, f"{section}.{key}" if section else key)
        else:
            yield Setting(
                section=section,
                key=key,
                value="null" if value is None else _text(value),
                default=stated is None and value is not None,
            )


def _stated(given: Any, key: str, value: Any) -> Any:
    """A single value may stand for a section with that value, as in `baseline: spline`."""
    if isinstance(given, dict):
        return given.get(key)
    return given if given == value else None


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_text(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_text, value))}]" if isinstance(value, list) else str(value or "")
