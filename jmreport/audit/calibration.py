"""Could this check have flagged anything here? Whole studies, simulated on the user's design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from jmreport.audit.departures import NONE, Departure, default_departures, parse_departure
from jmreport.audit.warp_speed import Trial, flag_rates, outcomes_of, run_trial
from jmreport.checks.base import Check, Values
from jmreport.checks.reference.simulation import templates_of
from jmreport.engine import Plan, plan, records
from jmreport.engine.inputs import open_folder
from jmreport.engine.stages import Timings
from jmreport.engine.workers import workers_for
from jmreport.errors import InputError, Problem, RefusalError, RunFailed
from jmreport.inference.optimize import NotConverged
from jmreport.inference.refit import refitted
from jmreport.inference.study import Study
from jmreport.model.observation.fitted import FittedProcess
from jmreport.model.protocol import Scheme
from jmreport.model.simulation.recurrences import Explosive
from jmreport.parallel import Progress, Workers, one_core, silent
from jmreport.results.calibration import Calibration, Scenario
from jmreport.results.folder import CALIBRATION, PROVENANCE, REPORT_STAGE, Manifest
from jmreport.results.provenance import Provenance
from jmreport.results.study import StudyRecord
from jmreport.results.tables import as_csv, calibration_table, seeds_table
from jmreport.seeds import Stream
lazy from jmreport.report import CalibrationReport

STUDIES, FEWEST_STUDIES, MOST_STUDIES = 400, 100, 100_000


@dataclass(frozen=True)
class CalibrationRun:
    folder: Path
    results: Calibration
    table: pd.DataFrame
    report: Path


@dataclass(frozen=True)
class Trials:
    study: Study
    checks: list[Check]
    templates: dict[str, Values]
    departure: Departure

    @property
    def stream(self) -> Stream:
        """Shared by the scenarios, so that they differ by their departure alone."""
        return Stream(self.study.master_seed, "calibration/studies", "simulated study")

    def __call__(self, indices: Sequence[int]) -> list[Trial | None]:
        return [self._trial(index) for index in indices]

    def _trial(self, index: int) -> Trial | None:
        fit, rng = self.study.fit, self.stream.generator(index)
        courses = fit.model.courses(fit.theta, fit.data, fit.rule, Scheme.SIMULATED, 1, rng)
        courses = replace(courses, alter=partial(self.departure.plant, fit))
        try:
            data = self.study.observation.observe(courses, rng)
            own = replace(self.study, fit=refitted(fit, data).as_fit())
        except NotConverged, Explosive:
            return None
        if own.visits is not None:
            cohort = own.cohort
            own = replace(
                own,
                visits=FittedProcess.of(cohort.endpoints, cohort.causes, data, cohort.own_visits),
            )
        return run_trial(own, self.checks, self.templates, index)


def calibrate(
    spec: Path | str,
    out: Path | str | None = None,
    jobs: int | None = None,
    studies: int = STUDIES,
    departures: Sequence[str] = (),
    *,
    scheduler: str | None = None,
    progress: Progress = silent,
    command: str | None = None,
) -> CalibrationRun:
    """Each check's false-alarm rate, and its power against each departure.

    A departure reads KIND[:ENDPOINT[,ENDPOINT]][=SIZE], such as "trend:pain=0.3". Given none, it
    takes dependence, overdispersion and trend; given "none", it gives false alarms only.
    """
    planned, timings = plan(spec), Timings()
    chosen = _validated(planned, studies, departures)
    with timings.of("fit"):
        study = planned.fitted()
    if study.fit.failure is not None:
        raise RunFailed(
            f"The model's fit failed ({study.fit.failure}), so it can simulate nothing."
        )
    with workers_for(jobs, progress, scheduler) as workers, timings.of("calibrate"), one_core():
        folder = open_folder(planned, out, command or f"jmreport.calibrate({str(spec)!r})")
        results = _calibration(planned, study, studies, chosen, workers)
    table = calibration_table(results)
    folder.store(CALIBRATION, results)
    folder.write("tables/calibration.csv", as_csv(table))
    folder.write("tables/seeds.csv", as_csv(seeds_table(results.seeds)))
    with timings.of(REPORT_STAGE):
        report = CalibrationReport(results, folder.load(PROVENANCE, Provenance))
        folder.write("calibration.svg", report.figure())
        page = folder.write("calibration.html", report.html().encode())
    folder.seal(Manifest(files=folder.hashes(folder.names()), timings=timings))
    return CalibrationRun(folder.path, results, table, page)


def _calibrated(planned: Plan) -> list[Check]:
    return [check for check in planned.checks if check.plan.reference != "posterior"]


def _validated(planned: Plan, studies: int, departures: Sequence[str]) -> list[Departure]:
    problems, chosen = [], [Departure()]
    if not FEWEST_STUDIES <= studies <= MOST_STUDIES:
        remedy = f"Give {FEWEST_STUDIES} to {MOST_STUDIES:,}."
        problems.append(Problem("studies", f"{studies:,} studies is out of range.", remedy))
    if planned.spec_file.spec.estimates is not None:
        cause = (
            "Each simulated study must be fitted as the real one was, and it was not fitted here."
        )
        problems.append(planned.spec_file.problem("estimates", cause, "Remove the section."))
    if not _calibrated(planned):
        cause = "The spec has no `refit` or `fixed` check to calibrate."
        problems.append(planned.spec_file.problem((), cause, "Add one, such as `residuals`."))
    for text in [departures] if isinstance(departures, str) else departures:
        try:
            chosen.append(Departure() if text == NONE else parse_departure(text, planned.cohort))
        except RefusalError as refusal:
            problems.append(Problem("departure", refusal.cause, refusal.remedy))
    if problems:
        raise InputError(problems)
    if not departures:
        chosen += default_departures(planned.cohort, planned.spec_file.spec.dependence)
    return list(dict.fromkeys(chosen))


def _calibration(
    planned: Plan, study: Study, studies: int, departures: list[Departure], workers: Workers
) -> Calibration:
    checks, spec = _calibrated(planned), planned.spec_file.spec
    # The studies share one pool of replicates, so they must share one estimator.
    study = replace(study, refits="working" if study.refits_roughly else "exact")
    try:
        templates = templates_of(study, checks)
    except NotConverged as stopped:
        raise RunFailed(f"Nothing can be calibrated: {stopped.cause}.") from None
    scenarios = []
    for departure in departures:
        task = Trials(study, checks, templates, departure)
        trials = workers.map(f"Studies ({departure})", task, range(1, studies + 1))
        outcomes = outcomes_of(checks, templates, trials, workers)
        rates, any_adjusted = flag_rates(checks, templates, outcomes, studies)
        found = {
            "name": str(departure),
            "kind": departure.kind,
            "endpoints": departure.names,
            "size": departure.size,
            "failed_fits": sum(trial is None for trial in trials),
        }
        scenarios.append(
            Scenario.model_validate(found | {"any_adjusted": any_adjusted, "rates": rates})
        )
    streams = {s: range(2 * studies + 2) for check in checks for s in check.streams(study)}
    if any(check.scheme is Scheme.CONDITIONAL for check in checks):
        streams[study.expectation_stream(Scheme.CONDITIONAL)] = range(2 * studies + 2)
    return Calibration(
        study=StudyRecord(**dict(spec.study)),
        studies=studies,
        scenarios=tuple(scenarios),
        working_estimator=study.refits_roughly and any(c.plan.reference == "refit" for c in checks),
        skipped=tuple(c.plan.id for c in planned.checks if c.plan.reference == "posterior"),
        seeds=records.seed_records(spec.seeds, streams | {task.stream: range(1, studies + 1)}),
    )
