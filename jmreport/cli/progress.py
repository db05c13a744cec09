"""How far a command has come."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
import typer
from rich.console import Console

from jmreport.parallel import Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal; in a log, a line as each stage starts."""
    console = Console(stderr=True)
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        console=console,
        disable=not console.is_terminal,
    )
    tasks: dict[str, rich.progress.TaskID] = {}

    def advance(label: str, done: int, total: int) -> None:
        if label not in tasks:
            tasks[label] = bars.add_task(label, total=total)
            if not console.is_terminal:
                typer.echo(f"{label} ...", err=True)
        bars.update(tasks[label], completed=done, total=total)

    with bars:
        yield advance
