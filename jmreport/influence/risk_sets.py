"""The `risk_set` deletion: a Cox model for each event, with the association terms held fixed.

A recurrent event has Andersen and Gill's model, with a row for each stretch between occurrences.
It has no frailty, so its standard errors are the sandwich over subjects.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.data.cohort.deletion_units import why_no_risk_sets
from jmreport.inference.cox.data import CoxData, Ties
from jmreport.inference.cox.deletion import one_step
from jmreport.inference.cox.fit import CoxFit, CoxNotConverged, fit_cox, refit_without
from jmreport.inference.cox.residuals import pulls, score_residuals
from jmreport.inference.fit import Fit
from jmreport.inference.optimize import NotConverged
from jmreport.inference.summaries import binned_sums
from jmreport.influence.definitions import CaseDeletion
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.design import FRAILTY
from jmreport.model.hazards.clocks import Gaps
from jmreport.model.likelihood.posterior_means import effects_given_measurements
from jmreport.model.parameters.naming import names_of
from jmreport.model.parameters.scaled_cause import AssociationTerm, ScaledCause
from jmreport.results.influence import LeftOut

NO_FRAILTY = (
    "the measurements do not give a subject's frailty, so the other coefficients of this Cox model "
    "are not adjusted for it"
)


@dataclass(frozen=True)
class ChangingTerms:
    """A cause's terms in the data's units, with its associations at each subject's E[b | Y].

    As in the joint model's hazard, each is taken just before the event time.
    """

    cause: ScaledCause
    theta: Floats
    effects: Floats
    subjects: Ints
    """Of each row."""

    def __call__(self, rows: Ints, times: Floats) -> Floats:
        source, subjects, times = self.cause.source, self.subjects[rows], np.nextafter(times, 0)
        given = source.columns_at(subjects, times)
        at = self.theta, subjects, times[:, None], self.effects.take(subjects, axis=0)[:, :, None]
        links = (a.values(*at)[:, 0] * given.modifiers[:, [a.modifier]] for a in _links(self.cause))
        return np.hstack([given.covariates[:, source.contrasts if source.changes else []], *links])

    def offset(self, rows: Ints, times: Floats) -> Floats:
        return self.cause.source.columns_at(self.subjects[rows], np.nextafter(times, 0)).offset

    def cox_data(self, rows: FollowUp) -> CoxData:
        cause, n = self.cause, len(self.subjects)
        records = rows.entry, rows.time, rows.cause == cause.index, cause.strata[self.subjects]
        breaks = cause.breaks(self.subjects, rows)
        if cause.source.changes:
            return CoxData(*records, np.zeros(n), np.empty((n, 0)), self, self.offset, breaks)
        steady, varying = cause.source.steady.take(self.subjects), self if _links(cause) else None
        return CoxData(*records, steady.offset, steady.covariates, varying, breaks=breaks)


def _links(cause: ScaledCause) -> list[AssociationTerm]:
    return [link for link in cause.links if link.label.form != FRAILTY]


def _rows(cause: ScaledCause, follow_up: FollowUp) -> tuple[Ints, FollowUp]:
    """Each counting-process row's subject, and its time at risk on the study's clock."""
    if cause.frailty is None:
        return np.arange(len(follow_up.time)), follow_up
    gaps = Gaps.of(follow_up, cause.index)
    # The recorded times themselves, as a sum of gaps would round ties apart.
    stop = follow_up.time[gaps.unit]
    stop[~gaps.waits.censored] = follow_up.occurrences(cause.index).time
    start = np.maximum(gaps.origin, follow_up.entry[gaps.unit])
    return gaps.unit, FollowUp(start, stop, gaps.waits.cause)


def _cox_names(cause: ScaledCause) -> list[str]:
    """A term in time alone cancels in every risk set."""
    covariates = names_of(cause.parameters, "coefficient")
    contrasts = [covariates[k] for k in cause.source.contrasts]
    links = (p for p in cause.parameters if p.association and p.association.form != FRAILTY)
    return contrasts + names_of(links)


@dataclass(frozen=True)
class EventCox:
    """One event's Cox model."""

    fit: CoxFit
    names: list[str]
    subjects: Ints
    """Of each row."""
    recurs: bool
    standard_errors: Floats

    @staticmethod
    def of(fit: CoxFit, names: list[str], subjects: Ints, recurs: bool) -> EventCox:
        errors = np.linalg.norm(pulls(fit, subjects), axis=0) if recurs else fit.standard_errors
        return EventCox(fit, names, subjects, recurs, errors)

    def without(self, removed: Bools) -> Floats:
        """The changes and the growths without these subjects. Raises CoxNotConverged."""
        rows = removed[self.subjects]
        fit = refit_without(self.fit, np.flatnonzero(rows))
        errors = EventCox.of(fit, self.names, self.subjects[~rows], self.recurs).standard_errors
        return np.array([fit.coefficients - self.fit.coefficients, errors / self.standard_errors])

    def one_step(self, units: Ints) -> Floats:
        steps, errors = one_step(self.fit, units[self.subjects])
        growth = errors / self.fit.standard_errors
        if self.recurs:
            # The sandwich has I⁻¹ twice, and loses the unit's own share of its filling.
            own = binned_sums(units, len(steps), pulls(self.fit, self.subjects).T ** 2).T
            growth = growth**2 * np.sqrt(np.maximum(1 - own / self.standard_errors**2, 0))
        return np.array([steps, growth])

    def score_parts(self, units: Ints) -> Floats:
        """(2, units, coefficients)"""
        of_rows, count = units[self.subjects], int(units.max()) + 1
        return np.array([binned_sums(of_rows, count, p.T).T for p in score_residuals(self.fit)])


