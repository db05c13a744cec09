"""Whether a run folder's numbers and reports follow from its stored spec and data."""

from pathlib import Path
from tempfile import TemporaryDirectory

from jmreport.audit.comparison import Comparison
from jmreport.engine.inputs import input_files, stored_plan
from jmreport.engine.planning import Plan
from jmreport.engine.rendering import has_pango, write_reports
from jmreport.engine.report_inputs import CORRECTIONS
from jmreport.engine.running import seal_results
from jmreport.errors import Altered, InputError
from jmreport.parallel import Workers
from jmreport.results.changes import Change, changes_between, leaves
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
from jmreport.spec import load_spec


def compare_with_rerun(
    stored: RunFolder, manifest: Manifest, workers: Workers, tolerance: float | None
) -> tuple[Comparison, tuple[str, ...]]:
    """With the names of the files that other software cannot rebuild byte for byte."""
    provenance = stored.load(PROVENANCE, Provenance)
    comparison, planned = Comparison.against(provenance, tolerance), stored_plan(stored)
    _compare_inputs(planned, provenance, comparison)
    _compare_specs(stored, planned, comparison)
    with TemporaryDirectory(prefix="jmreport-") as scratch:
        again, given = RunFolder(Path(scratch)), {PROVENANCE, *provenance.stored}
        for name in given & _inputs(planned, provenance):
            again.write(name, stored.read(name))
        if strays := sorted(name for name in given if not again.has(name)):
            # A result that passed for an input would be copied, and so never recomputed.
            raise Altered([PROVENANCE, *strays])
        seal_results(planned, again, workers)
        if comparison.software:
            unchecked = [n for n in manifest.files if n not in given and not n.startswith(FINDINGS)]
        else:
            unchecked = _rebuild_reports(stored, manifest, again, workers, comparison)
        rebuilt = again.manifest().files.keys() - REPORTS.values()
        for name in sorted({*manifest.files, *rebuilt} - {*given, *unchecked}):
            comparison.compare(name, stored, again)
    return comparison, tuple(sorted(unchecked))


def _rebuild_reports(
    stored: RunFolder,
    manifest: Manifest,
    again: RunFolder,
    workers: Workers,
    comparison: Comparison,
) -> list[str]:
    """Gives those whose bytes differ where other libraries or fonts made them, and notes which."""
    corrections = {n: stored.read(n) for n in manifest.files if n.startswith(CORRECTIONS)}
    again.seal(again.manifest(), corrections)
    formats = [name for name, file in REPORTS.items() if file in manifest.files]
    unchecked, changes = [], []
    if "pdf" in formats and not has_pango():
        # The HTML brings the data files that the two reports share.
        formats, unchecked = ["html"], [REPORTS["pdf"]]
        changes.append(
            Change("pango", manifest.made_with.get(REPORTS["pdf"], {}).get("pango"), None)
        )
    write_reports(again, formats, workers.progress)
    rebuilt = again.manifest()
    for file, now in rebuilt.made_with.items():
        changed = changes_between(manifest.made_with.get(file, now), now)
        if changed and rebuilt.files[file] != manifest.files.get(file):
            unchecked.append(file)
            changes += changed
    comparison.report_software = tuple(dict.fromkeys(changes))
    return unchecked


def _compare_specs(stored: RunFolder, planned: Plan, comparison: Comparison) -> None:
    """People read the spec as given, and the resolved one is what runs. They must be one spec."""
    try:
        given = load_spec(stored.file(SPEC))
    except InputError:
        raise Altered([SPEC]) from None
    said, run = (dict(leaves(s.spec.model_dump(mode="json"))) for s in (given, planned.spec_file))
    changes = changes_between(said, run)
    # The order of the endpoints, say, decides the order of the random draws.
    moved = [Change("order", a, b) for a, b in zip(said, run, strict=False) if a != b]
    for change in changes or moved[:1]:
        comparison.differs(SPEC, change.what, change.before, change.after)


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
