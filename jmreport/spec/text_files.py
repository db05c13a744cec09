"""A user's file: its bytes within a limit, those bytes as text, and the writing of a new one."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from charset_normalizer import from_bytes

from jmreport.errors import InputError, Problem, RefusalError, quoted, suggest


def read_bytes(path: Path, limit: int) -> bytes:
    with opened(path, limit) as stream:
        return stream.read()


def write_new(path: Path, content: bytes) -> None:
    """Of a spec. It never replaces a file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        cause = f"The spec cannot be written: {error.strerror}."
        raise InputError([Problem(str(path), cause, "Name a new file with `--out`.")]) from None


@contextmanager
def opened(path: Path, limit: int) -> Iterator[BufferedReader]:
    try:
        if path.is_dir():
            raise RefusalError(f"{str(path)!r} is a folder, not a file.", "Name a file in it.")
        if not path.is_file():
            siblings = [
                p.name for p in path.parent.glob("*") if p.suffix == path.suffix and p.is_file()
            ]
            remedy = "Check the path; one in a spec is relative to the spec's folder."
            if (close := suggest(path.name, siblings)).startswith("Did"):
                remedy = close
            raise RefusalError(f"There is no file {str(path)!r}.", remedy)
        if path.stat().st_size > limit:
            cause = f"{quoted(path.name)} is larger than the limit of {_size(limit)}."
            raise RefusalError(cause, "Check that it is the right file, and cut what is not used.")
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        cause = f"{quoted(path.name)} cannot be read: {error.strerror}."
        raise RefusalError(cause, "Check its path and permissions.") from None


def _size(count: int) -> str:
    power = min(3, max(0, count.bit_length() - 1) // 10)
    return f"{count / 1024**power:g} {('bytes', 'KiB', 'MiB', 'GiB')[power]}"


def decode(content: bytes, encoding: str | None = None) -> str:
    if encoding is not None:
        try:
            return unicodedata.normalize("NFC", content.decode(encoding).removeprefix("\ufeff"))
        except UnicodeError:
            cause = f"The file is not {encoding} text."
            raise RefusalError(cause, "Correct `encoding`, or remove it.") from None
    candidates = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
    # Left on, the search for a declared encoding would find a source's `encoding:` in the spec.
    match = from_bytes(
        content, cp_isolation=candidates, threshold=1.0, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise RefusalError("This is not a text file.", "Save it as plain text in UTF-8.")
    return unicodedata.normalize("NFC", str(match))
