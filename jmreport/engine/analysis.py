"""Spec → data → fit → checks → results, with no file written."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import pandas as pd

from jmreport.checks.base import Check
from jmreport.checks.battery import multiplicity, run_checks
from jmreport.checks.influence.cases import case_cards, follow_up_records
from jmreport.checks.influence.deletions import run_deletion
from jmreport.checks.planning import plan_checks
from jmreport.checks.sample import Study
from jmreport.data import Cohort, build_cohort
from jmreport.engine import records
from jmreport.inference.fit import fit
from jmreport.model.copula import CopulaModel
from jmreport.model.joint import JointModel
from jmreport.model.protocol import Model
from jmreport.model.structure import Structure
from jmreport.parallel import Workers, one_core
from jmreport.results import Results
from jmreport.results.study import DataRecord, StudyRecord
from jmreport.results.tables import tables_of
from jmreport.spec import SpecFile, load_spec


@dataclass(frozen=True)
class Plan:
    """A spec and its data, both found sound, and the checks that they call for."""

    spec_file: SpecFile
    cohort: Cohort
    checks: list[Check]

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
            found = fit(self.model(), self.cohort.dataset)
        return Study(self.cohort, found, seeds.master, seeds.randomizations)


def plan(spec: Path | str) -> Plan:
    """Raises InputError with all that is wrong in the spec or its data."""
    spec_file = load_spec(spec)
    cohort = build_cohort(spec_file)
    return Plan(spec_file, cohort, plan_checks(spec_file.spec, cohort))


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
        battery = run_checks(study, planned.checks, workers)
        timings.update(battery.seconds)
        deletions, tables = [], dict(battery.tables)
        for name, settings in spec.deletions.items():
            with timings.of(f"deletions.{name}"):
                deletion, tables[f"deletions.{name}"] = run_deletion(study, name, settings, workers)
            deletions.append(deletion)
        results = Results(
            study=StudyRecord(**dict(spec.study)),
            data=planned.data,
            fit=records.fit_result(study.fit),
            checks=tuple(battery.results),
            multiplicity=multiplicity(battery.results),
            follow_up=follow_up_records(study),
            deletions=tuple(deletions),
            cases=case_cards(study, deletions),
            seeds=records.seed_records(spec.seeds, battery.streams),
        )
    tables["exclusions"] = records.exclusions_table(planned.cohort)
    return Analysis(results, tables_of(results) | tables, battery.replicates, timings)
