"""Each subject's event record and martingale residual, and cards for those who lead a deletion."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from jmreport.checks.sample import Study
from jmreport.model.arrays import Floats
from jmreport.model.dataset import CENSORED, Dataset
from jmreport.model.kaplan_meier import at_risk
from jmreport.model.posterior_means import effects_given_measurements, martingale_residuals
from jmreport.results.influence import (
    CaseCard,
    DeletionResult,
    FollowUpRecords,
    RiskSets,
    TrajectoryRecord,
)
from jmreport.spec.deletions import SUBJECT

CARDS = 6
GRID_POINTS = 40
QUANTILES = (np.arange(2000) + 0.5) / 2000


def follow_up_records(study: Study) -> FollowUpRecords | None:
    fit, follow_up = study.fit, study.fit.data.follow_up
    if follow_up is None:
        return None
    names, martingale = [cause.name for cause in study.cohort.causes], {}
    if fit.failure is None:
        residuals = martingale_residuals(fit.model.structure, fit.theta, fit.data, fit.subject_rule)
        martingale = dict(zip(names, map(tuple, residuals.T), strict=True))
    return FollowUpRecords(
        subjects=study.cohort.subject_ids,
        entry=tuple(follow_up.entry),
        time=tuple(follow_up.time),
        event=tuple(None if cause == CENSORED else names[cause] for cause in follow_up.cause),
        martingale=martingale,
    )


def case_cards(study: Study, deletions: Sequence[DeletionResult]) -> tuple[CaseCard, ...]:
    """The first leader of each deletion, then the second of each, and so on."""
    ranked = zip_longest(*(d.leaders for d in deletions if d.unit == SUBJECT))
    leaders = dict.fromkeys(subject for place in ranked for subject in place if subject is not None)
    return tuple(_card(study, subject) for subject in list(leaders)[:CARDS])


def _card(study: Study, subject: str) -> CaseCard:
    index = study.cohort.subject_ids.index(subject)
    own = study.fit.data.take(np.array([index]))
    return CaseCard(
        subject=subject,
        covariates={
            name: value
            for cause in study.cohort.causes
            for name, value in zip(cause.covariate_names, cause.covariates[index], strict=True)
        },
        trajectories=tuple(_trajectories(study, own)),
        risk_sets=tuple(_risk_sets(study, index)),
    )


def _trajectories(study: Study, own: Dataset) -> Iterator[TrajectoryRecord]:
    fit, structure = study.fit, study.fit.model.structure
    effects = effects_given_measurements(structure, fit.theta, own, fit.subject_rule)
    for endpoint, rows in zip(structure.endpoints, own.measurements, strict=True):
        if not len(rows):
            continue
        end = rows.time[-1] if own.follow_up is None else own.follow_up.time[0]
        grid: Floats = np.unique(
            np.linspace(rows.time[0], end * endpoint.source.repeated, GRID_POINTS)
        )
        each = np.zeros(len(grid), np.intp)
        eta = endpoint.predictor(fit.theta, own.subjects[each], grid, effects[each])
        shares, eta = np.broadcast_arrays(QUANTILES, eta[:, None])
        yield TrajectoryRecord(
            endpoint=endpoint.source.name,
            times=tuple(rows.time),
            observed=tuple(rows.y),
            grid=tuple(grid),
            fitted=tuple(
                endpoint.family.quantile(shares, eta, fit.theta[endpoint.own]).mean(axis=1)
            ),
        )


def _risk_sets(study: Study, index: int) -> Iterator[RiskSets]:
    follow_up = study.fit.data.follow_up
    for k, cause in enumerate(study.cohort.causes):
        assert follow_up is not None
        times = np.unique(follow_up.time[follow_up.cause == k])
        times = times[(times > follow_up.entry[index]) & (times <= follow_up.time[index])]
        sizes = tuple(map(int, at_risk(follow_up, times)))
        yield RiskSets(event=cause.name, times=tuple(times), sizes=sizes)
