"""A spec and its data, found sound and ready to be fitted."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from jmreport.checks.base import Check
from jmreport.checks.planning import plan_checks
from jmreport.data import Cohort, build_cohort
from jmreport.data.storage.files import Frames
from jmreport.engine import records
from jmreport.engine.posterior import plan_posterior
from jmreport.engine.report_inputs import read_report_inputs
from jmreport.errors import Problems
from jmreport.estimands.planning import require_estimands
from jmreport.inference.fitting import fit
from jmreport.inference.held import model_of
from jmreport.inference.imported import imported_fit, internal_values
from jmreport.inference.posterior import Draws, Sampler
from jmreport.inference.study import Study
from jmreport.model.observation.fitted import FittedProcess
from jmreport.model.protocol import Model
from jmreport.parallel import one_core
from jmreport.results.study import DataRecord
from jmreport.spec import SpecFile, load_spec


@dataclass(frozen=True)
class Plan:
    """A spec and its data, both found sound, and the checks that they call for."""

    spec_file: SpecFile
    cohort: Cohort
    checks: list[Check]
    visits: FittedProcess | None
    posterior: Sampler | Draws | None = None
    """How to sample it, or its draws if they were made elsewhere."""
    alternatives: dict[str, Plan] = field(default_factory=dict)

    @property
    def data(self) -> DataRecord:
        return records.data_record(self.spec_file.spec, self.cohort)

    @property
    def exclusion_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"exclusions": records.exclusions_table(self.cohort)}
        for name, own in self.cohort.patient_exclusions.items():
            patients = replace(self.cohort, exclusions=own)
            tables[f"exclusions.{name}"] = records.exclusions_table(patients)
        for name, alternative in self.alternatives.items():
            for key, table in alternative.exclusion_tables.items():
                tables[key.replace("exclusions", f"exclusions.alternatives.{name}", 1)] = table
        return tables

    def model(self) -> Model:
        return model_of(self.spec_file, self.cohort)

    def fitted(self) -> Study:
        seeds, refits = self.spec_file.spec.seeds, self.spec_file.spec.refits
        with one_core():
            model, data, given = self.model(), self.cohort.dataset, self.cohort.imported_estimates
            found = fit(model, data) if given is None else imported_fit(model, data, given)
        cohort = self.cohort.without_files()
        return Study(cohort, found, seeds.master, seeds.randomizations, None, self.visits, refits)


def plan(spec: Path | str | SpecFile, frames: Frames | None = None) -> Plan:
    """Raises InputError with all that is wrong in the spec or its data."""
    spec_file, problems = spec if isinstance(spec, SpecFile) else load_spec(spec), Problems()
    with problems.gathering():
        read_report_inputs(spec_file)
    with problems.gathering():
        cohort = build_cohort(spec_file, frames)
    problems.raise_any()
    return plan_for(spec_file, cohort)


def plan_for(spec_file: SpecFile, cohort: Cohort) -> Plan:
    planned = Plan(spec_file, cohort, *plan_checks(spec_file.spec, cohort))
    if spec_file.spec.fixed or spec_file.spec.estimands or spec_file.spec.tipping_points:
        require_estimands(spec_file, cohort, planned.model())
    if cohort.imported_estimates is not None:
        internal_values(planned.model(), cohort.dataset, cohort.imported_estimates)
    planned = replace(planned, alternatives=_alternatives(spec_file, cohort))
    if spec_file.spec.posterior is None:
        return planned
    return replace(planned, posterior=plan_posterior(spec_file, cohort, planned.model()))


def _alternatives(spec_file: SpecFile, cohort: Cohort) -> dict[str, Plan]:
    problems, plans = Problems(), {}
    for name, own in spec_file.alternatives.items():
        data = cohort.alternatives[name]
        made = {key: each for key, each in own.spec.predictions.items() if key in data.patients}
        spec = own.spec.model_copy(update={"predictions": made})
        plans[name] = Plan(replace(own, spec=spec), data, [], None)
        # Refuses a value that cannot be held.
        with problems.gathering(), spec_file.in_alternative(name):
            plans[name].model()
    problems.raise_any()
    return plans
