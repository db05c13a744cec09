"""The stages that try to overturn the estimands: removing subjects, and shifting the leavers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from jmreport.checks.reference.battery import Group
from jmreport.checks.reference.replicates import Replicates
from jmreport.engine.planning import Plan
from jmreport.engine.stages import Findings, StageOutput
from jmreport.estimands.leavers import Leavers
from jmreport.estimands.overturning import (
    SIMULATIONS,
    overturning,
    simulated_influences,
    simulation_stream,
)
from jmreport.estimands.replicated import Reestimation
from jmreport.estimands.running import Estimated
from jmreport.estimands.tipping import Tipping, tipping_plan
from jmreport.failures import Failure, attempt
from jmreport.inference.study import Study
from jmreport.model.arrays import Floats
from jmreport.parallel import Workers
from jmreport.results.answer.estimands import Overturning
from jmreport.spec.deletions import SUBJECT


def overturning_stage(
    planned: Plan, study: Study, primary: Estimated, workers: Workers
) -> StageOutput:
    """For subjects, and for each other unit that a deletion names."""
    deletions, cohort = planned.spec_file.spec.deletions.values(), study.cohort
    units = {id(cohort.units(unit)): unit for unit in [*(d.unit for d in deletions), SUBJECT]}
    simulated, results = (
        cache(partial(attempt, partial(simulated_influences, study, primary, workers))),
        [],
    )

    def usual() -> Iterator[Floats]:
        influences = simulated()
        yield from [] if isinstance(influences, Failure) else influences

    for unit in sorted(units.values(), key=lambda unit: unit != SUBJECT):
        found = attempt(partial(overturning, study, primary, unit, usual()))
        if isinstance(found, Failure):
            count = len(cohort.units(unit)[1])
            found = Overturning(unit=unit, units=count, searched=0, failure=found.cause)
        results.append(found)
    streams = Findings.spans({simulation_stream(study): SIMULATIONS})
    return StageOutput(Findings(overturning=tuple(results), streams=streams))


def tipping_stage(planned: Plan, study: Study, estimands: dict[str, Estimated]) -> StageOutput:
    results = []
    for name, settings in planned.spec_file.spec.tipping_points.items():
        leavers = Leavers.of(planned.spec_file, name, study.cohort)
        if settings.estimand in estimands:
            found = attempt(Tipping(study.fit, estimands[settings.estimand], leavers).result)
        else:
            found = Failure("its estimand has no value")
        if isinstance(found, Failure):
            found = tipping_plan(leavers).model_copy(update={"failure": found.cause})
        results.append(found)
    return StageOutput(Findings(tipping_points=tuple(results)))


def with_reestimates(output: StageOutput, group: Group, again: Reestimation) -> StageOutput:
    """A stage of refitted replicates, with what they say of the estimates."""
    parts = ("", " se", " lower", " upper")
    names = tuple(name + part for part in parts for name, _ in again.labels)
    rows = [again.observed * float("nan") if r is None else r for r in group.reestimates]
    failures = ["the refit failed" if row is None else None for row in group.reestimates]
    stored = Replicates(names, (False,) * len(names), again.observed, rows, failures)
    findings = output.findings.model_copy(update={"replicated": tuple(again.summaries(rows))})
    return replace(output, findings=findings, replicates=output.replicates | {"estimands": stored})
