"""A run's time and memory, from timing one pass and one of each check on a few subjects."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import process_time

import numpy as np

from jmreport.checks.base import Check
from jmreport.checks.failures import attempt
from jmreport.checks.reference import Reference, measure, sharing_replicates
from jmreport.checks.sample import Sample, Study
from jmreport.engine.planning import Plan
from jmreport.engine.workers import local_jobs
from jmreport.inference.fit import Fit
from jmreport.inference.posterior import Draws, Sampler
from jmreport.inference.posterior.sampler import PILOT, TUNING
from jmreport.model.kaplan_meier import at_risk
from jmreport.model.rules import Rule
from jmreport.parallel import one_core

TIMED_VALUES, FEWEST_TIMED, MOST_TIMED_VISITS, QUICK_SECONDS = 12_000, 10, 600, 1.0
# Typical numbers of passes over the data: with the information for a fit, else with the scores.
FIT, ONE_STEP = 15, 5
REFIT, DELETION, DRAW, PAIRED_DRAW = 7, 2.5, 1.2, 1.0
# The rest are as measured on the machine of docs/speed.md.
REPORT_SECONDS, SECONDS_A_PATIENT, SECONDS_A_TABLE_ROW, SECONDS_A_MEMBER = 6.0, 8e-4, 8e-6, 1e-6
REPORT_BYTES, PROCESS_BYTES, BYTES_A_VALUE, BYTES_A_COLUMN, BYTES_A_RESIDUAL = (
    170e6,
    230e6,
    550,
    40,
    25,
)


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: float
    """In bytes, over all processes."""
    jobs: int


def estimate_cost(planned: Plan, jobs: int | None = None) -> Cost:
    jobs, spec, data = local_jobs(jobs), planned.spec_file.spec, planned.cohort.dataset
    with one_core(), np.errstate(all="ignore"):
        trial = _Trial.of(planned)
        slow, quick = trial.a_pass(2), trial.a_pass(1)
        shared = sum(trial.replicates(group, quick) for group in sharing_replicates(planned.checks))
    shared += quick * _passes(planned) + _predictions_at_estimates(planned)
    alone = slow * FIT * (spec.estimates is None) + REPORT_SECONDS
    values, size = int(data.visit_counts.sum()), len(trial.study.fit.theta)
    alone += SECONDS_A_TABLE_ROW * values * len(spec.residuals)
    for deletion in spec.deletions.values():
        units = len(planned.cohort.units(deletion.unit)[1])
        refits = units if deletion.refit == "all" else min(units, deletion.refit)
        once, each = slow * ONE_STEP, quick * DELETION
        if deletion.kind == "risk_set":
            each = SECONDS_A_MEMBER * _risk_set_members(planned)
            once = 3 * each
        alone += once + SECONDS_A_TABLE_ROW * units * size
        shared += each * refits
    return Cost(alone + shared / jobs, _memory(planned, jobs), jobs)


@dataclass(frozen=True)
class _Trial:
    """A few subjects at the starting values."""

    study: Study
    scale: float

    @staticmethod
    def of(planned: Plan) -> "_Trial":
        seeds, model, data = planned.spec_file.spec.seeds, planned.model(), planned.cohort.dataset
        theta, rule = model.start(data)
        # What needs more than the fewest nodes at the start usually ends two steps further on.
        usual = Rule(tuple(3 * rung for rung in rule.rungs), theta)
        share = TIMED_VALUES / (len(data) + data.visit_counts.sum())
        count = min(len(data), max(FEWEST_TIMED, int(share * len(data))))
        # Evenly by number of visits, but for the few whose many visits would make this slow.
        visits = data.visit_counts.sum(axis=0)
        usable = np.flatnonzero(visits <= max(MOST_TIMED_VISITS, visits.min()))
        ranked, count = usable[np.argsort(visits[usable], kind="stable")], min(count, len(usable))
        few = data.take(
            np.sort(ranked[((np.arange(count) + 0.5) * len(ranked) / count).astype(int)])
        )
        fit = Fit(model, few, usual if model.within_reach(usual) else rule, theta, np.nan)
        draws = Draws(model, theta[None, None])
        study = Study(planned.cohort, fit, seeds.master, seeds.randomizations, draws)
        return _Trial(study, (len(data) + visits.sum()) / (count + few.visit_counts.sum()))

    def a_pass(self, order: int) -> float:
        fit = self.study.fit
        evaluate = partial(fit.model.likelihood(fit.data, fit.rule).evaluate, fit.theta, order)
        return self._seconds(partial(evaluate, np.ones(len(fit.data))))

    def replicates(self, checks: tuple[Check, ...], a_pass: float) -> float:
        """Of checks that share their replicates."""
        reference, fit = Reference(self.study, checks, ()), self.study.fit
        drawing = self._seconds(partial(reference.simulated, 1))
        drawing += a_pass * REFIT * (reference.name == "refit")
        seconds, done = 0.0, 0
        for count in sorted({check.plan.replicates for check in checks}):

            def measure_all(count: int = count) -> object:
                sample = Sample(self.study, fit.data, fit.theta, 0)
                return [
                    measure(check, sample) for check in checks if check.plan.replicates >= count
                ]

            measuring = self._seconds(measure_all) * (1 + (reference.name == "posterior"))
            seconds, done = seconds + (count - done + 2) * (drawing + measuring), count
        return seconds

    def _seconds(self, work: Callable[[], object]) -> float:
        """Quick work is timed again, since the first call also loads code and fills caches."""
        for _ in range(2):
            started = process_time()
            attempt(work)
            if (seconds := process_time() - started) > QUICK_SECONDS:
                break
        return seconds * self.scale


def _passes(planned: Plan) -> float:
    """Of the posterior, and the predictions that average over it."""
    sampler = planned.posterior
    if sampler is None:
        return 0.0
    if isinstance(sampler, Sampler):
        passes = sampling = DRAW * sampler.chains * (sampler.draws + 2 * (PILOT + TUNING))
        draws = sampler.chains * sampler.draws
    else:
        passes, sampling, draws = 0.0, 0.0, len(sampler.pooled)
    for name, wanted in planned.spec_file.spec.predictions.items():
        if wanted.parameters == "posterior":
            passes += PAIRED_DRAW * draws * _patients(planned, name) / len(planned.cohort.dataset)
            passes += sampling * (wanted.folds or 0)
    return passes


def _predictions_at_estimates(planned: Plan) -> float:
    wanted = planned.spec_file.spec.predictions.items()
    return SECONDS_A_PATIENT * sum(
        _patients(planned, n) for n, w in wanted if w.parameters == "estimates"
    )


def _patients(planned: Plan, name: str) -> int:
    """At risk, summed over a prediction's landmarks."""
    patients = planned.cohort.patients[name]
    assert patients.dataset.follow_up is not None
    landmarks = np.nextafter(planned.spec_file.spec.predictions[name].landmarks, np.inf)
    return int(at_risk(patients.dataset.follow_up.take(patients.chosen), landmarks).sum())


def _risk_set_members(planned: Plan) -> float:
    """Weighted by their number of terms. Only association terms need each set listed."""
    follow_up, members = planned.cohort.dataset.follow_up, 0.0
    assert follow_up is not None
    for k, cause in enumerate(planned.cohort.causes):
        sizes = at_risk(follow_up, np.unique(follow_up.time[follow_up.cause == k]))
        rows = sizes.sum() if cause.associations else 5 * len(follow_up.time)
        members += rows * (1 + (len(cause.covariate_names) / 14) ** 2)
    return members


def _memory(planned: Plan, jobs: int) -> float:
    cohort, spec = planned.cohort, planned.spec_file.spec
    rows = cohort.dataset.visit_counts.sum(axis=1)
    columns = rows @ [len(endpoint.trajectory.fixed_names) for endpoint in cohort.endpoints]
    randomized = any(check.randomizes for check in planned.checks) * spec.seeds.randomizations
    own = PROCESS_BYTES + BYTES_A_VALUE * (len(cohort.dataset) + rows.sum())
    own += BYTES_A_COLUMN * columns
    working = own + BYTES_A_RESIDUAL * randomized * rows.sum()
    return float(max(own + REPORT_BYTES, working if jobs == 1 else own + jobs * working))
