"""The columns that simulation redraws. Held fixed, they would leak the observed outcome."""

from collections.abc import Sequence

from jmreport.data.sources.selection import Selection
from jmreport.errors import RefusalError
from jmreport.spec import Spec
from jmreport.spec.endpoints import EndpointSettings
from jmreport.spec.survival import EXACT
from jmreport.spec.syntax.expression import Call, Name, parse_condition, walk
from jmreport.spec.syntax.formula import parse_formula
from jmreport.spec.syntax.times import names_as_expression


def response_columns(endpoint: EndpointSettings, rows: Selection) -> list[str]:
    """In `I(y - base) ~ base` the response's column is y, and base is a covariate."""
    own = [name for name in endpoint.response.columns if rows.has(name) and not rows.is_time(name)]
    covariates = {name.casefold() for name in parse_formula(endpoint.formula).columns}
    return [name for name in own if name.casefold() not in covariates] or own


def endpoint_outcomes(responses: dict[str, list[str]]) -> dict[str, RefusalError]:
    return {
        column.casefold(): RefusalError(
            f"{column} is the observed outcome of the endpoint {name}, so it cannot be held fixed "
            "in simulated data.",
            f"In a statistic, use the endpoint's name, {name}, which is its modelled response. "
            "Elsewhere use a baseline column.",
        )
        for name, columns in responses.items()
        for column in columns
    }


def _only_compared(time: str) -> set[str]:
    """In `if(arm == 1, week - 6, week - 12)`, arm only chooses, and is no outcome."""
    if names_as_expression(time) in ((), (time,)):
        return set()
    nodes = list(walk(parse_condition(time)))
    tests = (n for n in nodes if isinstance(n, Call) and n.function in ("==", "!=", "in"))
    compared = {id(each) for test in tests for each in test.arguments}
    names = [node for node in nodes if isinstance(node, Name)]
    return {n.name for n in names} - {n.name for n in names if id(n) not in compared}


def survival_outcomes(spec: Spec, sources: Sequence[Selection]) -> dict[str, RefusalError]:
    if (survival := spec.survival) is None:
        return {}
    known = {name.casefold() for name in names_as_expression(survival.entry or "")}

    def columns(time: str) -> list[str]:
        if any(source.has_column(time) for source in sources):
            return [time]
        # In `age + years`, with `entry: age`, age is known from the start.
        parts = names_as_expression(time)
        return [time, *([name for name in parts if name.casefold() not in known] or parts)]

    roles = [
        (f"last time free of {name}", column)
        for name, event in survival.events.items()
        if event.after and event.after != EXACT
        for column in columns(event.after)
        if column.casefold() not in known and column not in _only_compared(event.after)
    ]
    roles += [("survival time", column) for column in columns(survival.time)]
    roles += [("survival status", survival.status)] if survival.status else []
    return {
        column.casefold(): RefusalError(
            f"{column} is the observed {role}, so it cannot be held fixed in simulated data.",
            f"In a statistic, use the event's name, {' or '.join(spec.hazards)}. Elsewhere use a "
            "baseline column."
            + " In an event's formula, a plain `time` is the current time."
            * (role == "survival time"),
        )
        for role, column in roles
    }
