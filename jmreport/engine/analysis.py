"""Fit → posterior → checks → deletions → predictions → results, a stage at a time."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from jmreport.checks.reference.battery import Group, run_checks
from jmreport.checks.reference.multiplicity import multiplicity
from jmreport.checks.visual.bands import Summaries
from jmreport.engine import records
from jmreport.engine.answer.alternatives import alternatives_stage, started_alternatives
from jmreport.engine.answer.estimands import overturning_stage, tipping_stage, with_reestimates
from jmreport.engine.answer.repairs import repairs_stage, wants_repairs
from jmreport.engine.observation_records import looks_record, observation_record
from jmreport.engine.planning import Plan
from jmreport.engine.posterior import posterior_stage
from jmreport.engine.predictions import prediction_stage
from jmreport.engine.stages import Findings, StageOutput, Stages, Timings
from jmreport.engine.visual.checks import visual_checks
from jmreport.engine.visual.description import description_of
from jmreport.estimands.replicated import Reestimation
from jmreport.estimands.running import Estimated, estimate, results_of
from jmreport.failures import Failure, attempt
from jmreport.inference.posterior import Draws
from jmreport.inference.study import Study
from jmreport.influence.cases import case_cards, follow_up_records
from jmreport.influence.deletions import run_deletion
from jmreport.parallel import Workers, one_core
from jmreport.results import Results
from jmreport.results.answer.alternatives import ModelResult
from jmreport.results.answer.estimands import Overturning, TippingResult
from jmreport.results.checks import CheckResult
from jmreport.results.influence import DeletionResult
from jmreport.results.predictions import PredictionResult
from jmreport.results.study import StudyRecord
from jmreport.results.tables import tables_of


@dataclass(frozen=True)
class Analysis:
    results: Results
    tables: dict[str, pd.DataFrame]
    timings: Timings


def analyse(planned: Plan, workers: Workers, stages: Stages | None = None) -> Analysis:
    """Writes no file, unless `stages` does."""
    spec, stages = planned.spec_file.spec, stages or Stages()
    workers.progress("Fit", 0, 1)
    other_fits = started_alternatives(planned, workers)
    with stages.timings.of("fit"):
        study = planned.fitted()
    workers.progress("Fit", 1, 1)
    stages.start_from(study.fit.theta)
    with one_core():
        with stages.timings.of("estimands") if spec.estimands else nullcontext():
            estimands = estimate(spec, study.cohort, study.fit)
        estimated = {e.result.name: e for e in estimands if isinstance(e, Estimated)}
        overturning, tipping = _attempts_to_overturn(planned, study, estimated, workers, stages)
        alternatives: tuple[ModelResult, ...] = ()
        if others := other_fits():
            work = partial(alternatives_stage, planned, study, others, workers)
            alternatives = stages.once("alternatives", work).findings.alternatives
        posterior = None
        if planned.posterior is not None:
            work = partial(posterior_stage, study, planned.posterior, planned.checks, workers)
            sampled = stages.once("posterior", work)
            posterior = sampled.findings.posterior
            if sampled.draws is not None:
                study = replace(study, posterior=Draws(study.fit.model, sampled.draws))
        again = Reestimation(study.fit, tuple(estimated.values())) if estimated else None
        once = partial(_group, stages, again)
        summaries = attempt(partial(Summaries.of, spec, study.cohort))
        summarize = None if isinstance(summaries, Failure) else summaries
        battery = run_checks(study, planned.checks, workers, once, stages, again, summarize)
        repairs = None
        if wants_repairs(planned, study, battery.results):
            work = partial(repairs_stage, planned, study, battery.results, workers)
            repairs = stages.once("repairs", work).findings.repairs
        deletions: list[DeletionResult] = []
        for name in spec.deletions:
            work = partial(_deletion, planned, study, name, workers, tuple(estimated.values()))
            deletions += stages.once(f"deletions.{name}", work).findings.deletions
        predictions: list[PredictionResult] = []
        for name in spec.predictions:
            work = partial(prediction_stage, planned, study, others, name, workers)
            predictions += stages.once(f"predictions.{name}", work).findings.predictions
        results = Results(
            study=StudyRecord(**dict(spec.study)),
            data=planned.data,
            description=description_of(study.cohort, summaries),
            fit=records.fit_result(study.fit),
            estimands=results_of(estimands),
            replicated_estimates=stages.replicated,
            overturning=overturning,
            tipping_points=tipping,
            alternatives=alternatives,
            checks=tuple(battery.results),
            multiplicity=multiplicity(battery.results),
            visual=visual_checks(study, summaries, stages.bands),
            repairs=repairs,
            observation=observation_record(study),
            looks=looks_record(study),
            follow_up=follow_up_records(study),
            deletions=tuple(deletions),
            cases=case_cards(study, deletions),
            posterior=posterior,
            predictions=tuple(predictions),
            seeds=records.seed_records(spec.seeds, battery.streams | stages.streams),
        )
        covariance = {"covariance": records.covariance_table(study.fit)}
    tables = tables_of(results) | covariance | stages.tables | planned.exclusion_tables
    return Analysis(results, tables, stages.timings)


def _attempts_to_overturn(
    planned: Plan, study: Study, estimated: dict[str, Estimated], workers: Workers, stages: Stages
) -> tuple[tuple[Overturning, ...], tuple[TippingResult, ...]]:
    spec, removals, shifts = planned.spec_file.spec, Findings(), Findings()
    primary = estimated.get(next(iter(spec.estimands), ""))
    # Only a row that is tested against zero has a conclusion to overturn.
    if primary and primary.result.rows[primary.result.lead].p_value is not None:
        work = partial(overturning_stage, planned, study, primary, workers)
        removals = stages.once("overturning", work).findings
    if spec.tipping_points:
        work = partial(tipping_stage, planned, study, estimated)
        shifts = stages.once("tipping_points", work).findings
    return removals.overturning, shifts.tipping_points


def _group(
    stages: Stages, again: Reestimation | None, name: str, work: Callable[[], Group]
) -> tuple[CheckResult, ...]:
    def outcome() -> StageOutput:
        group = work()
        findings = Findings(checks=group.results, bands=group.bands, seconds=group.seconds)
        output = StageOutput(findings, group.tables, group.replicates)
        return with_reestimates(output, group, again) if again and group.reestimates else output

    return stages.once(name, outcome).findings.checks


def _deletion(
    planned: Plan, study: Study, name: str, workers: Workers, estimands: tuple[Estimated, ...]
) -> StageOutput:
    settings = planned.spec_file.spec.deletions[name]
    found = attempt(lambda: run_deletion(study, name, settings, workers, estimands))
    if isinstance(found, Failure):
        asked = settings.model_dump(include={"kind", "ties", "unit"})
        failed = DeletionResult(id=f"deletions.{name}", failure=found.cause, **asked)
        return StageOutput(Findings(deletions=(failed,)))
    result, table = found
    return StageOutput(Findings(deletions=(result,)), {result.id: table})
