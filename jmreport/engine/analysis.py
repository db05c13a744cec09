"""Spec → data → fit → checks → results, with no file written."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

import pandas as pd

from jmreport.checks.base import Check
from jmreport.checks.battery import multiplicity, run_checks
from jmreport.checks.influence.cases import case_cards, follow_up_records
from jmreport.checks.influence.deletions import run_deletion
from jmreport.checks.planning import plan_checks
from jmreport.checks.predictions.running import Prediction
from jmreport.checks.predictions.sources import Sources
from jmreport.checks.sample import Study
from jmreport.data import Cohort, build_cohort
from jmreport.data.files import Frames
from jmreport.engine import records
from jmreport.engine.posterior import plan_posterior, with_posterior
from jmreport.inference.fit import fit
from jmreport.inference.imported import imported_fit, internal_values
from jmreport.inference.posterior import Draws, Sampler
from jmreport.model.copula import CopulaModel
from jmreport.model.joint import JointModel
from jmreport.model.protocol import Model
from jmreport.model.structure import Structure
from jmreport.parallel import Workers, one_core
from jmreport.results import Results
from jmreport.results.study import DataRecord, StudyRecord
from jmreport.results.tables import tables_of
from jmreport.seeds import Stream
from jmreport.spec import SpecFile, load_spec


@dataclass(frozen=True)
class Plan:
    """A spec and its data, both found sound, and the checks that they call for."""

    spec_file: SpecFile
    cohort: Cohort
    checks: list[Check]
    posterior: Sampler | Draws | None = None
    """How to sample it, or its draws if they were made elsewhere."""

    @property
    def data(self) -> DataRecord:
        return records.data_record(self.spec_file.spec, self.cohort)

    def model(self) -> Model:
        cohort, dependence = self.cohort, self.spec_file.spec.dependence
        correlated = dependence == "correlated"
        structure = Structure.of(cohort.endpoints, cohort.causes, cohort.dataset, correlated)
        return CopulaModel(structure) if dependence == "copula" else JointModel(structure)

    def fitted(self) -> Study:
        seeds = self.spec_file.spec.seeds
        with one_core():
            model, data, given = self.model(), self.cohort.dataset, self.cohort.imported_estimates
            found = fit(model, data) if given is None else imported_fit(model, data, given)
        return Study(self.cohort, found, seeds.master, seeds.randomizations)


def plan(spec: Path | str, frames: Frames | None = None) -> Plan:
    """Raises InputError with all that is wrong in the spec or its data."""
    spec_file = load_spec(spec)
    cohort = build_cohort(spec_file, frames)
    planned = Plan(spec_file, cohort, plan_checks(spec_file.spec, cohort))
    if cohort.imported_estimates is not None:
        internal_values(planned.model(), cohort.dataset, cohort.imported_estimates)
    if spec_file.spec.posterior is None:
        return planned
    return replace(planned, posterior=plan_posterior(spec_file, cohort, planned.model()))


class Timings(dict[str, float]):
    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        started = perf_counter()
        yield
        self[stage] = perf_counter() - started


@dataclass(frozen=True)
class Analysis:
    results: Results
    tables: dict[str, pd.DataFrame]
    replicates: dict[str, pd.DataFrame]
    timings: Timings


def analyse(planned: Plan, workers: Workers) -> Analysis:
    spec, timings = planned.spec_file.spec, Timings()
    workers.progress("Fit", 0, 1)
    with timings.of("fit"):
        study = planned.fitted()
    workers.progress("Fit", 1, 1)
    with one_core():
        posterior, streams = None, dict[Stream, range]()
        if planned.posterior is not None:
            with timings.of("posterior"):
                study, posterior, streams = with_posterior(study, planned.posterior, workers)
        battery = run_checks(study, planned.checks, workers)
        timings.update(battery.seconds)
        deletions, tables = [], dict(battery.tables)
        for name, settings in spec.deletions.items():
            with timings.of(f"deletions.{name}"):
                deletion, tables[f"deletions.{name}"] = run_deletion(study, name, settings, workers)
            deletions.append(deletion)
        predictions, sampler = (
            [],
            planned.posterior if isinstance(planned.posterior, Sampler) else None,
        )
        for name, wanted in spec.predictions.items():
            sources = Sources(study, f"predictions.{name}", sampler, workers, streams)
            with timings.of(sources.check_id):
                prediction, tables[sources.check_id] = Prediction(
                    wanted, study.cohort.patients[name], sources
                ).run()
            predictions.append(prediction)
        results = Results(
            study=StudyRecord(**dict(spec.study)),
            data=planned.data,
            fit=records.fit_result(study.fit),
            checks=tuple(battery.results),
            multiplicity=multiplicity(battery.results),
            follow_up=follow_up_records(study),
            deletions=tuple(deletions),
            cases=case_cards(study, deletions),
            posterior=posterior,
            predictions=tuple(predictions),
            seeds=records.seed_records(spec.seeds, battery.streams | streams),
        )
    tables["exclusions"] = records.exclusions_table(planned.cohort)
    for name, exclusions in planned.cohort.patient_exclusions.items():
        tables[f"exclusions.{name}"] = records.exclusions_table(
            replace(planned.cohort, exclusions=exclusions)
        )
    return Analysis(results, tables_of(results) | tables, battery.replicates, timings)
