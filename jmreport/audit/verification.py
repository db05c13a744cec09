"""Whether a run folder is as it was sealed, and whether its numbers follow from its data."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from jmreport.audit.comparison import Comparison
from jmreport.engine.inputs import input_files, stored_plan
from jmreport.engine.planning import Plan
from jmreport.engine.rendering import render
from jmreport.engine.running import seal_results
from jmreport.engine.workers import workers_for
from jmreport.errors import Altered, InputError, Problem
from jmreport.parallel import Progress, Workers, silent
from jmreport.results.changes import changes_between, leaves
from jmreport.results.folder import (
    CALIBRATION,
    DATA_INDEX,
    FINDINGS,
    MANIFEST,
    MANIFEST_HASH,
    PROVENANCE,
    REPORTS,
    RESOLVED_SPEC,
    SPEC,
    Manifest,
    RunFolder,
)
from jmreport.results.provenance import Provenance


@dataclass(frozen=True)
class Verification:
    """True only if nothing differs."""

    files: int = 0
    changed: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    rerun: Comparison | None = None
    """None unless it was asked for and every hash matched."""
    unchecked_reports: tuple[str, ...] = ()
    """Under other software a rerun cannot rebuild these byte for byte, so it leaves them out."""

    @property
    def passed(self) -> bool:
        differing = self.rerun is not None and self.rerun.differing
        return not (self.changed or self.missing or self.added or differing)

    def __bool__(self) -> bool:
        return self.passed


def verify(
    folder: Path | str,
    rerun: bool = False,
    jobs: int | None = None,
    tolerance: float | None = None,
    *,
    progress: Progress = silent,
) -> Verification:
    """Check every hash, and with `rerun` compute everything again from the folder's own data.

    The relative `tolerance` is 0 under the software that made the run, and otherwise 1e-4. The
    folder is never written to.
    """
    stored = RunFolder(Path(folder))
    if tolerance is not None and not rerun:
        raise InputError([Problem("tolerance", "Hashes have no tolerance.", "Ask for a rerun.")])
    if not stored.has(MANIFEST) and stored.has(PROVENANCE):
        return Verification(missing=(MANIFEST,))
    try:
        manifest = stored.manifest()
        found = _by_hashes(stored, manifest)
        if not (rerun and found):
            return found
        if CALIBRATION in manifest.files:
            cause, remedy = "A calibration cannot be rerun from its folder.", "Verify its hashes."
            raise InputError([Problem(str(folder), cause, remedy)])
        with workers_for(jobs, progress) as workers:
            return _rerun(stored, manifest, found, workers, tolerance)
    except Altered as error:
        return _sorted_out(stored, error.names)


def _sorted_out(folder: RunFolder, differing: list[str]) -> Verification:
    present = set(folder.names())
    return Verification(
        changed=tuple(name for name in differing if name in present),
        missing=tuple(name for name in differing if name not in present),
    )


def _by_hashes(folder: RunFolder, manifest: Manifest) -> Verification:
    listed = {*manifest.files, MANIFEST, MANIFEST_HASH}
    added = tuple(name for name in folder.names() if name not in listed)
    found = _sorted_out(folder, folder.differing(manifest.files))
    return replace(found, files=len(listed), added=added)


def _rerun(
    stored: RunFolder,
    manifest: Manifest,
    found: Verification,
    workers: Workers,
    tolerance: float | None,
) -> Verification:
    provenance = stored.load(PROVENANCE, Provenance)
    comparison, planned = Comparison.against(provenance, tolerance), stored_plan(stored)
    _compare_inputs(planned, provenance, comparison)
    formats = [name for name, file in REPORTS.items() if file in manifest.files]
    with TemporaryDirectory(prefix="jmreport-") as scratch:
        again, given = RunFolder(Path(scratch)), {PROVENANCE, *provenance.stored}
        for name in given & _inputs(planned, provenance):
            again.write(name, stored.read(name))
        if strays := sorted(name for name in given if not again.has(name)):
            # A result that passed for an input would be copied, and so never recomputed.
            raise Altered([PROVENANCE, *strays])
        seal_results(planned, again, workers)
        render(again.path, [] if comparison.software else formats, progress=workers.progress)
        names = sorted({*manifest.files, *again.manifest().files} - given)
        unchecked = tuple(n for n in names if comparison.software and not n.startswith(FINDINGS))
        for name in (name for name in names if name not in unchecked):
            comparison.compare(name, stored, again)
    return replace(found, rerun=comparison, unchecked_reports=unchecked)


def _inputs(planned: Plan, provenance: Provenance) -> set[str]:
    tables = (f"tables/{name}.csv" for name in planned.exclusion_tables)
    data = (f"data/{each.name}" for each in planned.cohort.inputs)
    for_report = (name for name in provenance.stored if name.startswith("report/"))
    return {PROVENANCE, SPEC, RESOLVED_SPEC, DATA_INDEX, *tables, *data, *for_report}


def _compare_inputs(planned: Plan, provenance: Provenance, comparison: Comparison) -> None:
    """The hashes that the report shows must be those that the stored inputs give."""
    shown = [each.model_dump() for each in provenance.inputs]
    given = [each.model_dump() for each in input_files(planned)]
    given[0] |= {"file": shown[0]["file"] if shown else "", "sha256": provenance.stored.get(SPEC)}
    for change in changes_between(dict(leaves(shown, "inputs")), dict(leaves(given, "inputs"))):
        comparison.differs(PROVENANCE, change.what, change.before, change.after)
