"""The estimands of one fit, each with its rows or the reason why it has none."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from jmreport.data import Cohort
from jmreport.estimands.estimand import Estimand
from jmreport.estimands.intervals import estimated_rows, is_held, without_runaways
from jmreport.estimands.planning import undefined
from jmreport.failures import Failure, attempt
from jmreport.inference.fit import Fit
from jmreport.model.arrays import Floats
from jmreport.results.answer.estimands import EstimandResult
from jmreport.spec import Spec


@dataclass(frozen=True)
class Estimated:
    """An estimand at the fit."""

    estimand: Estimand
    jets: Floats
    result: EstimandResult


def estimate(spec: Spec, cohort: Cohort, fit: Fit) -> list[Estimated | EstimandResult]:
    """A bare result has a `failure`."""
    found: list[Estimated | EstimandResult] = []
    for name, settings in spec.estimands.items():
        cause = "the fit failed" if fit.failure else undefined(name, settings, cohort, fit.model)
        outcome = Failure(cause) if cause else attempt(partial(_one, name, spec, cohort, fit))
        if isinstance(outcome, Failure):
            found.append(EstimandResult(name=name, kind=settings.kind, failure=outcome.cause))
        else:
            found.append(outcome)
    return found


def results_of(found: list[Estimated | EstimandResult]) -> tuple[EstimandResult, ...]:
    return tuple(each.result if isinstance(each, Estimated) else each for each in found)


def estimand_results(spec: Spec, cohort: Cohort, fit: Fit) -> tuple[EstimandResult, ...]:
    return results_of(estimate(spec, cohort, fit))


def _one(name: str, spec: Spec, cohort: Cohort, fit: Fit) -> Estimated | Failure:
    settings = spec.estimands[name]
    estimand = Estimand.of(name, settings, cohort, fit.model, fit.theta)
    jets, design = estimand.jets(fit.theta), estimand.design
    rows = without_runaways(estimated_rows(estimand, fit, jets), fit, jets)
    if rows[estimand.lead].estimate is None:
        return Failure("it is not finite at these estimates")
    result = EstimandResult(
        name=name,
        kind=settings.kind,
        weights=settings.weights,
        rows=rows,
        lead=estimand.lead,
        held=estimand.effect_is_held or bool(is_held(fit, jets)[estimand.lead]),
    )
    if settings.kind == "contrast":
        return Estimated(estimand, jets, result)
    assert design.patterns is not None
    about = {
        "treatment": settings.treatment or "",
        "reference": design.arms[0].level,
        "among": settings.among,
        "since": estimand.since * (settings.kind != "mean"),
        "subjects": int(np.sum(design.patterns >= 0)),
        "is_chance": settings.kind != "rmst" and estimand.ceiling(rows[0]) == 1,
        "zero_by_design": bool(settings.treatment)
        and not (design.through_endpoints or design.through_hazards),
    }
    if settings.kind == "mean":
        endpoint = cohort.endpoints[design.part].name
        about |= {"of": endpoint, "response": spec.endpoints[endpoint].response.label}
    elif settings.kind == "risk":
        event = fit.model.structure.hazards[design.part].source
        about |= {"of": event.name, "is_count": estimand.is_count}
    return Estimated(estimand, jets, result.model_copy(update=about))
