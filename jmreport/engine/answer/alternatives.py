"""Fits each alternative, and compares it with the primary model."""

from collections.abc import Sequence

from jmreport.engine.planning import Plan
from jmreport.engine.stages import Findings, StageOutput
from jmreport.failures import Failure, attempt
from jmreport.inference.study import Study
from jmreport.parallel import Workers


def fitted_alternatives(planned: Plan, workers: Workers) -> dict[str, Study | Failure]:
    """By name. A fit that does not converge is a Failure too."""
    if not planned.alternatives:
        return {}
    fits = workers.map("Alternatives", _fits, list(planned.alternatives.values()))
    return dict(zip(planned.alternatives, fits, strict=True))


def _fits(plans: Sequence[Plan]) -> list[Study | Failure]:
    return [usable(attempt(each.fitted)) for each in plans]


def usable(study: Study | Failure) -> Study | Failure:
    failure = None if isinstance(study, Failure) else study.fit.failure
    return study if failure is None else Failure(failure)


def alternatives_stage(
    planned: Plan, study: Study, others: dict[str, Study | Failure], workers: Workers
) -> StageOutput:
    return StageOutput(Findings())
