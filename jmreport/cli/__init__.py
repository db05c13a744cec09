"""The command line. Each command imports what it needs, so that help is quick."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from jmreport.errors import Altered, InputError, RunFailed, listed

app = typer.Typer(
    help="Check a joint model from a study spec, and write a validation report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

FAILED, BAD_INPUT = 1, 2
Spec = Annotated[Path, typer.Argument(metavar="SPEC", help="The study spec, a YAML file.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A new or empty folder. [default: under output/<study id>/]"),
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Workers. [default: all cores]")]
Formats = Annotated[str, typer.Option(help="html, pdf, both with a comma, or none.")]


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(BAD_INPUT) from None
    except Altered as error:
        typer.echo(f"Missing, or changed since the run: {listed(error.names)}", err=True)
        typer.echo("  Restore the folder from a copy, or run the spec again.", err=True)
        raise typer.Exit(FAILED) from None
    except (OSError, RunFailed) as error:
        typer.echo(f"Stopped: {error}", err=True)
        raise typer.Exit(FAILED) from None


def _command() -> str:
    return shlex.join(["jmreport", *sys.argv[1:]])


@app.command()
def run(spec: Spec, out: Out = None, jobs: Jobs = None, formats: Formats = "html,pdf") -> None:
    """Fit the model, run the checks, and write a run folder with its reports."""
    from jmreport import engine
    from jmreport.cli import terminal

    with _plain_errors(), terminal.progress_bars() as progress:
        done = engine.run(spec, out, jobs, formats, progress=progress, command=_command())
    terminal.show(terminal.findings(done))
    if not done.results.complete:
        raise typer.Exit(FAILED)


@app.command()
def check(spec: Spec) -> None:
    """Validate the spec and its data, and list the planned checks. Fits nothing."""
    from jmreport import engine
    from jmreport.cli import terminal

    with _plain_errors():
        terminal.show(terminal.planned(engine.plan(spec)))


@app.command()
def render(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    formats: Formats = "html,pdf",
) -> None:
    """Rebuild the reports from a run folder's stored results. Computes nothing."""
    from jmreport import engine
    from jmreport.cli import terminal

    with _plain_errors(), terminal.progress_bars() as progress:
        reports = engine.render(folder, formats, progress=progress)
    terminal.show(str(path) for path in reports.values())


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
) -> None:
    """Simulate whole studies on this design: each check's false-alarm rate and power."""
    from jmreport.audit import calibration
    from jmreport.cli import terminal

    with _plain_errors(), terminal.progress_bars() as progress:
        done = calibration.calibrate(
            spec, out, jobs, studies, departure or (), progress=progress, command=_command()
        )
    terminal.show(terminal.rates(done))
