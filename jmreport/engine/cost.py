"""A run's time and memory, from timing one pass and one of each check on a few subjects."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import process_time

import numpy as np
from joblib import cpu_count

from jmreport.checks.base import Check
from jmreport.checks.failures import attempt
from jmreport.checks.reference import measure, sharing_replicates
from jmreport.checks.sample import Sample, Study
from jmreport.engine.planning import Plan
from jmreport.inference.fit import Fit
from jmreport.inference.posterior import Sampler
from jmreport.inference.posterior.sampler import PILOT, TUNING
from jmreport.parallel import one_core

TIMED_SUBJECTS = 300
# Typical numbers of passes over the data. Those of a fit also give the information.
FIT, REFIT, DELETION, DRAW, PREDICTION = 30, 7, 2.5, 1.4, 1.0
REPORT_SECONDS = 8.0
PROCESS_BYTES, REPORT_BYTES, BYTES_A_VALUE, BYTES_A_RESIDUAL = 200e6, 300e6, 500, 60


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: float
    """In bytes, over all processes."""
    jobs: int


def estimate_cost(planned: Plan) -> Cost:
    """The fit's rule is not known yet, so this takes the usual one: one step above the coarsest."""
    spec, model, data = planned.spec_file.spec, planned.model(), planned.cohort.dataset
    theta, rule = model.start(data)
    few = data.take(np.linspace(0, len(data) - 1, min(len(data), TIMED_SUBJECTS), dtype=np.intp))
    fit, scale = Fit(model, few, rule.finer, theta, np.nan), len(data) / len(few)
    study = Study(planned.cohort, fit, spec.seeds.master, spec.seeds.randomizations)

    def seconds(work: Callable[[], object]) -> float:
        started = process_time()
        attempt(work)
        return (process_time() - started) * scale

    def a_check(check: Check, sample: Sample) -> float:
        twice = 2 if check.plan.reference == "posterior" else 1
        return check.plan.replicates * twice * seconds(partial(measure, check, sample))

    with one_core(), np.errstate(all="ignore"):
        evaluate = partial(
            model.likelihood(few, fit.rule).evaluate, theta, weights=np.ones(len(few))
        )
        slow, a_pass = (seconds(partial(evaluate, order)) for order in (2, 1))
        shared = a_pass * _passes(planned)
        for group in sharing_replicates(planned.checks):
            sample = Sample(study, few, theta, 0)
            shared += sum(a_check(check, sample) for check in group)
            if group[0].plan.reference == "refit":
                shared += a_pass * REFIT * max(check.plan.replicates for check in group)
    jobs, values = cpu_count(), len(data) + sum(map(len, data.measurements))
    residuals = values * spec.seeds.randomizations * bool(planned.checks)
    each = PROCESS_BYTES + BYTES_A_VALUE * values + BYTES_A_RESIDUAL * residuals
    alone = slow * FIT + REPORT_SECONDS
    return Cost(alone + shared / jobs, REPORT_BYTES + each * (jobs + (jobs > 1)), jobs)


def _passes(planned: Plan) -> float:
    """Of the deletions, the posterior and the predictions."""
    spec, sampler, passes = planned.spec_file.spec, planned.posterior, 0.0
    for deletion in spec.deletions.values():
        units = len(planned.cohort.units(deletion.unit)[1])
        passes += DELETION * (units if deletion.refit == "all" else min(units, deletion.refit))
    if sampler is None:
        return passes
    if isinstance(sampler, Sampler):
        sampling = DRAW * sampler.chains * (sampler.draws + PILOT + TUNING)
        draws = sampler.chains * sampler.draws
    else:
        sampling, draws = 0.0, len(sampler.pooled)
    for name, wanted in spec.predictions.items():
        if wanted.parameters == "posterior":
            share = len(planned.cohort.patients[name].chosen) / len(planned.cohort.dataset)
            passes += PREDICTION * draws * len(wanted.landmarks) * share
            passes += sampling * (wanted.folds or 0)
    return passes + sampling
