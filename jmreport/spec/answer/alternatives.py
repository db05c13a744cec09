"""An alternative is a set of changes to the spec. These merge them over it, and find them again."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator

from jmreport.errors import RefusalError, quoted, suggest
from jmreport.spec import limits
from jmreport.spec.document import KeyPath
from jmreport.spec.fields import Keyed, Named

PRIMARY = "primary"
MODEL_SECTIONS = ("data", "endpoints", "dependence", "survival", "recurrent", "fixed")
_KEPT_SECTIONS = ("jmreport", "study", "seeds", "estimands", "predictions")

Values = dict[str, Any]


def _few(alternatives: dict[str, Values]) -> dict[str, Values]:
    if len(alternatives) > limits.ALTERNATIVES:
        raise RefusalError(f"There are more than {limits.ALTERNATIVES} alternatives.", "Use fewer.")
    return alternatives


Alternatives = Annotated[Named[Keyed[str, Any]], AfterValidator(_few)]


def refused_changes(
    name: str, changes: Values, whole: Values
) -> Iterator[tuple[KeyPath, str, str]]:
    """The place, cause and remedy of each. `whole` is the spec with every key that it can have."""
    if name.lower() == PRIMARY:
        yield (), f"The name {quoted(name)} stands for the spec's own model.", "Choose another."
    for key, value in changes.items():
        if key in MODEL_SECTIONS:
            yield from _idle_nulls(value, whole.get(key, {}), (key,))
        elif key in whole:
            cause = (
                f"An alternative changes only the model and its data, and not `{key}`, so that "
                "every model answers the same question."
            )
            yield (key,), cause, "Remove it, or run it as a spec of its own."
        else:
            yield (key,), f"The key {quoted(key)} is unknown.", suggest(key, MODEL_SECTIONS)


def _idle_nulls(
    changes: object, whole: object, path: KeyPath
) -> Iterator[tuple[KeyPath, str, str]]:
    """A misspelt key would remove nothing, and the alternative would seem to change nothing."""
    if isinstance(changes, dict) and isinstance(whole, dict):
        for key, value in changes.items():
            if value is None and key not in whole:
                yield (*path, key), f"The spec has no {quoted(key)} to remove.", suggest(key, whole)
            yield from _idle_nulls(value, whole.get(key), (*path, key))


def alternative_values(written: Values, changes: Values) -> Values:
    """The alternative as a spec of its own, which has no checks and samples no posterior."""
    kept = {key: written[key] for key in (*_KEPT_SECTIONS, *MODEL_SECTIONS) if key in written}
    values = merged(kept, changes)
    predictions = {
        name: _for_model(settings, values) | {"parameters": "estimates"}
        for name, settings in (values.get("predictions") or {}).items()
    }
    estimands = {
        name: _with_its_part(settings, written, values)
        for name, settings in (values.get("estimands") or {}).items()
    }
    carried = {"predictions": predictions, "estimands": estimands}
    return values | carried | {"automatic_checks": {"reference": "none"}}


def _with_its_part(estimand: Values, written: Values, values: Values) -> Values:
    """Names the primary model's only endpoint or event, since the alternative may add another."""
    key = {"mean": "endpoint", "risk": "event"}.get(estimand["kind"])
    if key is None or estimand.get(key) is not None:
        return estimand
    before, after = (_parts(each, key) for each in (written, values))
    return estimand | {key: before[0]} if len(before) == 1 and before[0] in after else estimand


def _parts(values: Values, kind: str) -> list[str]:
    """The names of the endpoints or events, in a spec that is not yet validated."""
    section = values if kind == "endpoint" else values.get("survival")
    parts = section.get(f"{kind}s") if isinstance(section, dict) else None
    groups = (parts, values.get("recurrent")) if kind == "event" else (parts,)
    return [name for group in groups if isinstance(group, dict) for name in group]


def merged(base: Values, changes: Values) -> Values:
    """Keys merge, null removes one, and any other value replaces what was there."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            old = base.get(key)
            # `baseline: spline` is short for `baseline: {kind: spline}`.
            old = {"kind": old} if key == "baseline" and isinstance(old, str) else old
            result[key] = merged(old if isinstance(old, dict) else {}, value)
        else:
            result[key] = value
    return result


def _for_model(prediction: Values, model: Values) -> Values:
    """Without what the new patients bring of endpoints and events that the alternative lacks."""
    new, changes = prediction.get("data") or {}, dict[str, Any]()
    for section in ("endpoints", "recurrent"):
        kept = model.get(section) or ()
        if gone := {name: None for name in new.get(section) or {} if name not in kept}:
            changes[section] = gone
    if never := new.get("no_occurrences"):
        names = never if isinstance(never, list) else [never]
        changes["no_occurrences"] = [n for n in names if n in (model.get("recurrent") or ())]
    return merged(prediction, {"data": changes}) if changes else prediction


def changes_from(before: Values, after: Values) -> Values:
    """What gives `after` when it is merged over `before`."""
    changes: Values = {key: None for key in before if key not in after}
    for key, value in after.items():
        old = before.get(key)
        if value != old:
            nested = isinstance(value, dict) and isinstance(old, dict)
            changes[key] = changes_from(before[key], value) if nested else value
    return changes