@dataclass(frozen=True)
class CoxRefits:
    models: tuple[EventCox, ...]
    units: Ints

    def __call__(self, units: Sequence[int]) -> list[Floats | str]:
        return [self._without(self.units == unit) for unit in units]

    def _without(self, removed: Bools) -> Floats | str:
        changes = []
        for model in self.models:
            try:
                changes.append(model.without(removed))
            except CoxNotConverged as stopped:
                return _named(stopped, model.names)
        return np.concatenate(changes, axis=1)


def risk_set(fit: Fit, units: Ints, ties: Ties) -> CaseDeletion:
    structure, follow_up = fit.model.structure, fit.data.follow_up
    assert follow_up is not None
    effects = effects_given_measurements(structure, fit.theta, fit.data, fit.subject_rule)
    models = []
    for cause in structure.hazards:
        if why_no_risk_sets(cause.source, cause.index, follow_up) or not _cox_names(cause):
            continue
        names, (subjects, rows) = _cox_names(cause), _rows(cause, follow_up)
        try:
            cox = fit_cox(ChangingTerms(cause, fit.theta, effects, subjects).cox_data(rows), ties)
        except CoxNotConverged as stopped:
            cause_in_words = f"in the Cox model, {_named(stopped, names)}"
            raise NotConverged(cause_in_words, stopped.theta) from None
        models.append(EventCox.of(cox, names, subjects, cause.frailty is not None))
    own, at_risk = np.concatenate([each.score_parts(units) for each in models], axis=2)
    return CaseDeletion(
        [name for each in models for name in each.names],
        np.concatenate([each.fit.coefficients for each in models]),
        np.concatenate([each.standard_errors for each in models]),
        np.concatenate([each.one_step(units) for each in models], axis=2),
        lambda chosen, each: each(CoxRefits(tuple(models), units), chosen.tolist()),
        (own, at_risk),
        left_out=tuple(_left_out(structure.hazards, follow_up)),
    )


def _left_out(hazards: Sequence[ScaledCause], follow_up: FollowUp) -> Iterator[LeftOut]:
    for cause in hazards:
        if reason := why_no_risk_sets(cause.source, cause.index, follow_up):
            yield LeftOut(name=cause.source.name, reason=reason)
            continue
        for each in cause.parameters:
            if each.association and each.association.form == FRAILTY:
                yield LeftOut(name=each.name, reason=NO_FRAILTY)


def _named(stopped: CoxNotConverged, names: list[str]) -> str:
    running_off = [names[k] for k in stopped.running_off]
    if stopped.uninformed:
        return f"the other data cannot estimate {', '.join(names[k] for k in stopped.uninformed)}"
    return "; ".join(f"{name} runs off to infinity" for name in running_off) or stopped.cause
