"""Runs one row: each simulated trial goes from its two tables through the product's own line."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import yaml

from jmreport.audit.warp_speed import ADJUSTED_LEVEL, Trial, flag_rates, outcomes_of, run_trial
from jmreport.checks.associations import AssociationCheck
from jmreport.checks.base import Check, Values
from jmreport.checks.reference.battery import run_checks
from jmreport.checks.reference.simulation import templates_of
from jmreport.checks.residuals import ResidualCheck
from jmreport.checks.sequential import SequentialCheck
from jmreport.data import build_cohort
from jmreport.engine.planning import plan_for
from jmreport.inference.study import Study
from jmreport.parallel import Workers
from jmreport.results.checks import at_most, flags_in_order
from jmreport.spec import SpecFile, load_spec
from validation.estimates import Design
from validation.generator import SUBJECTS, generate
from validation.rows import ROWS, Row

SPEC = yaml.safe_load(Path(__file__).with_name("study.yaml").read_text())
REPLICATES = 200
AXES = ("lag_bins", "thresholds")
POOL_FOR_POWER = 400
"""A rate near 5% needs every study's replicate to place the pool's tails. Power needs fewer."""

COLUMNS = ["reference", "check", "statistic", "group", "flagged", "inconclusive", "leading"]
Line = tuple[str, str, str, str, float | None, float | None, float]
Fitter = Callable[[int], tuple[Study, list[Check]]]
"""From a study's index to its fit and its checks."""


def tables(name: str, index: int) -> dict[str, pd.DataFrame]:
    """By the name of the file that each stands for."""
    row = ROWS[name]
    rng = np.random.default_rng([zlib.crc32((row.studies_of or name).encode()), index])
    if row.design:
        return {f"{k}.csv": pd.DataFrame(v) for k, v in row.design.simulate(SUBJECTS, rng).items()}
    made = generate(row.truth, row.conduct, rng)
    return dict(zip(("subjects.csv", "visits.csv"), made, strict=True))


def _with_checks(design: Design) -> dict[str, Any]:
    """The automatic ones, and the design's own or else residuals and counts of the events."""
    spec = design.spec | {"automatic_checks": {}}
    if "residuals" in spec:
        return spec
    if "endpoints" in spec:
        spec["residuals"] = {kind: {"target": kind} for kind in ("population", "sequential")}
    count = "total(flare) > 2 and death" if "recurrent" in spec else "progression"
    return spec | {"discrepancies": {"events": {"statistic": f"count({count})", "by": ["arm"]}}}


def _of_the_trial(row: Row) -> dict[str, Any]:
    spec = deepcopy(SPEC)
    if (marker := spec["endpoints"]["marker"] | row.marker)["random"] is None:
        del marker["random"], spec["survival"]["events"]["death"]["association"]
    spec["endpoints"]["marker"] = marker
    spec["survival"]["events"]["death"] |= row.death
    if row.marker_alone:
        del spec["endpoints"]["seizures"], spec["associations"], spec["sequential"]
        spec["discrepancies"] = {"high": {"statistic": "mean(marker > 0.5)", "by": ["arm"]}}
    return spec


@cache
def _spec(name: str) -> SpecFile:
    row = ROWS[name]
    spec = _with_checks(row.design) if row.design else _of_the_trial(row)
    with TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
        return load_spec(Path(folder, "study.yaml"))


def fitted(name: str, index: int, replicates: int = REPLICATES) -> tuple[Study, list[Check]]:
    """The fitted study, and the row's checks."""
    row, frames = ROWS[name], tables(name, index)
    planned = plan_for(_spec(name), build_cohort(_spec(name), frames))
    checks = [_changed(check, replicates=replicates) for check in planned.checks]
    if row.targets and not row.whole_report:
        checks = [_narrowed(c, row.targets) for c in checks if c.plan.id in dict(row.targets)]
    if not row.both_orderings:
        checks = [
            replace(c, orderings=c.orderings[:1]) if isinstance(c, SequentialCheck) else c
            for c in checks
        ]
    if row.fixed:
        held = not (planned.visits and planned.visits.dependences)
        checks = [_as_fixed(c, held) if c.plan.reference == "refit" else c for c in checks]
    return replace(planned.fitted(), master_seed=index, refits=row.refits), checks


def _changed(check: Check, **settings: object) -> Check:
    return replace(check, plan=check.plan.model_copy(update=settings))


def _narrowed(check: Check, targets: tuple[tuple[str, str], ...]) -> Check:
    """Without the endpoints, axes and statistics that no target reads, which saves time."""
    read = " ".join(statistic for name, statistic in targets if name == check.plan.id)
    if isinstance(check, AssociationCheck):
        return replace(check, statistics=tuple(s for s in check.statistics if s in read))
    if isinstance(check, ResidualCheck):
        names = list(SPEC["endpoints"])
        endpoints = tuple(j for j in check.endpoints if names[j] in read)
        against = tuple(axis for axis in check.against if axis in read)
        return replace(check, endpoints=endpoints, against=against, by=check.by * ("mean" in read))
    return check


