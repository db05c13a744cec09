"""Runs a study's checks together: shared replicates, verdicts and the multiplicity adjustment."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd

from jmreport.checks.base import Check, Details, Values
from jmreport.checks.reference.batches import BatchStore, replicates_of
from jmreport.checks.reference.given_visits import explained_by_visits
from jmreport.checks.reference.multiplicity import adjusted_across, adjusted_within
from jmreport.checks.reference.replicates import Replicates
from jmreport.checks.reference.simulation import (
    REESTIMATES,
    SUMMARIES,
    Layout,
    Reading,
    Reestimate,
    Reference,
    Summarize,
    observed_values,
    paired,
    sharing_replicates,
    summaries_for,
)
from jmreport.checks.reference.verdicts import Judged, judge
from jmreport.checks.sample import INNER_SIMULATIONS, Sample
from jmreport.checks.visual.bands import bands_of, best_suited
from jmreport.failures import Failure, attempt
from jmreport.inference.optimize import NotConverged
from jmreport.inference.study import Study
from jmreport.model.arrays import Floats
from jmreport.model.protocol import Scheme
from jmreport.parallel import Workers
from jmreport.results.checks import CheckResult, Label, Reason, Statistic
from jmreport.results.visual.checks import Bands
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
    reestimates: list[Floats | None] = field(default_factory=list)
    """Of each replicate, if any were asked for. None where its refit failed."""
    bands: Bands | None = None


Once = Callable[[str, Callable[[], Group]], Sequence[CheckResult]]
"""Takes a group's name and its work, which it may skip if it has the results already."""


def run_checks(
    study: Study,
    checks: list[Check],
    workers: Workers,
    once: Once = lambda name, work: work().results,
    store: BatchStore | None = None,
    reestimate: Reestimate | None = None,
    summarize: Summarize | None = None,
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
        whole = group[0].plan.reference == "refit" and group[0].scheme is Scheme.SIMULATED
        # Bias and coverage are the reported estimator's, of which working estimates say nothing.
        again = reestimate if whole and not study.refits_roughly else None
        drawn = summarize if any(check is best_suited(runnable) for check in group) else None
        work = partial(_run_group, study, group, workers, store or BatchStore(), name, again, drawn)
        found |= {result.id: result for result in once(name, work)}
    battery.results = adjusted_across([found[check.plan.id] for check in checks])
    return battery


def _not_run(check: Check, reason: Reason, failure: str | None = None) -> CheckResult:
    row = Statistic(label=Label(kind="all"), verdict="inconclusive", reason=reason)
    return check.plan.model_copy(update={"statistics": (row,), "failure": failure})


def _run_group(
    study: Study,
    checks: tuple[Check, ...],
    workers: Workers,
    store: BatchStore,
    stage: str,
    reestimate: Reestimate | None,
    summarize: Summarize | None,
) -> Group:
    group, failures, observed = Group(), dict[str, Failure](), {}
    label = f"Observed data ({checks[0].plan.reference}, {checks[0].scheme})"
    workers.progress(label, 0, len(checks))
    try:
        samples = Sample.observed(study, (checks[0].plan.reference, "fixed"))
    except NotConverged as stopped:
        return Group(tuple(_not_run(check, "check_failed", stopped.cause) for check in checks))
    for done, check in enumerate(checks, 1):
        sample, shown = samples[check.plan.reference], samples["fixed"]
        found = attempt(partial(_observe, check, sample, shown, group))
        workers.progress(label, done, len(checks))
        if isinstance(found, Failure):
            failures[check.plan.id] = found
        else:
            observed[check.plan.id] = found
    del samples, sample, shown  # their simulations are as large as a replicate's
    sound = tuple(check for check in checks if check.plan.id in observed)
    layouts = tuple(Layout.of(values) for values, *_ in observed.values())
    reference = Reference(study, sound, layouts, reestimate, summarize)
    replicates = replicates_of(reference, workers, store, stage) if sound else []
    for replicate in replicates if reestimate else ():
        numbers = replicate.get(REESTIMATES)
        group.reestimates.append(numbers.values if isinstance(numbers, Reading) else None)
    if summarize is not None:
        group.bands = bands_of(checks[0], [each.get(SUMMARIES) for each in replicates])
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
    group.results = (*adjusted_within(plans, judged), *failed)
    return group


def _observe(
    check: Check, sample: Sample, shown: Sample, group: Group
) -> tuple[Values, Details, Floats | None]:
    """Single residuals are `shown` at the reported estimates, whichever the statistics are at."""
    study, plan, started = sample.study, check.plan, perf_counter()
    stream = study.randomization_stream(plan.id)
    values = observed_values(check, sample)
    details = check.details(shown, stream.generator(OBSERVED))
    group.seconds[plan.id] = perf_counter() - started
    return values, details, summaries_for(check, sample)


def _judged(
    check: Check,
    study: Study,
    values: Values,
    details: Details,
    visits: Floats | None,
    attempts: list[Reading | Failure],
    group: Group,
) -> tuple[CheckResult, list[Judged]] | Failure:
    readings = [each for each in attempts if isinstance(each, Reading)]
    if len(readings) < len(attempts):
        return next(each for each in attempts if isinstance(each, Failure))
    name, layout = check.plan.id, Layout.of(values)
    stored, first_row = [r.stored for r in readings], layout.read(values).values
    doubt: Reason | None = "fit_on_boundary" if study.fit.is_irregular else None
    if study.posterior is not None and check.plan.reference == "posterior":
        values, readings = paired(values, readings)
        doubt = None if study.posterior.mixed else "chain_not_mixed"
        first_row = np.where(np.isfinite(layout.read(values).values), 0.0, np.nan)
    plan = check.plan.model_copy(
        update={
            "failed_replicates": dict(Counter(r.failure for r in readings if r.failure)),
            "inner_simulations": INNER_SIMULATIONS * (check.inner_scheme is not None),
            "streams": tuple(stream.name for stream in check.streams(study)),
            "working_estimator": check.plan.reference == "refit" and study.refits_roughly,
            "scatters": details.scatters,
        }
    )
    flat, noise = np.array([r.values for r in readings]), np.array([r.noise for r in readings])
    failures, by_visits = [r.failure for r in readings], np.zeros((len(flat) + 1, flat.shape[1]))
    if visits is not None:
        summaries = [visits, *(np.nan * visits if r.visits is None else r.visits for r in readings)]
        by_visits = explained_by_visits(np.vstack([first_row, flat]), np.array(summaries))
    judged = judge_all(plan, values, flat, noise, doubt, by_visits)
    group.replicates[name] = Replicates.of(layout, first_row, stored, failures)
    if by_visits.any():
        group.replicates[f"{name}.by-visits"] = Replicates.of(
            layout, by_visits[0], by_visits[1:], failures
        )
    group.seconds[name] += sum(reading.seconds for reading in readings)
    if details.table is not None:
        group.tables[name] = details.table
    return plan, judged


def judge_all(
    plan: CheckResult,
    observed: Values,
    flat: Floats,
    noise: Floats,
    doubt: Reason | None,
    by_visits: Floats,
) -> list[Judged]:
    """`flat` and `noise` hold one reading in each row. `by_visits` is what the visits explain of
    the observed values and then of those readings, and is taken out of each."""
    layout, judged = Layout.of(observed), []
    each = zip(observed.items(), layout.split(flat), layout.split(by_visits), noise.T, strict=True)
    for (label, value), replicates, explained, own_noise in each:
        if explained.any():
            value = replace(value, expectation=value.values - value.centred + explained[0])
        judged.append(judge(plan, label, value, replicates - explained[1:], own_noise, doubt))
    return judged
