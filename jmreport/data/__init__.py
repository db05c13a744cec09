"""From the files that a spec names to one validated cohort."""

from jmreport.data.build import build_cohort
from jmreport.data.cohort import Cohort
from jmreport.data.imported import Imported
from jmreport.data.patients import Patients
from jmreport.data.records import Exclusion, Input
from jmreport.data.statistic import Statistic

__all__ = ["Cohort", "Exclusion", "Imported", "Input", "Patients", "Statistic", "build_cohort"]
