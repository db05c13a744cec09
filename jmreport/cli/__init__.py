"""The command line. Each command imports what it needs, so that help is quick."""

import json
import shlex
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from jmreport.cli.printing import show
from jmreport.errors import Altered, InputError, Problem, RunFailed, listed
lazy from jmreport import engine
lazy from jmreport.audit import calibration, differences, replaying, verification
lazy from jmreport.cli import answers, audits, terminal
lazy from jmreport.cli.progress import progress_bars
lazy from jmreport.cli.starter import write_starter
lazy from jmreport.engine.answer import improving
lazy from jmreport.engine.workers import local_jobs
lazy from jmreport.spec.schema import json_schema

app = typer.Typer(
    help="Check a joint model from a study spec, and write a validation report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

FAILED, BAD_INPUT, VERDICT, INTERRUPTED = 1, 2, 3, 130
BOTH_FORMATS = "html,pdf"
Spec = Annotated[Path, typer.Argument(metavar="SPEC", help="The study spec, a YAML file.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A new or empty folder. [default: under output/<study id>/]"),
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Workers. [default: all cores]")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster, in place of local workers.")
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Formats = Annotated[str, typer.Option(help="html, pdf, both with a comma, or none.")]


class FailOn(StrEnum):
    FLAGGED = "flagged"
    ADJUSTED = "adjusted"
    INCONCLUSIVE = "inconclusive"


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        _stop(BAD_INPUT, *str(error).split("\n"))
    except Altered as error:
        remedy = "  Restore the folder from a copy, or run the spec again."
        _stop(FAILED, f"Missing, or changed since the run: {listed(error.names)}", remedy)
    except (OSError, RunFailed) as error:
        _stop(FAILED, f"Stopped: {error}", *getattr(error, "__notes__", ()))
    except (BrokenExecutor, MemoryError) as error:
        cause = "Stopped: memory ran out, or a worker was killed. Fewer `--jobs` need less."
        _stop(FAILED, cause, *getattr(error, "__notes__", ()))
    except KeyboardInterrupt as error:
        _stop(INTERRUPTED, "Interrupted.", *getattr(error, "__notes__", ()))


def _stop(status: int, *lines: str) -> NoReturn:
    show(lines, err=True)
    raise typer.Exit(status) from None


def _command() -> str:
    return shlex.join(["jmreport", *sys.argv[1:]])


@app.command()
def run(
    spec: Annotated[
        Path | None, typer.Argument(metavar="SPEC", help="The study spec, a YAML file.")
    ] = None,
    out: Out = None,
    jobs: Jobs = None,
    formats: Annotated[
        str | None, typer.Option(help="html, pdf, both with a comma, or none. [default: html,pdf]")
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Finish an interrupted run. Needs no SPEC.")
    ] = None,
    scheduler: Scheduler = None,
    fail_on: Annotated[
        list[FailOn] | None,
        typer.Option(
            metavar="VERDICT",
            help="Exit 3 if any statistic is flagged, adjusted (flagged after adjustment too) or "
            "inconclusive; may be repeated.",
        ),
    ] = None,
) -> None:
    """Fit the model, run the checks, and write a run folder with its reports."""

    with _plain_errors(), progress_bars() as progress:
        if resume is not None:
            if out is not None and out.resolve() != resume.resolve():
                cause = "A resumed run stays in its own folder."
                raise InputError([Problem("--out", cause, "Leave it out.")])
            done = engine.resume(
                resume, jobs, formats, spec=spec, scheduler=scheduler, progress=progress
            )
        elif spec is not None:
            chosen = BOTH_FORMATS if formats is None else formats
            done = engine.run(
                spec, out, jobs, chosen, scheduler=scheduler, progress=progress, command=_command()
            )
        else:
            raise InputError([Problem("run", "There is no SPEC.", "Name one, or give `--resume`.")])
    show(terminal.findings(done))
    if not done.results.complete:
        raise typer.Exit(FAILED)
    if found := list(terminal.verdicts_met(done.results, fail_on or ())):
        _stop(VERDICT, *found)


@app.command()
def improve(
    spec: Spec,
    out: Annotated[Path, typer.Option(metavar="NEW", help="A new file, for the repaired spec.")],
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="The most repairs to apply. [default: 8]")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Apply the best repair until none is left, and write the spec, marked as post hoc."""

    with _plain_errors(), progress_bars() as progress:
        most = improving.STEPS if steps is None else steps
        done = improving.improve(spec, out, most, jobs, scheduler=scheduler, progress=progress)
    show(answers.path(done))


@app.command()
def init(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Your data, in any order.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="SPEC", help="A new file.")] = Path("study.yaml"),
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of text and SAS files, such as cp1252.")
    ] = None,
) -> None:
    """Write a commented starter spec from your own data files."""

    with _plain_errors():
        write_starter(files or [], out, encoding)
    check = shlex.join(["jmreport", "check", str(out)])
    show([f"Written: {out}", f"Its model is only a guess. Edit it, then run: {check}"])


@app.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for editors."""

    show(json.dumps(json_schema(), indent=1).splitlines())


@app.command()
def check(spec: Spec, jobs: Jobs = None) -> None:
    """Validate the spec and its data, and list the checks and what is dear. Fits nothing."""

    with _plain_errors():
        planned = engine.plan(spec)
        show(terminal.planned(planned))
        show(terminal.workload(planned, local_jobs(jobs)))


@app.command()
def render(
    folder: Folder,
    formats: Formats = BOTH_FORMATS,
    templates: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Corrected templates, which go on the record."),
    ] = None,
) -> None:
    """Rebuild the reports from a run folder's stored results. Computes nothing."""

    with _plain_errors(), progress_bars() as progress:
        reports = engine.render(folder, formats, templates=templates, progress=progress)
    show(str(path) for path in reports.values())


