"""Lines of output, which may quote a spec, a data file or a run folder."""

import os
import sys
from collections.abc import Iterable

import typer

from jmreport.errors import legible


def show(lines: Iterable[str], err: bool = False) -> None:
    for line in lines:
        try:
            typer.echo(printable(line), err=err)
        except BrokenPipeError:
            discard_output(err)


def discard_output(err: bool) -> None:
    """The reader has gone, as `head` does. The work goes on, and its exit status stands."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), (sys.stderr if err else sys.stdout).fileno())


def printable(text: str) -> str:
    """A user's text must not steer the terminal, or start a line of its own."""
    return "".join(char if char.isprintable() else " " for char in legible(text))
