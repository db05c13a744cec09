"""What is wrong with a spec or a data file, said so that its author can mend it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches

SHOWN = 10
"""Rows or values that one message lists."""


@dataclass(frozen=True)
class Problem:
    file: str
    cause: str
    remedy: str
    line: int | None = None
    rows: tuple[int, ...] = ()
    """Line numbers of a data file."""

    @property
    def place(self) -> str:
        place = self.file
        if self.line is not None:
            place += f", line {self.line}"
        if self.rows:
            place += f", row{'s' if len(self.rows) > 1 else ''} {listed(self.rows)}"
        return place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}\n  {self.remedy}"


class InputError(Exception):
    """A spec, data file or call that cannot be used, with all the problems found in it."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Altered(Exception):
    """Files of a run folder that are missing, or no longer match their recorded hashes."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(names)
        self.names = names


class RunFailed(Exception):
    """Sound input, with which the work could not go on."""


class RefusalError(ValueError):
    """A cause and a remedy, raised by code that does not know the file and line."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy


class Problems(list[Problem]):
    """Gathers problems, so that the user sees them all at once."""

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(error.problems)

    def raise_any(self) -> None:
        if self:
            raise InputError(self)


def listed(items: Iterable[object], shown: int = SHOWN) -> str:
    everything = list(items)
    text = ", ".join(map(str, everything[:shown]))
    return text if len(everything) <= shown else f"{text} and {len(everything) - shown:,} more"


def quoted(text: str) -> str:
    """A user's text, cut short, and with control characters made visible."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


def legible(text: str) -> str:
    """A path may hold bytes that are not UTF-8. Each is spelt out, as a shell would take it."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a word that is none of the choices."""
    spellings = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word[:100].casefold(), spellings, n=1):
        return f"Did you mean {quoted(spellings[close[0]])}?"
    if not spellings:
        return "There is none to choose from, so remove it."
    return f"Use one of {listed(map(quoted, spellings.values()), 20)}."
