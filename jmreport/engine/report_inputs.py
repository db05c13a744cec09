"""The files that a spec's `report` section names: its logo and its own templates."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from jmreport.errors import InputError, Problem, Problems, RefusalError, quoted
from jmreport.results.folder import RunFolder, as_json
from jmreport.results.provenance import Correction, Corrections
from jmreport.spec import SpecFile
from jmreport.spec.report import ContextSettings, ReportSettings
from jmreport.spec.text_files import decode, read_bytes
lazy from jmreport.report.logo import logo_uri
lazy from jmreport.report.overrides import vet_name
lazy from jmreport.report.presentation import Context, Criterion, Presentation
lazy from jmreport.report.proofreading import proofread

LOGO, TEMPLATES = "report/logo", "report/templates/"
CORRECTIONS = "report/corrections"
"""With `.json`, their record; with `/1/`, `/2/` and so on, the templates of each."""
_RECORD = f"{CORRECTIONS}.json"
LOGO_BYTES, TEMPLATE_BYTES = 2**20, 256 * 2**10


def read_report_inputs(spec_file: SpecFile) -> dict[str, bytes]:
    """By their names in a run folder. Raises InputError for any that the report could not use."""
    settings, home = spec_file.spec.report, spec_file.path.parent
    found, problems = dict[str, bytes](), Problems()
    if settings.logo is not None:
        with problems.gathering(), spec_file.at("report", "logo"):
            found[LOGO] = _logo(_without_links(home, settings.logo))
    if settings.templates is not None:
        with problems.gathering(), spec_file.at("report", "templates"):
            templates = _templates(_without_links(home, settings.templates))
            found |= {TEMPLATES + name: source.encode() for name, source in templates.items()}
    problems.raise_any()
    return found


def presentation_of(section: object, folder: RunFolder, names: Collection[str]) -> Presentation:
    """From a resolved spec's section and the copies in its folder, which may come from anyone."""

    history = folder.load(_RECORD, Corrections).history if _RECORD in names else ()
    home = f"{CORRECTIONS}/{len(history)}/" if history else TEMPLATES
    try:
        settings = ReportSettings.model_validate(section)
        logo = logo_uri(read_bytes(folder.file(LOGO), LOGO_BYTES)) if LOGO in names else None
        templates = {
            name.removeprefix(home): _source(folder.file(name))
            for name in names
            if name.startswith(home)
        }
    except RefusalError as refusal:
        raise InputError([Problem(str(folder.path), refusal.cause, refusal.remedy)]) from None
    except ValidationError:
        cause = "The spec's `report` section is not one that this release can read."
        remedy = "Use the release that made it."
        raise InputError([Problem(str(folder.path), cause, remedy)]) from None
    return Presentation(
        settings.paper,
        logo,
        settings.sign_off,
        settings.comments,
        templates,
        history,
        settings.subjects,
        _context(settings.context) if settings.context else None,
    )


def _context(settings: ContextSettings) -> Context:
    criteria = [Criterion(name=name, **dict(each)) for name, each in settings.criteria.items()]
    return Context(**dict(settings) | {"criteria": criteria})


def corrected(shown: Presentation, folder: Path) -> tuple[Presentation, dict[str, bytes]]:
    """With this folder's templates in place of all its own, and the files that record it."""
    try:
        templates = _templates(folder)
    except RefusalError as refusal:
        raise InputError([Problem("templates", refusal.cause, refusal.remedy)]) from None
    made = datetime.now(UTC).replace(microsecond=0)
    history = (*shown.corrections, Correction(made=made, templates=tuple(templates)))
    files = {f"{CORRECTIONS}/{len(history)}/{n}": text.encode() for n, text in templates.items()}
    files[_RECORD] = as_json(Corrections(history=history))
    return replace(shown, templates=templates, corrections=history), files


def _source(template: Path) -> str:
    return decode(read_bytes(template, TEMPLATE_BYTES), "utf-8")


def _logo(path: Path) -> bytes:

    content = read_bytes(path, LOGO_BYTES)
    logo_uri(content)
    return content


def _templates(folder: Path) -> dict[str, str]:

    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        remedy = "Check the path; one in a spec is relative to the spec's folder."
        raise RefusalError(f"There is no folder {str(folder)!r}.", remedy)
    sources = {}
    for name in _names_under(folder):
        vet_name(name)
        sources[name] = _source(folder / name)
    proofread(sources)
    return sources


def _names_under(folder: Path) -> Iterator[str]:
    """Leaves out hidden files, which editors and file managers scatter."""
    for path in sorted(folder.glob("[!.]*")):
        if _without_links(folder, path.name).is_dir():
            yield from (f"{path.name}/{name}" for name in _names_under(path))
        else:
            yield path.name


def _without_links(home: Path, name: str) -> Path:
    """A link would bring in a file that the spec does not name."""
    path = home
    for part in Path(name).parts:
        path /= part
        if os.path.islink(path):  # noqa: PTH114 (as above)
            cause = f"{quoted(part)} is a symbolic link, which the report does not follow."
            raise RefusalError(cause, "Put the file or folder itself there.")
    return path
