"""An unforeseen error in one part of a run, which must not take the other parts with it."""

import logging
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass


@dataclass(frozen=True)
class Failure:
    cause: str


def attempt[T](work: Callable[[], T], where: str = "") -> T | Failure:
    try:
        return work()
    except OSError, BrokenExecutor:
        # A full disk or a killed worker says nothing about the study, and the run can be resumed.
        raise
    except Exception as error:
        logging.getLogger("jmreport").debug("A part of the run failed", exc_info=True)
        words = " ".join(str(error).split())[:200].rstrip(".")
        return Failure(
            f"it stopped on an error{where} ({type(error).__name__}{': ' * bool(words)}{words})"
        )
