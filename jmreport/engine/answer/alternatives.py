"""Fits each alternative, and compares it with the primary model."""

from collections.abc import Callable, Sequence
from math import isfinite, log

from jmreport.alternatives.candidate import Candidate, why_not_comparable
from jmreport.alternatives.changes import model_changes
from jmreport.alternatives.fitted import Fitted
from jmreport.alternatives.precision import refined_log_likelihood
from jmreport.alternatives.ratios import ratio_test
from jmreport.alternatives.scales import beside_primary
from jmreport.engine.planning import Plan
from jmreport.engine.stages import Findings, StageOutput
from jmreport.estimands.running import estimand_results
from jmreport.failures import Failure, attempt
from jmreport.inference.study import Study
from jmreport.parallel import Workers
from jmreport.results.answer.alternatives import ModelResult, RatioTest
from jmreport.spec.answer.alternatives import PRIMARY

Measured = tuple[Fitted, ModelResult]


def started_alternatives(
    planned: Plan, workers: Workers
) -> Callable[[], dict[str, Study | Failure]]:
    """The fits run beside the caller's work, until it asks for them by name. A fit that does not
    converge is a Failure too."""
    if not planned.alternatives:
        return dict
    fits = workers.started("Alternatives", _fits, list(planned.alternatives.values()))
    return lambda: dict(zip(planned.alternatives, fits(), strict=True))


def _fits(plans: Sequence[Plan]) -> list[Study | Failure]:
    return [_usable(attempt(each.fitted)) for each in plans]


def _usable(study: Study | Failure) -> Study | Failure:
    failure = None if isinstance(study, Failure) else study.fit.failure
    return study if failure is None else Failure(failure)


def alternatives_stage(
    planned: Plan, study: Study, others: dict[str, Study | Failure], workers: Workers
) -> StageOutput:
    plans = {PRIMARY: planned, **planned.alternatives}
    rows = {name: described(name, own, planned) for name, own in plans.items()}
    fitted = {}
    for name, found in {PRIMARY: _usable(study), **others}.items():
        if isinstance(found, Failure):
            rows[name] = rows[name].model_copy(update={"failure": found.cause})
        else:
            fitted[name] = Fitted(plans[name].spec_file.spec, found.cohort, found.fit)
    tasks = [(model, rows[name]) for name, model in fitted.items()]
    rows |= {row.name: row for row in workers.map("Comparisons", _measure_each, tasks)}
    primary = Candidate(planned.spec_file.spec, planned.cohort)
    for name, model in fitted.items():
        placed = tuple(beside_primary(each, primary, model) for each in rows[name].estimands)
        rows[name] = rows[name].model_copy(update={"estimands": placed})
    for name, row in rows.items():
        if name != PRIMARY and row.aic is not None:
            test = RatioTest(no_test="the primary model has no fit")
            if rows[PRIMARY].aic is not None:
                test = _test((fitted[PRIMARY], rows[PRIMARY]), (fitted[name], row))
            rows[name] = row.model_copy(update={"test": test})
    return StageOutput(Findings(alternatives=tuple(rows.values())))


def described(name: str, own: Plan, planned: Plan) -> ModelResult:
    """All that is known of a model before it is fitted."""
    primary, other = (Candidate(each.spec_file.spec, each.cohort) for each in (planned, own))
    unmade = [each for each in primary.spec.predictions if each not in other.spec.predictions]
    return ModelResult(
        name=name,
        changes=model_changes(primary.spec, other.spec),
        subjects=len(own.cohort.subject_ids),
        excluded_rows=sum(each.count for each in own.cohort.exclusions),
        predictions_not_made=tuple(unmade),
        not_comparable=why_not_comparable(primary, other),
    )


def _measure_each(tasks: Sequence[Measured]) -> list[ModelResult]:
    return [_measured(*task) for task in tasks]


def _measured(model: Fitted, row: ModelResult) -> ModelResult:
    found = attempt(lambda: _with_numbers(model, row))
    return row.model_copy(update={"failure": found.cause}) if isinstance(found, Failure) else found


def _with_numbers(model: Fitted, row: ModelResult) -> ModelResult:
    value, error = refined_log_likelihood(model.fit)
    if not isfinite(value):
        return row.model_copy(update={"failure": "a finer rule gives no finite log-likelihood"})
    value += model.log_jacobian
    numbers: dict[str, object] = {
        "log_likelihood": value,
        "log_jacobian": model.log_jacobian,
        "integration_error": error,
        "parameters": model.n_free,
        "boundaries": tuple(dict.fromkeys(each.parameter for each in model.fit.boundaries)),
    }
    if row.not_comparable is None:
        numbers["aic"] = 2 * model.n_free - 2 * value
        numbers["bic"] = log(row.subjects) * model.n_free - 2 * value
    if row.name != PRIMARY:
        numbers["estimands"] = estimand_results(model.spec, model.cohort, model.fit)
    return ModelResult.model_validate(dict(row) | numbers)


def _test(primary: Measured, other: Measured) -> RatioTest:
    found = attempt(lambda: ratio_test(primary, other))
    return RatioTest(no_test=found.cause) if isinstance(found, Failure) else found
