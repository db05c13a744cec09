"""From the files that a spec names to one validated cohort."""

from jmreport.data.cohort.build import build_cohort
from jmreport.data.cohort.cohort import Cohort
from jmreport.data.cohort.imported import Imported
from jmreport.data.cohort.patients import Patients
from jmreport.data.statistics.statistic import Discrepancy
from jmreport.data.storage.records import Exclusion, Input

__all__ = ["Cohort", "Discrepancy", "Exclusion", "Imported", "Input", "Patients", "build_cohort"]
