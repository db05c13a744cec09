"""What is wrong with the estimands and tipping points of a spec, found before any fit."""

from jmreport.data import Cohort
from jmreport.model.protocol import Model
from jmreport.spec import SpecFile


def require_estimands(spec_file: SpecFile, cohort: Cohort, model: Model) -> None:
    """Raises InputError."""
