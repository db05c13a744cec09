"""What a column's texts mean. Every value becomes a float: NaN if missing, a code if a level."""

import math
import re
import unicodedata
from dataclasses import dataclass
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jmreport.data.readers.cells import Cells
from jmreport.errors import InputError, Problem, listed, quoted
from jmreport.model.arrays import Floats, Ints
from jmreport.spec.syntax.levels import MISSING, PLAIN_NUMBER, TRUTHS

DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ]?[a-z]{3,9}[- ]?\d{2,4}"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})([ T:].*)?",
    re.IGNORECASE,
)
_DURATION = re.compile(r"-?\d+ days?,? [+\d].*|-?\d+:\d\d:\d\d(\.\d+)?")
_GROUPED_DIGITS = re.compile(r"[-+−]?\d{1,3}([.,' \u00a0\u202f]\d{3})+([.,]\d+)?")
_DIGITS = re.compile(r"[0-9]+")
BEYOND = "(?:[<>]=?|[≤≥])[ \u00a0\u202f]*"
"""What stands before the number in a cell that gives a limit."""
_BEYOND_ASSAY = re.compile(r"(?i)[ab]l{1,2}o?[qd]|[ab]ql|[<>] ?[lu]?lo[qd]")
_LIMIT = re.compile(f"{BEYOND}[-+−]?[.,]?[0-9]")
_QUANTITY = re.compile(r"\W{0,2}[0-9]+[.,][0-9]+ ?[^0-9]*|[0-9]+ ?%")


@dataclass(frozen=True, eq=False)
class NotNumbers:
    """What to tell a user who does arithmetic on a column of text."""

    file: str
    cause: str
    remedy: str
    lines: Ints
    """An array, because every text column carries this and few ever need it."""

    def error(self) -> InputError:
        rows = tuple(np.sort(self.lines).tolist())
        return InputError([Problem(self.file, self.cause, self.remedy, rows=rows)])


@dataclass(frozen=True)
class ValueKind:
    labels: tuple[str, ...] = ()
    """The levels that the values index. Numbers have none."""
    declared: bool = False
    """The spec gives the possible values and their order; they were not just seen in the data."""
    binary: bool = False
    """Only 0 and 1, so it can serve as a condition."""
    not_numbers: NotNumbers | None = None
    words: tuple[str, ...] = ()
    """For 0 and 1, where the file has words for them. R takes such a column for a factor."""


NUMBER = ValueKind()
BINARY = ValueKind(binary=True)


def as_numbers(cells: Cells) -> Floats:
    """NaN for whatever is not plainly a number. TRUE and yes are 1 in a binary column."""
    texts = pc.replace_substring(cells.distinct, "−", "-")
    plain = pc.match_substring_regex(texts, f"^{PLAIN_NUMBER.pattern}$")
    doubtful = pc.is_in(cells.distinct, pa.array(list(cells.doubtful), pa.large_string()))
    read = np.asarray(pc.and_not(plain, doubtful), bool)
    numbers = np.full(len(texts), np.nan)
    numbers[read] = texts.filter(read).cast(pa.float64())
    unread = ~np.isfinite(numbers)
    numbers[unread] = np.nan
    if is_binary(numbers):
        words = cells.distinct.filter(unread).to_pylist()
        numbers[unread] = [TRUTHS.get(word.casefold(), math.nan) for word in words]
    return cast(Floats, numbers[cells.codes])


def binary_kind(cells: Cells) -> ValueKind:
    found = {text.casefold() for text in cells.texts}
    for words in (("No", "Yes"), ("FALSE", "TRUE")):
        if found & set(map(str.casefold, words)):
            return ValueKind(binary=True, words=words)
    return BINARY


def is_binary(numbers: Floats) -> bool:
    return bool(((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all())


def as_levels(cells: Cells) -> tuple[Floats, tuple[str, ...]]:
    """Each row's code, or NaN if it is missing, and the labels in alphabetical order."""
    present = (text for text in cells.texts if text.casefold() not in cells.missing_words)
    labels = tuple(sorted(present, key=lambda text: (text.casefold(), text)))
    code = {label: float(i) for i, label in enumerate(labels)}
    return cells.mapped(lambda text: code.get(text, math.nan)), labels


def appearance(text: str) -> str:
    """What a reader sees of a text: no letter case, doubled space or invisible character."""
    if not text.isascii():
        text = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    return " ".join(text.casefold().split())


def meant_as_numbers(labels: tuple[str, ...]) -> bool:
    """Whether a column's texts are numbers that something has spoilt, and not categories."""
    patterns = (PLAIN_NUMBER, _GROUPED_DIGITS, DATE)
    numeric = any(pattern.fullmatch(label) for label in labels for pattern in patterns)
    return numeric or all(_QUANTITY.fullmatch(label) for label in labels)


def why_not_numbers(name: str, unread: list[str]) -> tuple[str, str]:
    """The cause and the remedy, given the column's texts that are no numbers."""
    if not unread:
        cause = f"{name} is stored as text or as categories, so its digits may be codes."
        return cause, "If they are numbers, store them as numbers."
    found = f"{name} holds {listed(map(quoted, unread), 5)}"
    if any(map(_DURATION.fullmatch, unread)):
        cause = f"{found}: a duration or a time of day stands where a number belongs."
        return cause, "Give a plain number in the study's unit, as by `/ pd.Timedelta(days=1)`."
    if any(map(_LIMIT.match, unread)):
        remedy = (
            "If it is an endpoint's measured column, give that endpoint `limits: {}`, which "
            "censors each such value at its limit. Other uses, as in `where`, need numbers."
        )
        return f"{found}, where a number belongs.", remedy
    if any(map(_BEYOND_ASSAY.fullmatch, unread)):
        remedy = "Write each as its limit, such as <0.7, and give the endpoint `limits: {}`."
        return f"{found}, which says that a value lies beyond a limit, but not which.", remedy
    if any(map(DATE.fullmatch, unread)):
        remedy = "Give the time elapsed since each subject's origin, such as randomization."
        return f"{found}: a date stands where a number belongs.", remedy
    if any(map(_GROUPED_DIGITS.fullmatch, unread)):
        cause = f"{found}, which is ambiguous: the mark may separate thousands or decimals."
        return cause, "Save the file with commas between fields, decimal points and no separators."
    if all(text.casefold() in MISSING for text in unread):
        cause = f"{found}, which in a column stored as text is not a missing value."
        return cause, "Store the column as numbers, or leave those cells empty."
    remedy = "Correct each value, or leave it empty (or NA) if it is missing."
    return f"{found}, where a number belongs.", remedy


def natural_order(text: str) -> tuple[str, str]:
    """A sort key that puts S2 before S10. Look-alikes such as s02 and S2 share its first part."""
    return _DIGITS.sub(_by_size, text.casefold()), text


def _by_size(number: re.Match[str]) -> str:
    """Sorts before any letter, and then by the count of digits."""
    digits = number[0].lstrip("0")
    return f"\0{chr(len(digits))}{digits}"


def level_label(value: float, kind: ValueKind) -> str:
    return kind.labels[int(value)] if kind.labels else repr(float(value) + 0).removesuffix(".0")
