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
        words = set() if old.role == "intercept" else set(re.findall(r"\w+", old.term))
        for other in sorted(new, key=lambda each: each.name):
            if other.part == old.part and other.role in ("coefficient", "association"):
                is_alike = old.role in ("intercept", other.role)
                if is_alike and words <= set(re.findall(r"\w+", other.term)):
                    return f"beside {other.name}, {old.name} is no longer the whole effect"
    return None
