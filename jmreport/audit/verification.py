"""Whether a run folder is as it was sealed, and whether its numbers follow from its data."""

from dataclasses import dataclass, replace
from pathlib import Path

from jmreport.errors import Altered, InputError, Problem
from jmreport.parallel import Progress, silent
from jmreport.results.folder import (
    CALIBRATION,
    MANIFEST,
    MANIFEST_HASH,
    PARTIAL,
    PROVENANCE,
    REPORT_STAGE,
    Manifest,
    RunFolder,
)
lazy from jmreport.audit.comparison import Comparison
lazy from jmreport.audit.rerunning import compare_with_rerun
lazy from jmreport.engine.workers import workers_for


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
    stopped_early: bool = False
    """A run or a `render` did not reach its end."""
    reports_not_made: tuple[str, ...] = ()
    """Asked for at first, but the run ended without them: it had no Pango, or other `formats`."""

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
        return Verification(missing=(MANIFEST,), stopped_early=True)
    try:
        manifest = stored.manifest()
        found = _by_hashes(stored, manifest)
        if not (rerun and found):
            return found
        if CALIBRATION in manifest.files:
            cause, remedy = "A calibration cannot be rerun from its folder.", "Verify its hashes."
            raise InputError([Problem(str(folder), cause, remedy)])
        # The engine takes far longer to import than the files take to hash.

        with workers_for(jobs, progress) as workers:
            comparison, unchecked = compare_with_rerun(stored, manifest, workers, tolerance)
        return replace(found, rerun=comparison, unchecked_reports=unchecked)
    except Altered as error:
        return replace(
            _sorted_out(stored, error.names), stopped_early=stored.has(MANIFEST + PARTIAL)
        )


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
    stopped = any(name.endswith(PARTIAL) for name in added)
    found = replace(found, files=len(listed), added=added, stopped_early=stopped)
    if PROVENANCE in (*found.changed, *found.missing):
        return found
    lacking = folder.reports_lacking(manifest)
    if lacking and REPORT_STAGE not in manifest.timings:
        return replace(found, missing=(*found.missing, *lacking), stopped_early=True)
    return replace(found, reports_not_made=lacking)
