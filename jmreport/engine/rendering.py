"""From a run folder's stored results to its reports."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jmreport.engine.report_inputs import presentation_of, read_report_inputs
from jmreport.engine.settings import settings_of
from jmreport.engine.stages import Timings
from jmreport.errors import InputError, Problem, RunFailed, suggest
from jmreport.parallel import Progress, silent
from jmreport.results import Results
from jmreport.results.folder import (
    PROVENANCE,
    REPORTS,
    RESOLVED_SPEC,
    RESULTS,
    SPEC,
    Manifest,
    RunFolder,
)
from jmreport.results.provenance import Provenance
from jmreport.spec import SpecFile
from jmreport.spec.document import read_document
from jmreport.spec.text_files import decode

if TYPE_CHECKING:
    from jmreport.report import Report


def store_report_inputs(spec_file: SpecFile, folder: RunFolder) -> None:
    """Copies the logo and the study's templates under report/, so that the folder can be moved."""
    for name, content in read_report_inputs(spec_file).items():
        folder.write(name, content)


def render(
    folder: Path | str,
    formats: Sequence[str] | str = tuple(REPORTS),
    *,
    progress: Progress = silent,
) -> dict[str, Path]:
    """Rebuild the reports from a run folder's stored results. Raises Altered if those changed."""
    chosen, stored = parse_formats(formats), RunFolder(Path(folder))
    if not chosen:
        return {}
    manifest = stored.verified(except_for=[REPORTS[name] for name in chosen])
    timings, lack = Timings(manifest.timings), "pdf" in chosen and not _has_pango()
    chosen = [name for name in chosen if name != "pdf" or not lack]
    progress("Report", 0, len(chosen))
    with timings.of("render"), _collector_paused():
        report = stored_report(stored, manifest)
        contents = report.data_files()
        for done, name in enumerate(chosen, 1):
            contents[REPORTS[name]] = report.html().encode() if name == "html" else report.pdf()
            progress("Report", done, len(chosen))
    written = {name: stored.write(name, content) for name, content in contents.items()}
    stored.seal(list({*manifest.files, *written}), timings)
    if lack:
        raise RunFailed(
            f"The PDF needs Pango, which cannot be loaded. All else is in {stored.path}. "
            "On Debian or Ubuntu, install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0; "
            "on macOS, `brew install pango`. Then run `jmreport render` on that folder."
        )
    return {name: written[REPORTS[name]] for name in chosen}


def _has_pango() -> bool:
    try:
        with redirect_stdout(None):  # WeasyPrint prints advice of its own
            import_module("weasyprint")
    except OSError:
        return False
    return True


def stored_report(stored: RunFolder, manifest: Manifest) -> "Report":
    """Takes a logo or a template only if the manifest lists it."""
    from jmreport.report import Report  # matplotlib is slow to import

    resolved, given = _spec_values(stored, RESOLVED_SPEC, "utf-8"), _spec_values(stored, SPEC)
    return Report(
        stored.load(RESULTS, Results),
        stored.load(PROVENANCE, Provenance),
        tuple(settings_of(resolved, given)),
        manifest.files[RESULTS],
        presentation_of(resolved.get("report"), stored, manifest.files),
    )


def _spec_values(stored: RunFolder, name: str, encoding: str | None = None) -> Any:
    text = decode(stored.read(name), encoding).replace("\u00a0", " ")
    return read_document(str(stored.path / name), text).values


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Typesetting makes millions of objects that all live to its end, so sweeps only cost time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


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
