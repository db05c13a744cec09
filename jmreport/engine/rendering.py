"""From a run folder's stored results to its reports."""

from collections.abc import Sequence
from pathlib import Path

from jmreport.engine.analysis import Timings
from jmreport.engine.report_inputs import read_report_inputs
from jmreport.errors import InputError, Problem, suggest
from jmreport.parallel import Progress, silent
from jmreport.results import Results
from jmreport.results.folder import PROVENANCE, REPORTS, RESOLVED_SPEC, RESULTS, RunFolder
from jmreport.results.provenance import Provenance
from jmreport.spec import SpecFile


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
    timings, contents = Timings(manifest.timings), {}
    progress("Report", 0, len(chosen))
    with timings.of("render"):
        from jmreport.report import Report  # matplotlib is slow to import

        resolved = (stored.path / RESOLVED_SPEC).read_text("utf-8")
        report = Report(
            stored.load(RESULTS, Results), stored.load(PROVENANCE, Provenance), resolved
        )
        for name in chosen:
            contents[name] = report.html().encode() if name == "html" else report.pdf()
            progress("Report", len(contents), len(chosen))
    reports = {name: stored.write(REPORTS[name], content) for name, content in contents.items()}
    stored.seal(list({*manifest.files, *(REPORTS[name] for name in reports)}), timings)
    return reports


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
