"""Maximizes the partial likelihood, with all subjects or without some."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

import numpy as np

from jmreport.inference.cox.data import CoxData, Ties
from jmreport.inference.cox.information import inverse_root, standard_errors, uninformed
from jmreport.inference.cox.likelihood import PartialLikelihood
from jmreport.inference.optimize import NotConverged, Objective, newton
from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.evaluation import Evaluation

# In SE. The last step is taken, and leaves an error of about the square of this.
TOLERANCE = 1e-4
# So short a step changes no SE at a maximum. On the way to infinity it multiplies one by up to √e.
STILL_GROWING = 1.02
# Far out, a typical log hazard ratio is beyond this, and its SE is many times that at zero.
FAR_OUT = 5.0
INFLATED = 10.0
# A gross outlier must not spread the curvatures wider than the optimizer can resolve.
STIFFEST = 3e6

RUNS_OFF = "a coefficient runs off to infinity"
NO_INFORMATION = "the risk sets hold no information on a coefficient"


class CoxNotConverged(NotConverged):
    """`running_off` indexes the coefficients that head for infinity, with the sign that they have
    in `theta`. `uninformed` indexes those that the data cannot tell apart, or say nothing of."""

    def __init__(
        self,
        cause: str,
        theta: Floats,
        running_off: Iterable[int] = (),
        uninformed: Iterable[int] = (),
    ) -> None:
        super().__init__(cause, theta)
        self.running_off = tuple(map(int, running_off))
        self.uninformed = tuple(map(int, uninformed))


@dataclass(frozen=True)
class CoxFit:
    """In the data's units. Holds nothing larger than the data, as it is sent to every worker."""

    data: CoxData
    ties: Ties
    coefficients: Floats
    standard_errors: Floats
    log_likelihood: float

    def likelihood(self) -> PartialLikelihood:
        return PartialLikelihood(self.data, self.ties, len(self.coefficients))


def fit_cox(data: CoxData, ties: Ties) -> CoxFit:
    """Raises CoxNotConverged where there is no single, finite maximum."""
    if ties not in get_args(Ties):
        raise ValueError(f"ties must be efron or breslow, not {ties!r}")
    an_event = np.flatnonzero(data.event)[:1]
    return _maximize(data, ties, np.zeros(data.terms(an_event, data.time[an_event]).shape[1]))


def refit_without(fit: CoxFit, removed: Ints) -> CoxFit:
    """The fit without these subjects. Raises CoxNotConverged as `fit_cox` does."""
    return _maximize(fit.data.without(removed), fit.ties, fit.coefficients)


# Overflow is expected on the way to infinity, and ends in a failure with its cause.
@np.errstate(all="ignore")
def _maximize(data: CoxData, ties: Ties, start: Floats) -> CoxFit:
    if not data.event.any():
        raise CoxNotConverged("there are no events", start, uninformed=range(len(start)))
    likelihood = PartialLikelihood(data, ties, len(start))
    sums = likelihood.sums(start)
    evaluation = likelihood.total(sums)
    if not _is_finite(evaluation):
        raise CoxNotConverged("the likelihood cannot be computed at the starting values", start)
    if len(lacking := uninformed(evaluation.information, sums)):
        raise CoxNotConverged(NO_INFORMATION, start, uninformed=lacking)
    theta = start
    if len(start):
        theta, evaluation = _climb(likelihood, start, evaluation)
    errors = standard_errors(evaluation.information)
    return CoxFit(data, ties, theta, errors, float(evaluation.log_likelihoods[0]))


def _climb(
    likelihood: PartialLikelihood, start: Floats, first: Evaluation
) -> tuple[Floats, Evaluation]:
    objective = Objective(likelihood, np.ones(1), _directions(likelihood, first.information))
    try:
        optimum = newton(objective, objective.point(start, first), TOLERANCE)
    except NotConverged as error:
        far = _far_out(likelihood, error.theta)
        raise CoxNotConverged(RUNS_OFF if len(far) else error.cause, error.theta, far) from error
    sums = likelihood.sums(optimum.theta)
    final, before = likelihood.total(sums), optimum.last.evaluation
    if _is_finite(final):
        growth = standard_errors(final.information) / standard_errors(before.information)
        lost = uninformed(final.information, sums)
        running_off = np.union1d(np.flatnonzero(growth > STILL_GROWING), lost)
        if not len(running_off):
            return optimum.theta, final
    else:
        running_off = np.empty(0, np.intp)
    running_off = np.union1d(running_off, _far_out(likelihood, optimum.last.theta))
    raise CoxNotConverged(RUNS_OFF, optimum.theta, running_off)


def _directions(likelihood: PartialLikelihood, information: Floats) -> Floats:
    """Uncorrelated and of a typical size, since the optimizer limits its steps along them.

    A refit finds its own, as the deleted subject may be an outlier.
    """
    sizes = np.sqrt(np.diag(information)) / likelihood.scales()
    return np.asarray(np.minimum(sizes, STIFFEST)[:, None] * inverse_root(information))


def _far_out(likelihood: PartialLikelihood, theta: Floats) -> Ints:
    """Names the coefficients at fault once a fit has failed. It never fails a fit itself."""
    there, at_zero = (
        standard_errors(likelihood.evaluate(each).information) for each in (theta, 0 * theta)
    )
    large = np.abs(theta) * likelihood.scales() > FAR_OUT
    return np.flatnonzero(large & (there > INFLATED * at_zero))


def _is_finite(evaluation: Evaluation) -> bool:
    return bool(np.isfinite(evaluation.log_likelihoods[0] + evaluation.information.sum()))