def _as_fixed(check: Check, held: bool) -> Check:
    with_events = check.plan.kind == "events" or getattr(check, "involves_events", False)
    follow_up = "held" if held and not with_events else "simulated"
    return _changed(check, reference="fixed", follow_up=follow_up)


@dataclass(frozen=True)
class WarpSpeed:
    fitted: Fitter
    lenders: int
    """How many of the studies give the pool a replicate."""
    templates: dict[str, Values]
    axes: dict[str, dict[str, Any]]
    """The first study's, by check, since only curves on the same bins can be pooled."""

    def __call__(self, indices: Sequence[int]) -> list[tuple[Trial | None, dict[str, float]]]:
        return [self._trial(*self.fitted(index), index) for index in indices]

    def _trial(
        self, study: Study, checks: list[Check], index: int
    ) -> tuple[Trial | None, dict[str, float]]:
        fit, data = study.fit, study.fit.data
        checks = [replace(c, **self.axes.get(c.plan.id, {})) for c in checks]
        facts = {
            "failed fit": fit.failure is not None,
            "on a boundary": bool(fit.boundaries),
            "visits depend on values": bool(study.visits and study.visits.dependences),
            "measurements": data.visit_counts.sum(),
            "events": data.follow_up.counts(0).sum() if data.follow_up else 0,
        }
        lends = index < self.lenders
        return None if fit.failure else run_trial(study, checks, self.templates, 0, lends), facts


def warp_speed(row: str, studies: int, workers: Workers) -> pd.DataFrame:
    lenders = POOL_FOR_POWER if ROWS[row].targets else studies
    return pooled_rates(row, partial(fitted, row), studies, lenders, workers)


def pooled_rates(
    label: str, fitted: Fitter, studies: int, lenders: int, workers: Workers
) -> pd.DataFrame:
    """One replicate for each study, pooled as `jmreport calibrate` pools them. The rows of the
    check `study` give means over the studies in place of rates."""
    study, checks = fitted(0)
    templates = templates_of(study, checks)
    bins = {c.plan.id: {k: v for k, v in vars(c).items() if k in AXES} for c in checks}
    trials, facts = zip(
        *workers.map(label, WarpSpeed(fitted, lenders, templates, bins), range(studies)),
        strict=True,
    )
    outcomes = outcomes_of(checks, templates, list(trials), workers)
    rates, adjusted = flag_rates(checks, templates, outcomes, studies)
    references = {check.plan.id: check.plan.reference for check in checks}
    leads = Counter(outcome.leading for outcome in outcomes)
    rows = [
        (
            references[r.check],
            r.check,
            r.label.name,
            r.label.group,
            r.flagged,
            r.inconclusive,
            leads[k] / studies,
        )
        for k, r in enumerate(rates)
    ]
    rows += [(name, "any", "p_adjusted", "", rate, 0.0, 0.0) for name, rate in adjusted.items()]
    means = pd.DataFrame(facts).mean().to_dict()
    means["some p_adjusted"] = sum(any(o.any_adjusted.values()) for o in outcomes) / studies
    means["in doubt"] = sum(outcome.in_doubt for outcome in outcomes) / studies
    return _table(rows + [("", "study", name, "", mean, 0.0, 0.0) for name, mean in means.items()])


@dataclass(frozen=True)
class WholeRuns:
    row: str
    replicates: int

    def __call__(self, indices: Sequence[int]) -> list[list[Line]]:
        return [self._verdicts(index) for index in indices]

    def _verdicts(self, index: int) -> list[Line]:
        study, checks = fitted(self.row, index, self.replicates)
        checks = [check for check in checks if check.plan.reference == "refit"]
        results = run_checks(study, checks, Workers()).results
        found = [(check, statistic) for check in results for statistic in check.statistics]
        adjusted = any((s.p_adjusted or 1) <= at_most(ADJUSTED_LEVEL) for _, s in found)
        leading = [flag for _, flag in flags_in_order(results)[:1]]
        return [
            (
                "refit",
                c.id,
                s.label.name,
                s.label.group,
                s.verdict == "flagged",
                bool(s.reason),
                s in leading,
            )
            for c, s in found
        ] + [("refit", "any", "p_adjusted", "", adjusted, False, False)]


def whole_runs(row: str, studies: int, replicates: int, workers: Workers) -> pd.DataFrame:
    """No pooling: every study is judged against its own refitted replicates, as a user's is."""
    found = workers.map(row, WholeRuns(row, replicates), range(studies))
    table = _table([line for study in found for line in study])
    return table.groupby(list(table.columns[:4]), sort=False).mean().reset_index()


def _table(rows: Sequence[Line]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=COLUMNS)
