"""What an alternative changes, in words for the report."""

from collections.abc import Iterator

from jmreport.results.answer.alternatives import ModelChange
from jmreport.spec import Spec
from jmreport.spec.answer.alternatives import MODEL_SECTIONS, Values, changes_from


def model_changes(primary: Spec, other: Spec) -> tuple[ModelChange, ...]:
    before = _model(primary)
    return tuple(_changes(before, changes_from(before, _model(other)), ""))


def _model(spec: Spec) -> Values:
    """Without the sources that endpoints and follow-up merely take over from `data`."""
    values = spec.model_dump(mode="json", exclude_none=True, include=set(MODEL_SECTIONS))
    visits, subjects = values["data"].get("visits"), values["data"].get("subjects")
    parts = [(endpoint, visits or subjects) for endpoint in values["endpoints"].values()]
    for part, default in (*parts, (values.get("survival", {}), subjects or visits)):
        if "data" in part and part["data"] == default:
            del part["data"]
    return values


def _changes(before: Values, changes: Values, place: str) -> Iterator[ModelChange]:
    for key, value in changes.items():
        old = before.get(key)
        if isinstance(value, dict):
            yield from _changes(old or {}, value, f"{place}{key}.")
        elif old not in (None, []) or value not in (None, []):
            yield ModelChange(key=place + key, before=_text(old), after=_text(value))


def _text(value: object) -> str:
    if isinstance(value, dict):
        return "as in the spec"
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
