"""One replicate of a check, made again from its seed."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from jmreport.audit.comparison import Comparison, csv_rows
from jmreport.checks.base import Check
from jmreport.checks.reference.replicates import POSTERIOR_DRAWS, Replicates
from jmreport.checks.reference.simulation import Layout, Reference, templates_of
from jmreport.engine.inputs import stored_plan
from jmreport.engine.records import data_tables
from jmreport.errors import Altered, InputError, Problem, quoted, suggest
from jmreport.inference.posterior import Draws
from jmreport.inference.study import Study
from jmreport.parallel import one_core
from jmreport.results.folder import PROVENANCE, REPORTS, RunFolder
from jmreport.results.provenance import Provenance
from jmreport.results.tables import as_csv
from jmreport.seeds import GENERATOR

SEEDS = "tables/seeds.csv"


@dataclass(frozen=True)
class Replay:
    """True only if every statistic matches the stored one."""

    check: str
    replicate: int
    seed: dict[str, str]
    """Its row of tables/seeds.csv."""
    tables: dict[str, pd.DataFrame]
    """`statistics`, and the simulated `measurements` and `follow_up` where the study has them."""
    failure: str | None
    """Why this replicate has no statistics, as where its refit failed."""
    comparison: Comparison
    files: tuple[Path, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.comparison.differing

    def __bool__(self) -> bool:
        return self.passed


def replay(folder: Path | str, check: str, replicate: int, out: Path | str | None = None) -> Replay:
    """Simulate one replicate again, and compare its statistics with the stored ones.

    With `out`, a new or empty folder, its tables are also written there. Raises Altered if the run
    folder no longer matches its hashes.
    """
    stored = RunFolder(Path(folder))
    manifest, planned = stored.verified(except_for=REPORTS.values()), stored_plan(stored)
    chosen, file = _chosen(planned.checks, check, replicate), f"replicates/{check}.csv"
    if file not in manifest.files:
        cause = f"{check} has no replicates in this folder."
        raise InputError([Problem(str(folder), cause, "The report says why it was not run.")])
    target = None if out is None else _outside(stored, Path(out))
    study = planned.fitted()
    if chosen.plan.reference == "posterior":
        study = _at_stored_draw(study, stored, replicate)
    with one_core():
        layout = Layout.of(templates_of(study, [chosen])[check])
        reference = Reference(study, (chosen,), (layout,))
        data = reference.simulated(replicate)[0]
        reading = reference.readings(replicate, [chosen])[check]
    form = Replicates.of(layout, reading.stored, [], [])
    again = dict(zip(form.names, form.texts(reading.stored), strict=True))
    comparison = Comparison.against(stored.load(PROVENANCE, Provenance))
    before = _row(stored, file, replicate)
    after = {"replicate": str(replicate), "failure": reading.failure or ""} | again
    agree = {n: comparison.cells_agree(file, before.get(n), after.get(n)) for n in after | before}
    for name in (name for name in agree if not agree[name]):
        comparison.differs(file, name, before.get(name), after.get(name))
    statistics = pd.DataFrame(
        {
            "statistic": form.names,
            "value": reading.values,
            "replayed": [_number(text) for text in again.values()],
            "stored": [_number(before.get(name, "")) for name in again],
            "matches": [agree[name] for name in again],
        }
    )
    tables = {"statistics": statistics} | data_tables(planned.cohort, data)
    seed = _seed(stored, reference, replicate, comparison)
    files = tuple(target.write(f"{n}.csv", as_csv(t)) for n, t in tables.items()) if target else ()
    return Replay(check, replicate, seed, tables, reading.failure, comparison, files)


def _chosen(checks: list[Check], name: str, replicate: int) -> Check:
    by_id = {check.plan.id: check for check in checks}
    if name not in by_id:
        cause = f"This run has no simulated check {quoted(name)}."
        raise InputError([Problem("check", cause, suggest(name, by_id))])
    most = by_id[name].plan.replicates
    if not 1 <= replicate <= most:
        cause = f"{name} has no replicate {replicate}."
        raise InputError([Problem("replicate", cause, f"Give a number from 1 to {most}.")])
    return by_id[name]


def _outside(stored: RunFolder, out: Path) -> RunFolder:
    if out.resolve().is_relative_to(stored.path.resolve()):
        cause = "This is inside the run folder, which would then fail its verification."
        raise InputError([Problem(str(out), cause, "Name a folder elsewhere.")])
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(
            [Problem(str(out), "This folder is not empty.", "Name a new or empty one.")]
        )
    return RunFolder(out)


def _row(folder: RunFolder, name: str, replicate: int) -> dict[str, str]:
    rows = csv_rows(folder.file(name))
    header, row = next(rows, []), next(islice(rows, replicate, None), [])
    if not row or len(row) != len(header):
        raise Altered([name])
    return dict(zip(header, row, strict=True))


def _at_stored_draw(study: Study, folder: RunFolder, replicate: int) -> Study:
    name = f"replicates/{POSTERIOR_DRAWS}.csv"
    theta = np.array([_number(text) for text in list(_row(folder, name, replicate).values())[2:]])
    if theta.shape != study.fit.theta.shape or not np.isfinite(theta).all():
        raise Altered([name])
    return replace(study, posterior=Draws(study.fit.model, theta[None, None]))


def _seed(
    folder: RunFolder, reference: Reference, replicate: int, comparison: Comparison
) -> dict[str, str]:
    stream = reference.study.replicate_stream(reference.name, reference.scheme)
    key = " ".join(map(str, stream.spawn_key(replicate)))
    used = [f"{stream.name}/{replicate}", stream.purpose, GENERATOR, str(stream.master), key]
    rows = csv_rows(folder.file(SEEDS))
    header, recorded = next(rows, []), next((row for row in rows if row[:1] == used[:1]), None)
    if recorded != used:
        comparison.differs(SEEDS, used[0], recorded, used)
    return dict(zip(header, used, strict=False))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
