"""A whole run: the analysis, its folder and its reports."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from jmreport.data.storage.files import Frames
from jmreport.engine.analysis import Analysis, analyse
from jmreport.engine.checkpoints import Checkpoints, clear_checkpoints
from jmreport.engine.inputs import open_folder
from jmreport.engine.notebook import show
from jmreport.engine.planning import Plan, plan
from jmreport.engine.rendering import parse_formats, write_reports
from jmreport.engine.workers import workers_for
from jmreport.errors import InputError, RunFailed
from jmreport.parallel import Progress, Workers, silent
from jmreport.results import Results
from jmreport.results.folder import PROVENANCE, REPORTS, RESULTS, Manifest, RunFolder
from jmreport.results.provenance import Provenance
from jmreport.results.tables import as_csv


@dataclass(frozen=True)
class Run:
    folder: Path
    results: Results
    tables: dict[str, pd.DataFrame]
    """Each file of the folder's tables/, by its name less `.csv`."""
    reports: dict[str, Path]

    def _repr_html_(self) -> str:
        return show(self.folder)._repr_html_()


def run(
    spec: Path | str,
    out: Path | str | None = None,
    jobs: int | None = None,
    formats: Sequence[str] | str = tuple(REPORTS),
    *,
    data: Frames | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    command: str | None = None,
) -> Run:
    """Fit the model of a study spec, run its checks, and write a run folder.

    `out` must be new or empty; it defaults to a new folder under output/<study id>/. `jobs`
    defaults to all cores. `formats` holds "html" and "pdf", or is "none". `data` maps a `file` of
    the spec to a DataFrame that takes its place. `scheduler` is the address of a Dask cluster,
    which then takes the place of `jobs`. A bad spec, data file or argument raises InputError
    before anything is fitted or written.
    """
    chosen, planned = parse_formats(formats), plan(spec, data)
    with workers_for(jobs, progress, scheduler) as workers:
        folder = open_folder(planned, out, command or f"jmreport.run({str(spec)!r})", tuple(chosen))
        with folder.sole_writer():
            return finish(planned, folder, chosen, workers)


def finish(planned: Plan, folder: RunFolder, formats: list[str], workers: Workers) -> Run:
    """Computes whatever an opened folder still lacks."""
    with _resumable(folder):
        # Sealed first, so that the results stand even if the report cannot be made.
        analysis = seal_results(planned, folder, workers)
    reports = final_reports(folder, formats, workers.progress)
    return Run(folder.path, analysis.results, analysis.tables, reports)


def final_reports(folder: RunFolder, formats: list[str], progress: Progress) -> dict[str, Path]:
    """By now a mistake in a template is no refusal of the input: the results stand."""
    try:
        with _resumable(folder):
            return write_reports(folder, formats, progress)
    except InputError as error:
        failure = RunFailed("The results are complete and sealed, but no report could be made.")
        command = f"jmreport render {shlex.quote(str(folder.path))} --templates FOLDER"
        for line in (*str(error).split("\n"), f"To use corrected templates: {command}"):
            failure.add_note(line)
        raise failure from error


def seal_results(planned: Plan, folder: RunFolder, workers: Workers) -> Analysis:
    stages = Checkpoints(folder=folder)
    analysis = analyse(planned, workers, stages)
    names = {PROVENANCE, RESULTS, *folder.load(PROVENANCE, Provenance).stored, *stages.written}
    folder.store(RESULTS, analysis.results)
    for name, table in analysis.tables.items():
        if (file := f"tables/{name}.csv") not in names:
            folder.write(file, as_csv(table))
            names.add(file)
    folder.seal(Manifest(files=folder.hashes(names), timings=analysis.timings))
    clear_checkpoints(folder)
    return analysis


@contextmanager
def _resumable(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        error.add_note(f"To finish the run: jmreport run --resume {shlex.quote(str(folder.path))}")
        raise
