"""Runs a study's checks together: shared replicates, verdicts and the multiplicity adjustment."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd

from jmreport.checks.base import Check, Details, Values
from jmreport.checks.reference.batches import BatchStore, replicates_of
from jmreport.checks.reference.ranking import adjust, at_most
from jmreport.checks.reference.replicates import Replicates
from jmreport.checks.reference.simulation import (
    Layout,
    Reading,
    Reference,
    measure,
    paired,
    sharing_replicates,
)
from jmreport.checks.reference.verdicts import Judged, judge
from jmreport.checks.sample import INNER_SIMULATIONS, Sample
from jmreport.failures import Failure, attempt
from jmreport.inference.study import Study
from jmreport.model.arrays import Floats
from jmreport.parallel import Workers
from jmreport.results.checks import CheckResult, Label, Multiplicity, Reason, Statistic
from jmreport.seeds import OBSERVED, Stream


@dataclass
class Battery:
    results: list[CheckResult] = field(default_factory=list)
    streams: dict[Stream, range] = field(default_factory=dict)


@dataclass
class Group:
    """What the checks that share their replicates found."""

    results: tuple[CheckResult, ...] = ()
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    replicates: dict[str, Replicates] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    """Summed over workers, with an equal share of the replicates' own cost."""


Once = Callable[[str, Callable[[], Group]], Sequence[CheckResult]]
"""Takes a group's name and its work, which it may skip if it has the results already."""


def run_checks(
    study: Study,
    checks: list[Check],
    workers: Workers,
    once: Once = lambda name, work: work().results,
    store: BatchStore | None = None,
) -> Battery:
    battery = Battery()
    found = {check.plan.id: _not_run(check, "fit_failed") for check in checks}
    runnable = [
        check
        for check in checks
        if study.fit.failure is None and (check.plan.reference != "posterior" or study.posterior)
    ]
    for check in sorted(runnable, key=lambda check: check.plan.replicates):
        for stream, first in check.streams(study).items():
            battery.streams[stream] = range(first, check.plan.replicates + 1)
    for group in sharing_replicates(runnable):
        name = f"replicates.{group[0].plan.reference}.{group[0].scheme}"
        work = partial(_run_group, study, group, workers, store or BatchStore(), name)
        found |= {result.id: result for result in once(name, work)}
    battery.results = _with_doubts([found[check.plan.id] for check in checks])
    return battery


def multiplicity(results: list[CheckResult]) -> Multiplicity:
    every = [(statistic, 1 - check.level) for check in results for statistic in check.statistics]
    able = [(s, alpha) for s, alpha in every if s.p_adjusted is not None]
    return Multiplicity(
        statistics=len(every),
        flagged=sum(s.verdict == "flagged" for s, _ in every),
        inconclusive=sum(s.verdict == "inconclusive" for s, _ in every),
        expected_by_chance=round(sum(alpha for _, alpha in able), 10),
        flagged_after_adjustment=sum((s.p_adjusted or 1) <= at_most(alpha) for s, alpha in able),
    )


def _not_run(check: Check, reason: Reason, failure: str | None = None) -> CheckResult:
    row = Statistic(label=Label(kind="all"), verdict="inconclusive", reason=reason)
    return check.plan.model_copy(update={"statistics": (row,), "failure": failure})


def _run_group(
    study: Study, checks: tuple[Check, ...], workers: Workers, store: BatchStore, stage: str
) -> Group:
    group, failures, observed = Group(), dict[str, Failure](), {}
    label = f"Observed data ({checks[0].plan.reference}, {checks[0].scheme})"
    sample = Sample(study, study.fit.data, study.fit.theta, OBSERVED)
    for done, check in enumerate(checks):
        workers.progress(label, done, len(checks))
        found = attempt(partial(_observe, check, sample, group))
        if isinstance(found, Failure):
            failures[check.plan.id] = found
        else:
            observed[check.plan.id] = found
    workers.progress(label, len(checks), len(checks))
    del sample  # its simulations are as large as a replicate's
    sound = tuple(check for check in checks if check.plan.id in observed)
    reference = Reference(study, sound, tuple(Layout.of(values) for values, _ in observed.values()))
    replicates = replicates_of(reference, workers, store, stage) if sound else []
    plans, judged = {}, {}
    for check in sound:
        name = check.plan.id
        # Popped, so that each check's readings are let go once it has been judged.
        readings = [replicate.pop(name) for replicate in replicates[: check.plan.replicates]]
        outcome = attempt(partial(_judged, check, study, *observed[name], readings, group))
        if isinstance(outcome, Failure):
            failures[name] = outcome
        else:
            plans[name], judged[name] = outcome
    failed = (
        _not_run(c, "check_failed", failures[c.plan.id].cause)
        for c in checks
        if c.plan.id in failures
    )
    group.results = (*with_adjustment(plans, judged).values(), *failed)
    return group


