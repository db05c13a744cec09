"""The columns that simulation redraws. Held fixed, they would leak the observed outcome."""

from collections.abc import Sequence

from jmreport.data.sources.selection import Selection
from jmreport.errors import RefusalError
from jmreport.spec import Spec
from jmreport.spec.endpoints import EndpointSettings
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


def survival_outcomes(spec: Spec, sources: Sequence[Selection]) -> dict[str, RefusalError]:
    if spec.survival is None:
        return {}
    events, time = " or ".join(spec.survival.events), spec.survival.time
    parts: Sequence[str] = ()
    if not any(source.has_column(time) for source in sources):
        # In `age + years`, with `entry: age`, age is known from the start.
        known = {name.casefold() for name in names_as_expression(spec.survival.entry or "")}
        parts = names_as_expression(time)
        parts = [name for name in parts if name.casefold() not in known] or parts
    roles = [*(("time", column) for column in (time, *parts)), ("status", spec.survival.status)]
    return {
        column.casefold(): RefusalError(
            f"{column} is the observed survival {role}, so it cannot be held fixed in simulated "
            "data.",
            f"In a statistic, use the event's name, {events}. Elsewhere use a baseline column."
            + " In an event's formula, a plain `time` is the current time." * (role == "time"),
        )
        for role, column in roles
    }
