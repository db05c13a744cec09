"""The stage that tries repairs, once the checks have run."""

from collections.abc import Sequence

from jmreport.engine.planning import Plan
from jmreport.engine.stages import Findings, StageOutput
from jmreport.failures import Failure, attempt
from jmreport.inference.study import Study
from jmreport.parallel import Workers
from jmreport.repairs.search import repairs_of
from jmreport.results.answer.repairs import RepairsResult, firm_flags
from jmreport.results.checks import CheckResult


def wants_repairs(planned: Plan, study: Study, checks: Sequence[CheckResult]) -> bool:
    asked = planned.spec_file.spec.repairs
    is_due = asked == "always" or (asked == "auto" and bool(firm_flags(checks)))
    return is_due and study.fit.failure is None


def repairs_stage(
    planned: Plan, study: Study, checks: Sequence[CheckResult], workers: Workers
) -> StageOutput:
    found = attempt(lambda: repairs_of(planned.spec_file, planned.cohort, study, checks, workers))
    if isinstance(found, Failure):
        found = RepairsResult(flags=tuple(firm_flags(checks)), failure=found.cause)
    return StageOutput(Findings(repairs=found))
