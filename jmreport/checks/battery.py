"""Runs a study's checks together: shared replicates, verdicts and the multiplicity adjustment."""

from collections import Counter
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
import pandas as pd

from jmreport.checks.base import Check, Details, Values
from jmreport.checks.ranking import adjust, at_most
from jmreport.checks.reference import (
    Layout,
    Reading,
    Reference,
    measure,
    paired,
    sharing_replicates,
)
from jmreport.checks.sample import INNER_SIMULATIONS, Sample, Study
from jmreport.checks.verdicts import Judged, judge
from jmreport.model.arrays import Floats
from jmreport.parallel import Workers
from jmreport.results.checks import CheckResult, Label, Multiplicity, Reason, Statistic
from jmreport.seeds import OBSERVED, Stream


@dataclass
class Battery:
    results: list[CheckResult] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    replicates: dict[str, pd.DataFrame] = field(default_factory=dict)
    streams: dict[Stream, range] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    """Summed over workers, with an equal share of the replicates' own cost."""


def run_checks(study: Study, checks: list[Check], workers: Workers) -> Battery:
    battery = Battery()
    row = Statistic(label=Label(kind="all"), verdict="inconclusive", reason="fit_failed")
    found = {
        check.plan.id: check.plan.model_copy(update={"statistics": (row,)}) for check in checks
    }
    runnable = [
        check
        for check in checks
        if study.fit.failure is None and (check.plan.reference != "posterior" or study.posterior)
    ]
    sample = Sample(study, study.fit.data, study.fit.theta, OBSERVED)
    for check in sorted(runnable, key=lambda check: check.plan.replicates):
        for stream, first in check.streams(study).items():
            battery.streams[stream] = range(first, check.plan.replicates + 1)
    for group in sharing_replicates(runnable):
        found |= _run_group(sample, group, workers, battery)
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


def _run_group(
    sample: Sample, checks: tuple[Check, ...], workers: Workers, battery: Battery
) -> dict[str, CheckResult]:
    study = sample.study
    observed = {check.plan.id: _observe(check, sample, battery) for check in checks}
    layouts = tuple(Layout.of(values) for values, _ in observed.values())
    reference = Reference(study, checks, layouts)
    most = max(check.plan.replicates for check in checks)
    label = f"Replicates ({reference.name}, {reference.scheme})"
    replicates = workers.map(label, reference, range(1, most + 1))
    plans, judged = {}, {}
    for check, layout in zip(checks, layouts, strict=True):
        name, (values, details) = check.plan.id, observed[check.plan.id]
        readings = [replicate[name] for replicate in replicates[: check.plan.replicates]]
        doubt: Reason | None = "fit_on_boundary" if study.fit.boundaries else None
        if study.posterior is not None and reference.name == "posterior":
            values, readings = paired(values, readings)
            doubt = None if study.posterior.mixed else "chain_not_mixed"
        plans[name] = check.plan.model_copy(
            update={
                "failed_replicates": dict(Counter(r.failure for r in readings if r.failure)),
                "inner_simulations": INNER_SIMULATIONS * (check.inner_scheme is not None),
                "scatters": details.scatters,
            }
        )
        flat, noise = np.array([r.values for r in readings]), np.array([r.noise for r in readings])
        judged[name] = judge_all(plans[name], values, flat, noise, doubt)
        battery.replicates[name] = _replicate_table(layout, values, readings)
        battery.seconds[name] += sum(reading.seconds for reading in readings)
    return with_adjustment(plans, judged)


def _observe(check: Check, sample: Sample, battery: Battery) -> tuple[Values, Details]:
    study, plan, started = sample.study, check.plan, perf_counter()
    stream = study.randomization_stream(plan.id)
    values, details = measure(check, sample), check.details(sample, stream.generator(OBSERVED))
    if details.table is not None:
        battery.tables[plan.id] = details.table
    battery.seconds[plan.id] = perf_counter() - started
    return values, details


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


def _replicate_table(layout: Layout, observed: Values, readings: list[Reading]) -> pd.DataFrame:
    """Row 0 is the observed data. A centred statistic stands here less its expectation."""
    names = [
        label.name + f" | {label.group}" * bool(label.group) + f" #{k + 1}" * (size > 1)
        for label, size in zip(layout.labels, layout.sizes, strict=True)
        for k in range(size)
    ]
    rows = [layout.read(observed), *readings]
    table = pd.DataFrame(np.array([row.values for row in rows]), columns=names)
    table.insert(0, "failure", [row.failure or "" for row in rows])
    return table.rename_axis("replicate").reset_index()
