"""Times a Python process, and finds the most memory that it and its workers held together."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from threading import Event, Thread
from time import perf_counter

import psutil

# A look walks the page tables, and takes time from the work that it watches.
SECONDS_BETWEEN_LOOKS = 1.0


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float
    output: str


def usage_of(*arguments: object) -> Usage:
    """Of `python ARGUMENTS`, which must succeed. Linux counts no less memory than we hold."""
    with TemporaryFile("w+") as output:
        started, done, shares = perf_counter(), Event(), [0]
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=output, stderr=output
        )
        watcher = Thread(target=_watch, args=(child.pid, done, shares))
        watcher.start()
        _, child.returncode, own = os.wait4(child.pid, 0)
        seconds = perf_counter() - started
        done.set()
        watcher.join()
        output.seek(0)
        if child.returncode:
            raise RuntimeError(f"{arguments} failed:\n{output.read()}")
        return Usage(seconds, max(own.ru_maxrss * 1024, *shares) / 1e6, output.read())


def _watch(pid: int, done: Event, shares: list[int]) -> None:
    """The proportional size counts a page that several processes share only once."""
    while not done.wait(SECONDS_BETWEEN_LOOKS):
        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            if workers := parent.children(recursive=True):
                shares.append(sum(each.memory_full_info().pss for each in (parent, *workers)))
