"""Each estimand's rows, with their intervals."""

from jmreport.data import Cohort
from jmreport.inference.fit import Fit
from jmreport.results.answer.estimands import EstimandResult
from jmreport.spec import Spec


def estimand_results(spec: Spec, cohort: Cohort, fit: Fit) -> tuple[EstimandResult, ...]:
    """One that this model does not define, or that cannot be computed, says so in `failure`."""
    return ()
