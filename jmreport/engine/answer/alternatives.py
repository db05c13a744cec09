"""Fits each alternative, and compares it with the primary model."""

from jmreport.engine.planning import Plan
from jmreport.engine.stages import StageOutput
from jmreport.failures import Failure
from jmreport.inference.study import Study
from jmreport.parallel import Workers


def fitted_alternatives(planned: Plan, workers: Workers) -> dict[str, Study | Failure]:
    return {}


def alternatives_stage(
    planned: Plan, study: Study, others: dict[str, Study | Failure], workers: Workers
) -> StageOutput:
    raise NotImplementedError
