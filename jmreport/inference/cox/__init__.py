"""The Cox partial likelihood and its case deletions, on arrays."""

from jmreport.inference.cox.data import CoxData, Ties, Varying
from jmreport.inference.cox.deletion import one_step
from jmreport.inference.cox.failure import CoxNotConverged
from jmreport.inference.cox.fit import CoxFit, fit_cox, refit_without
from jmreport.inference.cox.residuals import score_residuals

__all__ = [
    "CoxData",
    "CoxFit",
    "CoxNotConverged",
    "Ties",
    "Varying",
    "fit_cox",
    "one_step",
    "refit_without",
    "score_residuals",
]
