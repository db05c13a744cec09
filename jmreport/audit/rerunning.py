"""Whether a run folder's numbers and reports follow from its stored spec and data."""

from pathlib import Path
from tempfile import TemporaryDirectory

from jmreport.audit.comparison import Comparison
from jmreport.engine.inputs import input_files, stored_plan
from jmreport.engine.planning import Plan
from jmreport.engine.rendering import render
from jmreport.engine.running import seal_results
from jmreport.errors import Altered
from jmreport.parallel import Workers
from jmreport.results.changes import changes_between, leaves
from jmreport.results.folder import (
    DATA_INDEX,
    FINDINGS,
    PROVENANCE,
    REPORTS,
    RESOLVED_SPEC,
    SPEC,
    Manifest,
    RunFolder,
)
from jmreport.results.provenance import Provenance


def compare_with_rerun(
    stored: RunFolder, manifest: Manifest, workers: Workers, tolerance: float | None
) -> tuple[Comparison, tuple[str, ...]]:
    """With the names of the files that other software cannot rebuild byte for byte."""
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
    return comparison, unchecked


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
