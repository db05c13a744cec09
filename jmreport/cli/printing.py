"""Lines of output, which may quote a spec, a data file or a run folder."""

from collections.abc import Iterable

import typer


def show(lines: Iterable[str], err: bool = False) -> None:
    for line in lines:
        # A user's text must not steer the terminal.
        typer.echo("".join(char if char.isprintable() else " " for char in line), err=err)