def _observe(check: Check, sample: Sample, group: Group) -> tuple[Values, Details]:
    study, plan, started = sample.study, check.plan, perf_counter()
    stream = study.randomization_stream(plan.id)
    values, details = measure(check, sample), check.details(sample, stream.generator(OBSERVED))
    group.seconds[plan.id] = perf_counter() - started
    return values, details


def _judged(
    check: Check,
    study: Study,
    values: Values,
    details: Details,
    attempts: list[Reading | Failure],
    group: Group,
) -> tuple[CheckResult, list[Judged]] | Failure:
    readings = [each for each in attempts if isinstance(each, Reading)]
    if len(readings) < len(attempts):
        return next(each for each in attempts if isinstance(each, Failure))
    name, layout = check.plan.id, Layout.of(values)
    stored, first_row = [r.stored for r in readings], layout.read(values).values
    doubt: Reason | None = "fit_on_boundary" if study.fit.boundaries else None
    if study.posterior is not None and check.plan.reference == "posterior":
        values, readings = paired(values, readings)
        doubt = None if study.posterior.mixed else "chain_not_mixed"
        first_row = np.where(np.isfinite(layout.read(values).values), 0.0, np.nan)
    plan = check.plan.model_copy(
        update={
            "failed_replicates": dict(Counter(r.failure for r in readings if r.failure)),
            "inner_simulations": INNER_SIMULATIONS * (check.inner_scheme is not None),
            "scatters": details.scatters,
        }
    )
    flat, noise = np.array([r.values for r in readings]), np.array([r.noise for r in readings])
    judged = judge_all(plan, values, flat, noise, doubt)
    group.replicates[name] = Replicates.of(layout, first_row, stored, [r.failure for r in readings])
    group.seconds[name] += sum(reading.seconds for reading in readings)
    if details.table is not None:
        group.tables[name] = details.table
    return plan, judged


def judge_all(
    plan: CheckResult, observed: Values, flat: Floats, noise: Floats, doubt: Reason | None
) -> list[Judged]:
    """`flat` and `noise` hold one reading in each row."""
    columns, noises = Layout.of(observed).split(flat), noise.T
    return [
        judge(plan, label, value, replicates, noise, doubt)
        for (label, value), replicates, noise in zip(observed.items(), columns, noises, strict=True)
    ]


def with_adjustment(
    plans: dict[str, CheckResult], judged: dict[str, list[Judged]]
) -> dict[str, CheckResult]:
    """Statistics with the same replicates, and a verdict, form one family."""
    statistics = {name: [one.statistic for one in found] for name, found in judged.items()}
    families = {name: (p.reference, p.follow_up, p.replicates) for name, p in plans.items()}
    for shared in set(families.values()):
        family = {
            (name, k): (one.ranking, one.defined)
            for name, found in judged.items()
            for k, one in enumerate(found)
            if families[name] == shared
            and one.ranking is not None
            and one.statistic.reason in (None, "fit_on_boundary")
        }
        for (name, k), p in zip(family, adjust(list(family.values()), shared[-1] + 1), strict=True):
            statistics[name][k] = statistics[name][k].model_copy(update={"p_adjusted": p})
    return {
        name: plan.model_copy(update={"statistics": tuple(statistics[name])})
        for name, plan in plans.items()
    }


def _with_doubts(results: list[CheckResult]) -> list[CheckResult]:
    if not any(check.kind == "dropout" and check.count("flagged") for check in results):
        return results
    return [check.model_copy(update={"in_doubt": check.kind != "dropout"}) for check in results]
