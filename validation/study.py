"""Runs one row: each simulated trial goes from CSV files through the product's own line."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from jmreport.audit.warp_speed import ADJUSTED_LEVEL, Trial, flag_rates, run_trial
from jmreport.checks.base import Check, Values
from jmreport.checks.reference.battery import run_checks
from jmreport.checks.reference.ranking import at_most
from jmreport.checks.reference.simulation import measure
from jmreport.checks.residuals import ResidualCheck
from jmreport.checks.sample import Sample
from jmreport.checks.sequential import SequentialCheck
from jmreport.inference.study import Study
from jmreport.parallel import Workers
from validation.files import planned_from
from validation.generator import generate
from validation.rows import ROWS

SPEC = yaml.safe_load(Path(__file__).with_name("study.yaml").read_text())
REPLICATES = 200
FIXED = " (fixed)"

Line = tuple[str, str, str, str, float | None, float | None]


def tables(row: str, index: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    return generate(ROWS[row].truth, np.random.default_rng([zlib.crc32(row.encode()), index]))


def fitted(row: str, index: int, replicates: int = REPLICATES) -> tuple[Study, list[Check]]:
    """The fitted study, and the row's checks."""
    planned = planned_from(SPEC, dict(zip(("subjects", "visits"), tables(row, index), strict=True)))
    checks = [_changed(check, replicates=replicates) for check in planned.checks]
    if wanted := {name for name, _ in ROWS[row].targets}:
        checks = [_narrowed(c, ROWS[row].targets) for c in checks if c.plan.id in wanted]
    else:
        checks += [_as_fixed(check) for check in checks if check.plan.reference == "refit"]
    return replace(planned.fitted(), master_seed=index), checks


def _changed(check: Check, **settings: object) -> Check:
    return replace(check, plan=check.plan.model_copy(update=settings))


def _narrowed(check: Check, targets: tuple[tuple[str, str], ...]) -> Check:
    """Without the endpoints and orderings that no target reads, which saves half the time."""
    if isinstance(check, SequentialCheck):
        return replace(check, orderings=check.orderings[:1])
    if isinstance(check, ResidualCheck):
        read = " ".join(statistic for name, statistic in targets if name == check.plan.id)
        names = list(SPEC["endpoints"])
        return replace(check, endpoints=tuple(j for j in check.endpoints if names[j] in read))
    return check


def _as_fixed(check: Check) -> Check:
    follow_up = "simulated" if getattr(check, "involves_events", False) else "held"
    return _changed(check, id=check.plan.id + FIXED, reference="fixed", follow_up=follow_up)


@dataclass(frozen=True)
class WarpSpeed:
    row: str
    templates: dict[str, Values]

    def __call__(self, indices: Sequence[int]) -> list[Trial | None]:
        trials = []
        for index in indices:
            study, checks = fitted(self.row, index)
            failed = study.fit.failure is not None
            trials.append(None if failed else run_trial(study, checks, self.templates, 0))
        return trials


def warp_speed(row: str, studies: int, workers: Workers) -> pd.DataFrame:
    """One replicate for each study, pooled as `jmreport calibrate` pools them."""
    study, checks = fitted(row, 0)
    sample = Sample(study, study.fit.data, study.fit.theta, 0)
    templates = {check.plan.id: measure(check, sample) for check in checks}
    trials = workers.map(row, WarpSpeed(row, templates), range(studies))
    rates, adjusted = flag_rates(checks, templates, trials, workers)
    references = {check.plan.id: check.plan.reference for check in checks}
    rows = [
        (references[r.check], r.check, r.label.name, r.label.group, r.flagged, r.inconclusive)
        for r in rates
    ]
    rows += [(name, "any", "p_adjusted", "", rate, 0.0) for name, rate in adjusted.items()]
    return _table(rows)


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
        return [
            ("refit", c.id, s.label.name, s.label.group, s.verdict == "flagged", bool(s.reason))
            for c, s in found
        ] + [("refit", "any", "p_adjusted", "", adjusted, False)]


def whole_runs(row: str, studies: int, replicates: int, workers: Workers) -> pd.DataFrame:
    """No pooling: every study is judged against its own refitted replicates, as a user's is."""
    found = workers.map(row, WholeRuns(row, replicates), range(studies))
    table = _table([line for study in found for line in study])
    return table.groupby(list(table.columns[:4]), sort=False).mean().reset_index()


def _table(rows: Sequence[Line]) -> pd.DataFrame:
    columns = ["reference", "check", "statistic", "group", "flagged", "inconclusive"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(check=table.check.str.removesuffix(FIXED))
