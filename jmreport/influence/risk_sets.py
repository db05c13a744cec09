"""The `risk_set` deletion: a Cox model for each cause, with the association terms held fixed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.inference.cox.data import CoxData, Ties
from jmreport.inference.cox.deletion import one_step
from jmreport.inference.cox.fit import CoxFit, CoxNotConverged, fit_cox, refit_without
from jmreport.inference.cox.residuals import score_residuals
from jmreport.inference.fit import Fit
from jmreport.inference.optimize import NotConverged
from jmreport.inference.summaries import binned_sums
from jmreport.influence.definitions import CaseDeletion
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.likelihood.posterior_means import effects_given_measurements
from jmreport.model.parameters.naming import names_of
from jmreport.model.parameters.scaled_cause import ScaledCause


@dataclass(frozen=True)
class ChangingTerms:
    """A cause's terms in the data's units, with its associations at each subject's E[b | Y].

    As in the joint model's hazard, each is taken just before the event time.
    """

    cause: ScaledCause
    theta: Floats
    effects: Floats

    def __call__(self, subjects: Ints, times: Floats) -> Floats:
        source, times = self.cause.source, np.nextafter(times, 0)
        given = source.columns_at(subjects, times)
        at = self.theta, subjects, times[:, None], self.effects.take(subjects, axis=0)[:, :, None]
        links = (a.values(*at)[:, 0] * given.modifiers[:, [a.modifier]] for a in self.cause.links)
        return np.hstack([given.covariates[:, source.contrasts if source.changes else []], *links])

    def offset(self, subjects: Ints, times: Floats) -> Floats:
        return self.cause.source.columns_at(subjects, np.nextafter(times, 0)).offset

    def cox_data(self, follow_up: FollowUp) -> CoxData:
        cause, n = self.cause, len(follow_up.time)
        records = follow_up.entry, follow_up.time, follow_up.counts(cause.index) > 0, cause.strata
        if cause.source.changes:
            return CoxData(*records, np.zeros(n), np.empty((n, 0)), self, self.offset)
        steady = cause.source.steady
        return CoxData(*records, steady.offset, steady.covariates, self if cause.links else None)


def _cox_names(cause: ScaledCause) -> list[str]:
    """A term in time alone cancels in every risk set."""
    covariates = names_of(cause.parameters, "coefficient")
    contrasts = [covariates[k] for k in cause.source.contrasts]
    return contrasts + names_of(cause.parameters, "association")


@dataclass(frozen=True)
class CoxRefits:
    fits: tuple[CoxFit, ...]
    names: tuple[list[str], ...]
    units: Ints

    def __call__(self, units: Sequence[int]) -> list[Floats | str]:
        return [self._without(np.flatnonzero(self.units == unit)) for unit in units]

    def _without(self, subjects: Ints) -> Floats | str:
        changes = []
        for fit, names in zip(self.fits, self.names, strict=True):
            try:
                left = refit_without(fit, subjects)
            except CoxNotConverged as stopped:
                return _named(stopped, names)
            changes.append(
                [left.coefficients - fit.coefficients, left.standard_errors / fit.standard_errors]
            )
        return np.concatenate(changes, axis=1)


def risk_set(fit: Fit, units: Ints, ties: Ties) -> CaseDeletion:
    structure, follow_up = fit.model.structure, fit.data.follow_up
    assert follow_up is not None
    effects = effects_given_measurements(structure, fit.theta, fit.data, fit.subject_rule)
    causes = [cause for cause in structure.causes if _cox_names(cause)]
    fits = []
    for cause in causes:
        data = ChangingTerms(cause, fit.theta, effects).cox_data(follow_up)
        try:
            fits.append(fit_cox(data, ties))
        except CoxNotConverged as stopped:
            cause_in_words = f"in the Cox model, {_named(stopped, _cox_names(cause))}"
            raise NotConverged(cause_in_words, stopped.theta) from None
    parts = np.concatenate([score_residuals(each) for each in fits], axis=2)
    own, at_risk = (binned_sums(units, int(units.max()) + 1, part.T).T for part in parts)
    names = tuple(_cox_names(cause) for cause in causes)
    return CaseDeletion(
        [name for part in names for name in part],
        np.concatenate([each.coefficients for each in fits]),
        np.concatenate([each.standard_errors for each in fits]),
        np.concatenate([_one_step(each, units) for each in fits], axis=2),
        lambda chosen, each: each(CoxRefits(tuple(fits), names, units), chosen.tolist()),
        (own, at_risk),
    )


def _one_step(fit: CoxFit, units: Ints) -> Floats:
    steps, errors = one_step(fit, units)
    return np.array([steps, errors / fit.standard_errors])


def _named(stopped: CoxNotConverged, names: list[str]) -> str:
    running_off = [names[k] for k in stopped.running_off]
    if stopped.uninformed:
        return f"the other data cannot estimate {', '.join(names[k] for k in stopped.uninformed)}"
    return "; ".join(f"{name} runs off to infinity" for name in running_off) or stopped.cause
