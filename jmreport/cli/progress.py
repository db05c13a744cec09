"""How far a command has come, and how long its present stage still needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic

import rich.progress
from rich.console import Console

from jmreport.cli.printing import discard_output, show
from jmreport.parallel import Progress

LOGGED_EVERY = 60
"""In seconds."""


@dataclass
class Pace:
    """A stage's rate since its first items came in, which leaves out the start of its workers."""

    started: float
    done: int
    logged: float
    first: tuple[float, int] | None = None

    def seconds_left(self, now: float, done: int, total: int) -> float | None:
        if done > self.done and self.first is None:
            self.first = now, done
        self.done = done
        if self.first is None or done >= total:
            return None
        since, then = self.first
        # Workers deliver in waves, and the inside of one wave says nothing of the rate.
        if done == then or now - since < (since - self.started) / 2:
            return None
        return (now - since) / (done - then) * (total - done)


def in_words(seconds: float) -> str:
    if seconds < 2:
        return "nearly done"
    units = ((3600, "hours"), (60, "minutes"), (1, "seconds"))
    length, unit = next(each for each in units if seconds >= 2 * each[0])
    return f"about {seconds / length:.0f} {unit} left"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        discard_output(err=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal; in a log, a line as each stage starts and at most one a minute."""
    console = _Console(stderr=True)
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.fields[left]}"),
        console=console,
        disable=not console.is_terminal,
    )
    tasks: dict[str, rich.progress.TaskID] = {}
    paces: dict[str, Pace] = {}

    def advance(label: str, done: int, total: int) -> None:
        now = monotonic()
        if label not in tasks:
            tasks[label] = bars.add_task(label, total=total, left="")
            if not console.is_terminal:
                show([f"{label} ..."], err=True)
        # Some stages come round again, once for each fold.
        if label not in paces or done < paces[label].done:
            paces[label] = Pace(now, done, logged=now)
        pace = paces[label]
        seconds = pace.seconds_left(now, done, total)
        left = "" if seconds is None else in_words(seconds)
        bars.update(tasks[label], completed=done, total=total, left=left)
        if left and not console.is_terminal and now - pace.logged >= LOGGED_EVERY:
            pace.logged = now
            show([f"{label}: {done:,} of {total:,}, {left}"], err=True)

    with bars:
        yield advance