@app.command()
def verify(
    folder: Folder,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Also recompute and compare every number.")
    ] = False,
    jobs: Jobs = None,
    tolerance: Annotated[
        float | None,
        typer.Option(metavar="X", help="Relative. [default: 0, or 1e-4 under other software]"),
    ] = None,
) -> None:
    """Check a run folder against its hashes."""

    with _plain_errors(), progress_bars() as progress:
        found = verification.verify(folder, rerun, jobs, tolerance, progress=progress)
    show(audits.verification(found))
    if not found.passed:
        raise typer.Exit(FAILED)


@app.command()
def replay(
    folder: Folder,
    check: Annotated[str, typer.Argument(metavar="CHECK", help="Such as residuals.population.")],
    replicate: Annotated[int, typer.Option(metavar="K", help="Counted from 1.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the simulated data.")
    ] = None,
) -> None:
    """Simulate one replicate again from its seed, and compare its statistics with the stored."""

    with _plain_errors():
        found = replaying.replay(folder, check, replicate, out)
    show(audits.replay(found))
    if not found.passed:
        raise typer.Exit(FAILED)


@app.command()
def diff(
    first: Annotated[Path, typer.Argument(metavar="DIR", help="The earlier run.")],
    second: Annotated[Path, typer.Argument(metavar="DIR", help="The later run.")],
) -> None:
    """Show what changed in spec, data, software, estimates, estimands and verdicts."""

    with _plain_errors():
        show(audits.diff(differences.diff(first, second)))


@app.command()
def calibrate(
    spec: Spec,
    out: Out = None,
    jobs: Jobs = None,
    studies: Annotated[int, typer.Option(metavar="N", help="Simulated for each scenario.")] = 400,
    departure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND[:ENDPOINT[,ENDPOINT]][=SIZE]",
            help="dependence, tail_dependence, overdispersion, trend or none; may be repeated. "
            "[default: dependence, overdispersion and trend]",
        ),
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Simulate whole studies on this design: each check's false-alarm rate and power."""

    with _plain_errors(), progress_bars() as progress:
        done = calibration.calibrate(
            spec,
            out,
            jobs,
            studies,
            departure or (),
            scheduler=scheduler,
            progress=progress,
            command=_command(),
        )
    show(terminal.rates(done))
