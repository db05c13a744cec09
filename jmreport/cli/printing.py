"""Lines of output, which may quote a spec, a data file or a run folder."""

from collections.abc import Iterable

import typer


def show(lines: Iterable[str], err: bool = False) -> None:
    for line in lines:
        typer.echo(printable(line), err=err)


def printable(text: str) -> str:
    """A user's text must not steer the terminal, or start a line of its own."""
    return "".join(char if char.isprintable() else " " for char in text)
