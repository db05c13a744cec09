"""From a run folder's stored results to its reports."""

from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jmreport.data.storage.stored import DataIndex
from jmreport.engine.provenance.settings import settings_of
from jmreport.engine.provenance.software import report_software
from jmreport.engine.report_inputs import corrected, presentation_of
from jmreport.engine.stages import Timings
from jmreport.errors import InputError, Problem, RunFailed, suggest
from jmreport.parallel import Progress, silent
from jmreport.results import Results
from jmreport.results.folder import (
    DATA_INDEX,
    PROVENANCE,
    REPORT_STAGE,
    REPORTS,
    RESOLVED_SPEC,
    RESULTS,
    SPEC,
    Manifest,
    RunFolder,
)
from jmreport.results.provenance import InputFile, Provenance, StoredCopy
from jmreport.spec.document import read_document
from jmreport.spec.text_files import decode
lazy from jmreport.report import Report


def render(
    folder: Path | str,
    formats: Sequence[str] | str = tuple(REPORTS),
    *,
    templates: Path | str | None = None,
    progress: Progress = silent,
) -> dict[str, Path]:
    """Rebuild the reports from a run folder's stored results. Raises Altered if those changed.

    `templates` is a folder of corrected templates, to use from now on in place of the study's.
    The run folder keeps both sets, and every report in it is rebuilt and says so.
    """
    chosen, stored = parse_formats(formats), RunFolder(Path(folder))
    if not chosen:
        if templates is not None:
            cause = "A correction is accepted only once it has rendered."
            raise InputError([Problem("formats", cause, "Ask for `html` or `pdf`.")])
        return {}
    with stored.sole_writer():
        return write_reports(stored, chosen, progress, templates)


def write_reports(
    stored: RunFolder, formats: list[str], progress: Progress, templates: Path | str | None = None
) -> dict[str, Path]:
    """For the holder of the folder's lock. The reports and the new seal are written together."""
    manifest = stored.manifest()
    if not formats:
        # Reports that were first asked for are no longer wanted, so their stage has ended.
        if REPORT_STAGE not in manifest.timings and stored.reports_lacking(manifest):
            timings = manifest.timings | {REPORT_STAGE: 0.0}
            stored.seal(manifest.model_copy(update={"timings": timings}))
        return {}
    outdated = [
        n for n, file in REPORTS.items() if templates is not None and file in manifest.files
    ]
    formats = [name for name in REPORTS if name in formats or name in outdated]
    possible = [name for name in formats if name != "pdf" or has_pango()]
    if "pdf" in outdated and "pdf" not in possible:
        raise _no_pango("Nothing was corrected.", "Then try again.")
    stored.verified(except_for=[REPORTS[name] for name in formats])
    if possible:
        _seal_reports(stored, manifest, possible, progress, templates)
    if possible != formats:
        raise _no_pango(
            f"All else is in {stored.path}.", "Then run `jmreport render` on that folder."
        )
    return {name: stored.path / REPORTS[name] for name in formats}


def _seal_reports(
    stored: RunFolder,
    manifest: Manifest,
    formats: list[str],
    progress: Progress,
    templates: Path | str | None,
) -> None:
    timings, made_with = Timings(manifest.timings), dict(manifest.made_with)
    progress("Report", 0, len(formats))
    with timings.of(REPORT_STAGE):
        report = stored_report(stored, manifest)
        contents = report.data_files()
        if templates is not None:
            presentation, record = corrected(report.presentation, Path(templates))
            report, contents = replace(report, presentation=presentation), contents | record
        for done, name in enumerate(formats, 1):
            file = REPORTS[name]
            if name == "html":
                contents[file], made_with[file] = report.html().encode(), report_software()
            else:
                pdf = report.typeset()
                contents[file], made_with[file] = pdf.content, report_software() | pdf.made_with
            progress("Report", done, len(formats))
    stored.seal(Manifest(files=manifest.files, timings=timings, made_with=made_with), contents)


def _no_pango(state: str, then: str) -> RunFailed:
    return RunFailed(
        f"The PDF needs Pango, which cannot be loaded. {state} "
        "On Debian or Ubuntu, install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0; "
        f"on macOS, `brew install pango`. {then}"
    )


def has_pango() -> bool:
    try:
        with redirect_stdout(None):  # WeasyPrint prints advice of its own
            import_module("weasyprint")
    except OSError:
        return False
    return True


def stored_report(stored: RunFolder, manifest: Manifest) -> Report:
    """Takes a logo or a template only if the manifest lists it."""

    resolved, given = _spec_values(stored, RESOLVED_SPEC, "utf-8"), _spec_values(stored, SPEC)
    provenance = stored.load(PROVENANCE, Provenance)
    shown = presentation_of(resolved.get("report"), stored, manifest.files)
    made_by = provenance.versions.get("jmreport")
    return Report(
        stored.load(RESULTS, Results),
        provenance,
        tuple(settings_of(resolved, given)),
        manifest.files[RESULTS],
        replace(shown, of_another_release=made_by != version("jmreport")),
        tuple(_copies(provenance, stored.load(DATA_INDEX, DataIndex), manifest.files)),
    )


def _copies(
    provenance: Provenance, index: DataIndex, hashes: dict[str, str]
) -> Iterator[StoredCopy]:
    originals = {SPEC: provenance.inputs[0]}
    for name, table in index.tables.items():
        originals[f"data/{name}"] = InputFile(file=table.file, sha256=table.sha256, rows=table.rows)
    for file, original in originals.items():
        if file in hashes:
            yield StoredCopy(original=original, file=file, sha256=hashes[file])


def _spec_values(stored: RunFolder, name: str, encoding: str | None = None) -> Any:
    text = decode(stored.read(name), encoding).replace("\u00a0", " ")
    return read_document(str(stored.path / name), text).values


def parse_formats(formats: Sequence[str] | str) -> list[str]:
    given = formats.split(",") if isinstance(formats, str) else formats
    names = [name.strip().lower() for name in given]
    if names == ["none"]:
        return []
    for name in names:
        if name not in REPORTS:
            remedy = suggest(name, REPORTS) + " `none`, alone, writes results only."
            raise InputError([Problem("formats", f"There is no format {name!r}.", remedy)])
    return [name for name in REPORTS if name in names]
