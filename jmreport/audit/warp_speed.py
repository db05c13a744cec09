"""Rates of flagging from one replicate for each simulated study, pooled as everyone's reference.

A full run draws all its replicates at its own study's estimates. A pool mixes many estimates, and
is too wide for any statistic whose mean moves with them. So that movement is regressed out first.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jmreport.checks.base import Check, Value, Values
from jmreport.checks.centring import RawCheck
from jmreport.checks.reference.battery import judge_all
from jmreport.checks.reference.given_visits import explained_by_visits
from jmreport.checks.reference.multiplicity import adjusted_across, adjusted_within
from jmreport.checks.reference.simulation import (
    Layout,
    Reading,
    Reference,
    observed_samples,
    read,
    sharing_replicates,
)
from jmreport.inference.optimize import NotConverged
from jmreport.inference.study import Study
from jmreport.model.arrays import Floats, Ints
from jmreport.model.protocol import Scheme
from jmreport.parallel import Workers
from jmreport.results.calibration import Rate
from jmreport.results.checks import CheckResult, Reason, at_most, flags_in_order

ADJUSTED_LEVEL = 0.05
STUDIES_A_REGRESSOR = 5


@dataclass(frozen=True)
class Trial:
    """One simulated study: its estimates, and each check on its data and on one replicate."""

    estimates: Floats
    on_boundary: bool
    refits_roughly: bool
    observed: dict[str, Reading]
    replicate: dict[str, Reading]


def run_trial(
    study: Study, checks: list[Check], templates: dict[str, Values], index: int, lends: bool = True
) -> Trial | None:
    """Takes indices 2 · index and 2 · index + 1 of the study's streams. A study that `lends`
    nothing to the pool has no replicate. None where its data have no working estimates."""
    try:
        samples = observed_samples(study, checks, 2 * index)
    except NotConverged:
        return None
    layouts = {name: Layout.of(values) for name, values in templates.items()}
    observed = {c.plan.id: read(c, layouts[c.plan.id], samples[c.plan.id]) for c in checks}
    replicate: dict[str, Reading] = {}
    for group in sharing_replicates(checks) if lends else ():
        reference = Reference(study, group, tuple(layouts[check.plan.id] for check in group))
        replicate |= reference.readings(2 * index + 1, group)
    for check in checks:
        if isinstance(check, RawCheck) and check.scheme is Scheme.CONDITIONAL:
            # These replicates follow the study's own data, and not its estimates alone.
            sample = samples[check.plan.id]
            own = check.simulated(sample, Scheme.CONDITIONAL)
            centre = Value(own[0].ravel()).centred_on(own).expectation
            assert centre is not None
            centre = centre - np.concatenate([v.values - v.centred for v in check.values(sample)])
            for readings in filter(None, (observed, replicate)):
                reading = readings[check.plan.id]
                readings[check.plan.id] = replace(reading, values=reading.values - centre)
    return Trial(
        study.fit.estimates, study.fit.is_irregular, study.refits_roughly, observed, replicate
    )


@dataclass(frozen=True)
class TrialOutcome:
    """One study's verdicts, check after check."""

    flagged: list[bool]
    reasons: list[Reason | None]
    any_adjusted: dict[str, bool]
    """By reference."""
    in_doubt: bool
    leading: int | None
    """The place of the leading flag."""


