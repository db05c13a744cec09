"""Finishing a run that was interrupted."""

from collections.abc import Sequence
from pathlib import Path

from jmreport.data.storage.files import Frames
from jmreport.engine.checkpoints import clear_checkpoints, stored_tables
from jmreport.engine.inputs import input_files, stored_plan
from jmreport.engine.planning import Plan, plan
from jmreport.engine.provenance.software import changes_since
from jmreport.engine.rendering import parse_formats
from jmreport.engine.running import Run, final_reports, finish
from jmreport.engine.workers import workers_for
from jmreport.errors import Altered, InputError, Problem, listed
from jmreport.parallel import Progress, silent
from jmreport.results import Results
from jmreport.results.folder import MANIFEST, PROVENANCE, REPORTS, RESULTS, SPEC, RunFolder
from jmreport.results.provenance import Provenance

_AFRESH = "Run the spec again, into a new folder."


def resume(
    folder: Path | str,
    jobs: int | None = None,
    formats: Sequence[str] | str | None = None,
    *,
    spec: Path | str | None = None,
    data: Frames | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Run:
    """Finish an interrupted run from its folder alone, without redoing its finished stages.

    `formats` defaults to those first asked for. Raises InputError if the software or the stored
    inputs have changed, or if `spec` is given and it or its data are not those of the run.
    """
    stored = RunFolder(Path(folder))
    if not stored.has(PROVENANCE):
        raise _refusal(stored, f"There is no run to resume here: it has no {PROVENANCE}.", _AFRESH)
    provenance = stored.load(PROVENANCE, Provenance)
    if provenance.formats is None:
        raise _refusal(stored, "This is a calibration, which cannot be resumed.", _AFRESH)
    chosen = parse_formats(provenance.formats if formats is None else formats)
    if spec is not None:
        _require_same_inputs(stored, provenance, plan(spec, data))
    with workers_for(jobs, progress, scheduler) as workers, stored.sole_writer():
        if stored.has(MANIFEST):
            return _with_reports(stored, chosen, progress)
        _require_same_software(stored, provenance)
        try:
            planned = stored_plan(stored)
        except Altered as error:
            cause = f"Changed since the run started: {listed(error.names)}."
            raise _refusal(stored, cause, _AFRESH) from None
        return finish(planned, stored, chosen, workers)


def _with_reports(folder: RunFolder, formats: list[str], progress: Progress) -> Run:
    """For a run that stopped once its results were sealed."""
    manifest = folder.verified()
    clear_checkpoints(folder)
    reports = {name: folder.path / file for name, file in REPORTS.items() if file in manifest.files}
    reports |= final_reports(folder, [n for n in formats if n not in reports], progress)
    tables = stored_tables(folder, list(manifest.files))
    return Run(folder.path, folder.load(RESULTS, Results), tables, reports)


def _require_same_inputs(folder: RunFolder, provenance: Provenance, planned: Plan) -> None:
    then, now = provenance.inputs, input_files(planned)
    changed = [now[0].file] * (now[0].sha256 != provenance.stored.get(SPEC))
    changed += [each.file for each in now[1:] if each not in then]
    if changed:
        raise _refusal(folder, f"Changed since the run started: {listed(changed)}.", _AFRESH)


def _require_same_software(folder: RunFolder, provenance: Provenance) -> None:
    # A restart often brings a new kernel. The checkpoints still hold only if the fit repeats.
    if changes := changes_since(provenance, "platform"):
        cause = f"The software has changed since the run started: {listed(changes)}."
        raise _refusal(folder, cause, "Install what started it, or run the spec again.")


def _refusal(folder: RunFolder, cause: str, remedy: str) -> InputError:
    return InputError([Problem(str(folder.path), cause, remedy)])
