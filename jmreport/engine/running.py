"""A whole run: the analysis, its folder and its reports."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from joblib import cpu_count

from jmreport.data.files import Frames
from jmreport.engine.analysis import Plan, analyse, plan
from jmreport.engine.rendering import parse_formats, render, store_report_inputs
from jmreport.errors import InputError, Problem
from jmreport.parallel import Progress, Workers, silent
from jmreport.results import Results
from jmreport.results.folder import PROVENANCE, REPORTS, RESOLVED_SPEC, RESULTS, RunFolder
from jmreport.results.provenance import InputFile, Provenance
from jmreport.results.tables import as_csv

OUTPUT = Path("output")


@dataclass(frozen=True)
class Run:
    folder: Path
    results: Results
    tables: dict[str, pd.DataFrame]
    """Each file of the folder's tables/, by its name less `.csv`."""
    reports: dict[str, Path]


def run(
    spec: Path | str,
    out: Path | str | None = None,
    jobs: int | None = None,
    formats: Sequence[str] | str = tuple(REPORTS),
    *,
    data: Frames | None = None,
    progress: Progress = silent,
    command: str | None = None,
) -> Run:
    """Fit the model of a study spec, run its checks, and write a run folder.

    `out` must be new or empty; it defaults to a new folder under output/<study id>/. `jobs`
    defaults to all cores. `formats` holds "html" and "pdf", or is "none". A bad spec, data file or
    argument raises InputError before anything is fitted or written.
    """
    chosen, workers = parse_formats(formats), workers_for(jobs, progress)
    planned = plan(spec, data)
    folder = open_folder(planned, out, command or f"jmreport.run({str(spec)!r})")
    analysis = analyse(planned, workers)
    folder.store(RESULTS, analysis.results)
    for place, tables in (("tables", analysis.tables), ("replicates", analysis.replicates)):
        for name, table in tables.items():
            folder.write(f"{place}/{name}.csv", as_csv(table))
    # Sealed first, so that `render` can finish a run whose report could not be made.
    folder.seal(folder.names(), analysis.timings)
    reports = render(folder.path, chosen, progress=progress)
    return Run(folder.path, analysis.results, analysis.tables, reports)


def workers_for(jobs: int | None, progress: Progress) -> Workers:
    if jobs is not None and jobs < 1:
        raise InputError([Problem("jobs", f"{jobs} workers can do nothing.", "Give 1 or more.")])
    return Workers(min(jobs or cpu_count(), 4 * cpu_count()), progress)


def open_folder(planned: Plan, out: Path | str | None, command: str) -> RunFolder:
    """A new run folder that holds the spec, the data used and where they came from."""
    spec_file, cohort = planned.spec_file, planned.cohort
    default = OUTPUT / spec_file.spec.study.id
    folder = RunFolder.under(default) if out is None else RunFolder.at(Path(out))
    folder.write("spec.yaml", spec_file.content)
    folder.write(RESOLVED_SPEC, spec_file.resolved_yaml().encode())
    store_report_inputs(spec_file, folder)
    for name, table in cohort.used_tables.items():
        folder.write(f"data/{name}", table.to_csv(index=False, lineterminator="\n").encode())
    spec = InputFile(file=spec_file.path.name, sha256=hashlib.sha256(spec_file.content).hexdigest())
    files = (InputFile(file=i.file, sha256=i.sha256, rows=i.rows) for i in cohort.inputs)
    folder.store(PROVENANCE, Provenance.now((spec, *files), command))
    return folder