@dataclass(frozen=True)
class PooledTrials:
    """Arrays are (studies, the check's statistics end to end)."""

    plans: tuple[CheckResult, ...]
    templates: dict[str, Values]
    """Each check on one data set: which statistics it has, and of what kind."""
    on_boundary: list[bool]
    lenders: Ints
    """The studies that have a replicate."""
    observed: dict[str, Floats]
    replicates: dict[str, Floats]
    noise: dict[str, Floats]
    visits: dict[str, tuple[Floats, Floats]]
    """For the checks that are judged given them: the studies' summaries, and their replicates'."""

    @staticmethod
    def of(checks: list[Check], templates: dict[str, Values], trials: list[Trial]) -> PooledTrials:
        regressors = _regressors(np.array([trial.estimates for trial in trials]))
        observed, replicates, noise, visits = {}, {}, {}, {}
        for name, template in templates.items():
            none = Layout.of(template).read({})
            readings = [trial.replicate.get(name, none) for trial in trials]
            values = np.array([each.values for each in readings])
            expected = _expected_without_own(regressors, values)
            observed[name] = np.array([trial.observed[name].values for trial in trials]) - expected
            replicates[name] = values - expected
            noise[name] = np.array([each.noise for each in readings])
            if trials[0].observed[name].visits is not None:
                own = np.array([trial.observed[name].visits for trial in trials])
                given = (each.visits for each in readings)
                pool = np.array([np.nan * own[0] if each is None else each for each in given])
                expected = _expected_without_own(regressors, pool)
                visits[name] = own - expected, pool - expected
        on_boundary = [trial.on_boundary for trial in trials]
        roughly = {"working_estimator": trials[0].refits_roughly}
        plans = tuple(
            c.plan.model_copy(update=roughly) if c.plan.reference == "refit" else c.plan
            for c in checks
        )
        lenders = np.flatnonzero([bool(trial.replicate) for trial in trials])
        return PooledTrials(
            plans, templates, on_boundary, lenders, observed, replicates, noise, visits
        )

    def __call__(self, studies: Sequence[int]) -> list[TrialOutcome]:
        return [self._judge(study) for study in studies]

    def _judge(self, study: int) -> TrialOutcome:
        """As a full run would, with as many of the pool's replicates as the spec asks for."""
        size, plans, judged = len(self.lenders), {}, {}
        doubt: Reason | None = "fit_on_boundary" if self.on_boundary[study] else None
        for plan in self.plans:
            name, template = plan.id, self.templates[plan.id]
            rows = self.lenders[(study + 1 + np.arange(min(plan.replicates, size))) % size]
            plans[name] = plan.model_copy(update={"replicates": len(rows)})
            parts = Layout.of(template).split(self.observed[name][study])
            own = {
                label: replace(
                    value, values=part, expectation=None if value.expectation is None else 0 * part
                )
                for (label, value), part in zip(template.items(), parts, strict=True)
            }
            replicates, noise = self.replicates[name][rows], self.noise[name][rows]
            values = np.vstack([self.observed[name][study], replicates])
            by_visits = np.zeros(values.shape)
            if name in self.visits:
                summaries = np.vstack([self.visits[name][0][study], self.visits[name][1][rows]])
                by_visits = explained_by_visits(values, summaries)
            judged[name] = judge_all(plans[name], own, replicates, noise, doubt, by_visits)
        results = adjusted_across(adjusted_within(plans, judged))
        statistics = [statistic for check in results for statistic in check.statistics]
        adjusted: dict[str, bool] = dict.fromkeys((check.reference for check in results), False)
        for check in results:
            least = min((s.p_adjusted or 1 for s in check.statistics), default=1)
            adjusted[check.reference] |= least <= at_most(ADJUSTED_LEVEL)
        leading = [flag for _, flag in flags_in_order(results)[:1]]
        return TrialOutcome(
            [statistic.verdict == "flagged" for statistic in statistics],
            [statistic.reason for statistic in statistics],
            adjusted,
            any(check.in_doubt for check in results),
            next((k for k, each in enumerate(statistics) if leading and each is leading[0]), None),
        )


def outcomes_of(
    checks: list[Check], templates: dict[str, Values], trials: list[Trial | None], workers: Workers
) -> list[TrialOutcome]:
    """Of the studies whose fit did not fail, which None stands for."""
    if not (done := [trial for trial in trials if trial is not None]):
        return []
    return workers.map("Verdicts", PooledTrials.of(checks, templates, done), range(len(done)))


def flag_rates(
    checks: list[Check], templates: dict[str, Values], outcomes: list[TrialOutcome], total: int
) -> tuple[tuple[Rate, ...], dict[str, float | None]]:
    """Among `total` studies: each statistic's rate, and how often some adjusted p flags."""
    places = [(check.plan, label) for check in checks for label in templates[check.plan.id]]
    rates = []
    for k, (plan, label) in enumerate(places):
        share = sum(outcome.flagged[k] for outcome in outcomes) / total
        reasons: Counter[Reason] = Counter({"fit_failed": total - len(outcomes)})
        reasons.update(filter(None, (outcome.reasons[k] for outcome in outcomes)))
        rates.append(
            Rate(
                check=plan.id,
                label=label,
                level=plan.level,
                flagged=share,
                # The pool's critical values are as uncertain as the count, hence the 2.
                error=np.sqrt(2 * share * (1 - share) / total),
                inconclusive=reasons.total() / total,
                reason=reasons.most_common(1)[0][0] if reasons.total() else None,
            )
        )
    references = sorted({check.plan.reference for check in checks})
    return tuple(rates), {r: sum(o.any_adjusted[r] for o in outcomes) / total for r in references}


def _regressors(estimates: Floats) -> Floats:
    """An intercept and the estimates, with those that ran to a boundary pulled in."""
    clipped = np.clip(estimates, *np.quantile(estimates, [0.01, 0.99], axis=0))
    centred = clipped - clipped.mean(axis=0)
    varying = centred[:, np.ptp(clipped, axis=0) > 0]
    axes = np.linalg.svd(varying / varying.std(axis=0), full_matrices=False)[0]
    return np.column_stack([np.ones(len(axes)), axes[:, : len(axes) // STUDIES_A_REGRESSOR]])


def _expected_without_own(regressors: Floats, values: Floats) -> Floats:
    """Each study's mean replicate, by least squares on the other studies' replicates."""
    expected = np.zeros_like(values)
    patterns, pattern_of = np.unique(np.isfinite(values), axis=1, return_inverse=True)
    for pattern, defined in enumerate(patterns.T):
        if defined.sum() < 2 * regressors.shape[1]:
            continue
        columns, solver = pattern_of == pattern, np.linalg.pinv(regressors[defined])
        known = values[np.ix_(defined, columns)]
        fitted = regressors @ (solver @ known)
        leverage = np.vecdot(regressors[defined], solver.T)[:, None]
        fitted[defined] = known - (known - fitted[defined]) / np.maximum(1 - leverage, 1e-6)
        expected[:, columns] = fitted
    return expected
