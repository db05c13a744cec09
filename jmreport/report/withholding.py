"""Takes single subjects out of what the templates are given, for `report.subjects: none`.

So no template, a study's own included, can print an id. Each id becomes a stand-in, which the
templates can still count and compare, and which `unnamed` words once they have run.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from jmreport.results import Results
from jmreport.results.answer.alternatives import ModelChange
from jmreport.results.answer.estimands import Overturning
from jmreport.results.base import Record
from jmreport.results.checks import CheckResult
from jmreport.results.exhibits import Setting
from jmreport.results.influence import (
    Crossing,
    DeletionResult,
    FailedRefit,
    FollowUpRecords,
    Shifts,
)
from jmreport.results.predictions import EventRisks, LandmarkResult, PredictionResult
from jmreport.results.study import StudyRecord

WITHHELD = "(withheld)"
# A group is treated as a subject, since it may have one member.
IDS: dict[type, tuple[str, ...]] = {
    FollowUpRecords: ("subjects",),
    DeletionResult: ("units", "leaders"),
    Shifts: ("largest_unit",),
    Crossing: ("unit",),
    FailedRefit: ("unit",),
    Overturning: ("removed",),
    LandmarkResult: ("subjects", "refitted"),
}
DROPPED: dict[type, dict[str, object]] = {
    Results: {"follow_up": None, "cases": ()},
    CheckResult: {"scatters": ()},
    PredictionResult: {"forecasts": ()},
}
BLANKED: dict[type, tuple[str, ...]] = {
    EventRisks: ("risk", "lower", "upper", "plug_in", "mean_hazard")
}

# A stand-in is one character from each of Unicode's two private planes.
_FIRST, _SECOND, _PLANE = 0xF0000, 0x100000, 0xFFFE
_STAND_IN = "[\U000f0000-\U000ffffd](?:<wbr>)?[\U00100000-\U0010fffd]"
_STAND_INS = re.compile(rf"{_STAND_IN}(?:(?:, | and ){_STAND_IN})*(?: and ([\d,]+) more)?")
_WORD = re.compile(r"""[^\s,;:'"`()\[\]=/]*[^\s,;:'"`()\[\]=/.]""")
_CONDITION = re.compile(r"(?<=`where: ).*(?=`)|(?<=where: ).*", re.DOTALL)


class Withholder:
    def __init__(self, results: Results, settings: Sequence[Setting]) -> None:
        subjects = dict.fromkeys(_subjects(results))
        self._stand_ins: dict[str, str] = {}
        # A plain number or word may well be something else, unless the text calls it a subject.
        self._distinctive = {
            each
            for each in subjects
            if re.search(r"\d", each) and not re.fullmatch(r"\d{,4}(\.\d+)?", each)
        }
        self._subjects = subjects
        columns = "|".join(
            re.escape(s.value) for s in settings if s.key == "id" and "." in s.section
        )
        self._comparison = re.compile(
            rf"(?<![\w.])(`?(?:{columns or '(?!)'})`? ?(?:[=!<>]=?|(?:not )?in(?= ?[\[(])) ?).*",
            re.I | re.S,
        )

    def of[T](self, value: T) -> T:
        """A copy of any part of the results or the settings."""
        found: Any = value
        match value:
            case str():
                found = self._text(value)
            case Setting(key="where") | Setting(key="subjects") if _names_rows(value):
                found = value.model_copy(update={"value": WITHHELD})
            case ModelChange() if value.key.rpartition(".")[2] in ("where", "subjects"):
                sides = {side: WITHHELD for side in ("before", "after") if getattr(value, side)}
                found = value.model_copy(update=sides)
            case StudyRecord():
                pass
            case Record():
                fields = {name: self._field(value, name) for name in type(value).model_fields}
                found = value.model_copy(update=fields)
            case dict():
                found = {self.of(key): self.of(each) for key, each in value.items()}
            case tuple() if not all(isinstance(each, float | int | None) for each in value):
                found = tuple(map(self.of, value))
        return found  # type: ignore[no-any-return]

    def _field(self, record: Record, name: str) -> object:
        kind, value = type(record), getattr(record, name)
        if name in DROPPED.get(kind, {}):
            return DROPPED[kind][name]
        if name in BLANKED.get(kind, ()):
            return (None,) * len(value)
        if name in IDS.get(kind, ()) and value is not None:
            one = isinstance(value, str)
            return self._stand_in(value) if one else tuple(map(self._stand_in, value))
        return self.of(value)

    def _stand_in(self, subject: str) -> str:
        high, low = divmod(len(self._stand_ins), _PLANE)
        return self._stand_ins.setdefault(subject, chr(_FIRST + high) + chr(_SECOND + low))

    def _text(self, text: str) -> str:
        """A condition may name a subject who was left out, and so is not among the ids."""
        text = self._comparison.sub(rf"\1{WITHHELD}", _CONDITION.sub(WITHHELD, text))
        last_id = -1

        def withheld(word: re.Match[str]) -> str:
            nonlocal last_id
            before = text[: word.start()]
            is_called = re.search(r"\b(subjects?|patient) ['\"]?$", before[-12:], re.I)
            is_next = last_id >= 0 and before[last_id:].strip("'\"") in (", ", " and ")
            is_id = word[0] in self._subjects or word[0].isdigit()
            if word[0] in self._distinctive or (is_id and (is_called or is_next)):
                last_id = word.end()
                return self._stand_in(word[0])
            return word[0]

        return _WORD.sub(withheld, text)


def _names_rows(setting: Setting) -> bool:
    return setting.value != "null" and (setting.key == "where" or setting.section != "report")


def _subjects(results: Results) -> Iterator[str]:
    yield from results.follow_up.subjects if results.follow_up else ()
    for deletion in results.deletions:
        yield from deletion.units if deletion.unit == "subject" else ()
    for found in results.overturning:
        yield from found.removed if found.unit == "subject" else ()
    for prediction in results.predictions:
        for at in prediction.landmarks:
            yield from at.subjects


def unnamed(html: str) -> str:
    """Each run of stand-ins becomes a count."""

    def counted(run: re.Match[str]) -> str:
        count = len(re.findall(_STAND_IN, run[0])) + int((run[1] or "0").replace(",", ""))
        return "(id withheld)" if count == 1 else f"({count:,} ids withheld)"

    return _STAND_INS.sub(counted, html)
