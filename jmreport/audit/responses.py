"""Whether the specs of two runs model the same responses, so that their numbers compare."""

from jmreport.errors import listed
from jmreport.model.families import FAMILIES
from jmreport.results.answer.estimands import EstimandResult
from jmreport.spec import Spec
from jmreport.spec.survival import EXACT
from jmreport.spec.syntax.expression import Call, Name, Node


def why_other_responses(old: Spec, new: Spec) -> str | None:
    """Why the two likelihoods are of different things, if their specs show that."""
    for parts, names in (
        ("endpoints", [set(spec.endpoints) for spec in (old, new)]),
        ("events", [set(spec.survival.events if spec.survival else ()) for spec in (old, new)]),
        ("recurrent events", [set(spec.recurrent) for spec in (old, new)]),
    ):
        if unshared := sorted(names[0] ^ names[1]):
            return f"the {parts} differ, since only one run has {listed(unshared)}"
    reasons = (
        _other_response(old, new, name) or _other_limits(old, new, name) for name in old.endpoints
    )
    return next(filter(None, reasons), None) or _other_times(old, new) or _other_looks(old, new)


def _other_response(old: Spec, new: Spec, name: str) -> str | None:
    before, after = old.endpoints[name], new.endpoints[name]
    if _folded(before.response.node) != _folded(after.response.node):
        return f"the response of {name} was {before.response.label}, and is {after.response.label}"
    if FAMILIES[before.family].discrete != FAMILIES[after.family].discrete:
        return (
            f"the response of {name} is discrete in only one of {before.family} and {after.family}"
        )
    if before.levels and after.levels and before.levels != after.levels:
        return f"the response of {name} has other levels"
    return None


def _other_limits(old: Spec, new: Spec, name: str) -> str | None:
    before, after = old.endpoints[name].limits, new.endpoints[name].limits
    if (before is None) != (after is None):
        return f"only one run censors {name} at limits"
    if str(before).casefold() != str(after).casefold():
        return f"{name} is censored at other limits"
    return None


def _folded(node: Node) -> object:
    """`y`, `Y` and `I(y)` are one response."""
    if isinstance(node, Call):
        parts = tuple(map(_folded, node.arguments))
        return parts[0] if node.function == "I" else (node.function, parts)
    return node.name.casefold() if isinstance(node, Name) else node


def _other_times(old: Spec, new: Spec) -> str | None:
    if old.survival is None or new.survival is None:
        return None
    before, after = old.survival.time, new.survival.time
    if "".join(before.casefold().split()) != "".join(after.casefold().split()):
        return f"the time of the events was {before}, and is {after}"
    for name, event in old.survival.events.items():
        if set(event.status) != set(new.survival.events.get(name, event).status):
            return f"other statuses count as {name}"
    return None


def _other_looks(old: Spec, new: Spec) -> str | None:
    """An exact time has a density, and an interval a probability."""
    for name in old.survival.events if old.survival and new.survival else ():
        before, after = (
            "".join((spec.survival.events[name].after or EXACT).casefold().split())
            for spec in (old, new)
            if spec.survival
        )
        if before != after:
            return f"`after` of {name} was {before}, and is {after}"
    return None


def on_one_scale(old: Spec, new: Spec, before: EstimandResult, after: EstimandResult) -> bool:
    if before.kind != after.kind or before.kind == "contrast" or before.of != after.of:
        return False
    if before.kind == "mean":
        shared = before.of in old.endpoints and before.of in new.endpoints
        return shared and _other_response(old, new, before.of) is None
    return _other_times(old, new) is None
