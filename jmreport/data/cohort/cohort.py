"""The validated data of a study, ready for the model and the checks."""

from dataclasses import dataclass, field, replace

from jmreport.data.cohort.baseline import AtEntry
from jmreport.data.cohort.deletion_units import Units
from jmreport.data.cohort.estimands import Standardization
from jmreport.data.cohort.imported import Imported
from jmreport.data.cohort.patients import Patients
from jmreport.data.designs.hidden_columns import HiddenColumn
from jmreport.data.designs.raw_responses import RawResponse
from jmreport.data.formulas.covariates import Covariate, Grouping, Steps
from jmreport.data.formulas.polynomials import Polynomials
from jmreport.data.formulas.splines import Spline
from jmreport.data.readers.cells import Cells
from jmreport.data.statistics.statistic import Discrepancy
from jmreport.data.storage.records import Exclusion, Input, SourceRows
from jmreport.data.storage.stored import DataIndex, StoredData, stored_csv
from jmreport.errors import Problem
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.design import Cause, Endpoint
from jmreport.model.observation.own_visits import OwnVisits
from jmreport.spec.document import KeyPath


@dataclass(frozen=True, eq=False)
class Cohort:
    subject_ids: tuple[str, ...]
    dataset: Dataset
    endpoints: tuple[Endpoint, ...]
    causes: tuple[Cause, ...]
    own_visits: OwnVisits
    bases: dict[tuple[str, str], Spline | Polynomials]
    """By endpoint or event, and by the term as it is written."""
    levels: dict[str, tuple[str, ...]]
    """Of each ordinal endpoint, in the order of their codes."""
    carried_forward: dict[str, Steps]
    """The formulas' covariates that change within a subject, also past its follow-up."""
    computed_times: dict[str, tuple[str, str]]
    """By endpoint, where the time is no column: its name and its definition."""
    factor_levels: dict[str, dict[str, int]]
    """For each text column in a formula, how many subjects ever have each level."""
    exclusions: tuple[Exclusion, ...]
    patient_exclusions: dict[str, tuple[Exclusion, ...]]
    """Of each prediction's new patients, who are no part of the study's counts."""
    inputs: tuple[Input, ...]
    statistics: dict[str, Discrepancy]
    axes: dict[tuple[str, int], Covariate]
    groupings: dict[tuple[str, int], Grouping]
    subgroups: dict[str, Ints]
    """The subjects of each group in which incidence is checked, by its label."""
    deletion_units: Units
    used_cells: dict[str, dict[str, Cells]]
    """The rows and columns that the analysis used, by `Input.name`."""
    source_rows: dict[KeyPath, SourceRows]
    everyone: Patients
    """The study's own subjects, with no covariate from a donor."""
    patients: dict[str, Patients]
    """By the name of the prediction."""
    estimands: dict[str, Standardization | tuple[Problem, ...]]
    """Or why this model does not define it."""
    imported_estimates: Imported | None
    imported_draws: Imported | None
    raw_responses: tuple[RawResponse, ...] = ()
    """Of each endpoint, in the order of its measurements."""
    alternatives: dict[str, Cohort] = field(default_factory=dict)
    """Their files, rows and columns are among this cohort's `inputs` and `used_cells`."""
    recurrent: tuple[Cause, ...] = ()
    """The recurrent events. `causes` are the terminal ones."""
    unconfirmed: dict[str, Bools] = field(default_factory=dict)
    """By event with an `after`: the subjects who count as free of it for longer than it says."""
    hidden_columns: tuple[HiddenColumn, ...] = ()
    at_entry: tuple[AtEntry, ...] = ()
    """The model's covariates."""
    censored_as: dict[str, Bools] = field(default_factory=dict)
    """By each status that the spec lists under `censored`: the subjects who have it."""
    built_from: StoredData | None = None
    """None where that was the study's own files."""

    def as_stored(self) -> StoredData:
        """The rows and columns in use, as a run folder keeps them."""
        if self.built_from is not None:
            return self.built_from
        index = DataIndex.of(self.inputs, self.used_cells, self.source_rows)
        contents = {name: stored_csv(columns) for name, columns in self.used_cells.items()}
        return StoredData(index, contents, self.exclusions, self.patient_exclusions)

    def without_files(self) -> Cohort:
        """For the workers, who have no use for the files' cells."""
        return replace(
            self, used_cells={}, source_rows={}, exclusions=(), alternatives={}, built_from=None
        )

    def column(self, name: str, subjects: Ints, times: Floats, endpoint: int) -> Floats:
        """A column that a residual check of this endpoint lists under `against`."""
        return self.axes[name, endpoint].at(subjects, times)

    def grouping(
        self, name: str, subjects: Ints, times: Floats, endpoint: int
    ) -> tuple[Ints, tuple[str, ...]]:
        """The codes, and all the labels, of a column that such a check lists under `by`."""
        grouping = self.groupings[name, endpoint]
        return grouping.at(subjects, times), grouping.labels

    def units(self, name: str) -> tuple[Ints, tuple[str, ...]]:
        """Each subject's code, and the labels, for a deletion's `unit`."""
        return self.deletion_units[name]
