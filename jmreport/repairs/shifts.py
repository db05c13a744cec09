"""How far a repair moves each estimand or, in a spec with none, each coefficient."""

import re
from collections.abc import Iterator

from scipy.special import ndtr

from jmreport.alternatives.fitted import Fitted
from jmreport.alternatives.scales import beside_primary
from jmreport.estimands.intervals import SIDES
from jmreport.estimands.running import estimand_results
from jmreport.model.parameters.naming import Parameter
from jmreport.results.answer.estimands import EstimandResult, EstimandRow
from jmreport.results.answer.repairs import Shift


def answers_of(model: Fitted, like: Fitted) -> tuple[EstimandResult, ...]:
    """The estimands. With none, `like` gives the hazards' coefficients or else the endpoints', and
    each is taken as a contrast of its own."""
    if model.spec.estimands:
        return estimand_results(model.spec, model.cohort, model.fit)
    effects = [p for p in like.fit.model.parameters if p.role in ("coefficient", "association")]
    effects = [p for p in effects if p.name not in like.spec.fixed]
    chosen = [p for p in effects if p.part in like.spec.hazards] or effects
    return tuple(_as_contrast(parameter.name, model) for parameter in chosen)


def _as_contrast(name: str, model: Fitted) -> EstimandResult:
    fit, found = model.fit, EstimandResult(name=name, kind="contrast", weights={name: 1.0})
    if name not in fit.names:
        return found.model_copy(update={"failure": "the repaired model has no such coefficient"})
    value, error = (each[fit.names.index(name)] for each in (fit.estimates, fit.standard_errors))
    lower, upper = value + SIDES * error
    p = 2 * ndtr(-abs(value / error))
    row = EstimandRow(estimate=value, se=error, lower=lower, upper=upper, p_value=p)
    return found.model_copy(update={"rows": (row,)})


def shifts(
    primary: Fitted, before: tuple[EstimandResult, ...], repaired: Fitted
) -> Iterator[Shift]:
    new = set(repaired.fit.model.parameters) - set(primary.fit.model.parameters)
    for old, own in zip(before, answers_of(repaired, primary), strict=True):
        own = beside_primary(own, primary, repaired)
        weighted = [p for p in primary.fit.model.parameters if old.weights.get(p.name)]
        reason = own.failure or own.not_comparable or _now_varies(weighted, new)
        reason = reason or _now_direct(weighted, primary, repaired)
        rows = {row.name(own.name): row for row in own.rows if not reason}
        for row in old.comparisons if old.rows and not old.held else ():
            yield Shift(
                name=old.name if old.kind == "contrast" else row.name(old.name),
                estimand=old.name * bool(primary.spec.estimands),
                before=row,
                after=rows.get(row.name(old.name)),
                scale=own.scale,
                not_comparable=reason,
            )


def _now_varies(parameters: list[Parameter], new: set[Parameter]) -> str | None:
    """Beside `drug:age`, the coefficient of `drug` is its effect at age zero, and so another
    quantity."""
    for old in parameters:
        words = set() if old.role == "intercept" else _words(old.term)
        for other in sorted(new, key=lambda each: each.name):
            if other.part == old.part and other.role in ("coefficient", "association"):
                # `value(y):drug` crosses the hazard's own `drug` too.
                by = other.association.by if other.association else ""
                term = other.term if old.role in ("intercept", other.role) else by
                if term and words <= _words(term):
                    return f"beside {other.name}, {old.name} is no longer the whole effect"
    return None


def _now_direct(parameters: list[Parameter], primary: Fitted, repaired: Fitted) -> str | None:
    """Once a hazard follows an endpoint on which `drug` acts, its own `drug` leaves out the effect
    that goes through that endpoint."""
    for old in parameters:
        gained = _followed(repaired, old.part) - _followed(primary, old.part)
        for other in repaired.fit.model.parameters if old.role == "coefficient" else ():
            is_through = other.part in gained and other.role == "coefficient"
            if is_through and _words(old.term) <= _words(other.term):
                return f"{old.name} now leaves out the effect that goes through {other.part}"
    return None


def _followed(model: Fitted, hazard: str) -> set[str]:
    """The endpoints whose means enter it."""
    links = (p.association for p in model.fit.model.parameters if p.part == hazard)
    return {each.endpoint for each in links if each and each.form in ("value", "slope", "area")}


def _words(term: str) -> set[str]:
    return set(re.findall(r"\w+", term))
