"""Each subject's event record and martingale residual, and cards for those who lead a deletion."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from jmreport.inference.study import Study
from jmreport.inference.trajectories import trajectories
from jmreport.model.dataset import CENSORED
from jmreport.model.hazards.kaplan_meier import at_risk
from jmreport.model.likelihood.posterior_means import (
    effects_given_measurements,
    martingale_residuals,
)
from jmreport.results.influence import CaseCard, DeletionResult, FollowUpRecords, RiskSetRecord
from jmreport.spec.deletions import SUBJECT

CARDS, FAILED_CARDS = 6, 2


def follow_up_records(study: Study) -> FollowUpRecords | None:
    fit, follow_up = study.fit, study.fit.data.follow_up
    if follow_up is None:
        return None
    structure, martingale = fit.model.structure, {}
    names = [cause.source.name for cause in structure.hazards]
    if fit.failure is None:
        residuals = martingale_residuals(structure, fit.theta, fit.data, fit.subject_rule)
        martingale = dict(zip(names, map(tuple, residuals.T), strict=True))
    return FollowUpRecords(
        subjects=study.cohort.subject_ids,
        entry=tuple(follow_up.entry),
        time=tuple(follow_up.time),
        event=tuple(None if cause == CENSORED else names[cause] for cause in follow_up.cause),
        martingale=martingale,
        after=tuple(follow_up.last_free) if follow_up.in_interval.any() else (),
        occurrences={
            cause.source.name: tuple(follow_up.counts(cause.index).tolist())
            for cause in structure.recurrent
        },
    )


def case_cards(study: Study, deletions: Sequence[DeletionResult]) -> tuple[CaseCard, ...]:
    """The first leader of each deletion, then the second of each, and so on."""
    ranked = zip_longest(*(_leading(d) for d in deletions if d.unit == SUBJECT))
    leaders = dict.fromkeys(subject for place in ranked for subject in place if subject is not None)
    return tuple(_card(study, subject) for subject in list(leaders)[:CARDS])


def _leading(deletion: DeletionResult) -> list[str]:
    """A failed refit may hide the largest shift of all."""
    failed = [refit.unit for refit in deletion.failed_refits[:FAILED_CARDS]]
    return [*deletion.leaders[:1], *failed, *deletion.leaders[1:]]


def _card(study: Study, subject: str) -> CaseCard:
    index = study.cohort.subject_ids.index(subject)
    fit, structure = study.fit, study.fit.model.structure
    own = fit.data.take(np.array([index]))
    effects = effects_given_measurements(structure, fit.theta, own, fit.subject_rule)
    last = np.nextafter(own.follow_up.time, 0) if own.follow_up else np.zeros(1)
    return CaseCard(
        subject=subject,
        covariates={
            name: value
            for cause in (*study.cohort.causes, *study.cohort.recurrent)
            for name, value in zip(
                cause.covariate_names,
                cause.columns_at(own.subjects, last).covariates[0],
                strict=True,
            )
            if name not in cause.with_time
        },
        trajectories=tuple(trajectories(structure, fit.theta, own, effects)),
        risk_sets=tuple(_risk_sets(study, index)),
        occurrences={
            cause.source.name: tuple(own.follow_up.occurrences(cause.index).time)
            for cause in structure.recurrent
            if own.follow_up
        },
    )


def _risk_sets(study: Study, index: int) -> Iterator[RiskSetRecord]:
    everyone = study.fit.data.follow_up
    if everyone is None or everyone.in_interval.any():
        return
    for cause in study.fit.model.structure.causes:
        follow_up = everyone.take(np.flatnonzero(cause.strata == cause.strata[index]))
        times = np.unique(follow_up.occurrences(cause.index).exact_times)
        times = times[(times > everyone.entry[index]) & (times <= everyone.time[index])]
        sizes = tuple(map(int, at_risk(follow_up, times)))
        yield RiskSetRecord(event=cause.source.name, times=tuple(times), sizes=sizes)
