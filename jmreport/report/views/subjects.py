"""Every subject's follow-up, influence and risks, as the rows that the HTML can be searched for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import batched

import numpy as np
from markupsafe import Markup

from jmreport.report.formats import MISSING, brief, probability, shift
from jmreport.report.views.risks import RiskView
from jmreport.report.views.shifts import DeletionView, view
from jmreport.results.influence import DeletionResult, FollowUpRecords
from jmreport.results.predictions import PredictionResult

# Past this many cells a browser is slow to lay out a table, so the rows are brief lines of text.
MOST_CELLS, LINES_A_BLOCK = 30_000, 500
# In bytes, for these rows and the figures together. The text then leaves the file under 10 MB.
ROOM = 9_000_000

Words = Mapping[str, str]


@dataclass(frozen=True)
class Field:
    """One column. The template words its heading from all but `cells`."""

    kind: str
    """ending, estimand, largest or risk."""
    cells: Mapping[str, str]
    """By subject."""
    of: str = ""
    """The id of its deletion or prediction."""
    about: str = ""
    """The estimand's row, or the event."""
    landmark: float | None = None


@dataclass(frozen=True)
class Roll:
    new_patients_of: str
    """The id of a prediction, or empty for the study's own subjects."""
    ids: Sequence[str]
    fields: Sequence[Field]
    left_out: Sequence[Field]
    """For lack of room."""
    is_brief: bool

    def rows(self, name: str) -> Markup:
        """A cell starts with `name`, so that a search for it finds the row and not a number."""
        lines = ("<td>".join(map(escape, row)) for row in self._rows(name))
        return Markup("".join(f"<tr><td>{line}" for line in lines))

    def blocks(self, name: str) -> list[str]:
        lines = ("\t".join(" ".join(cell.split()) for cell in row) for row in self._rows(name))
        return ["\n".join(block) for block in batched(lines, LINES_A_BLOCK, strict=False)]

    def _rows(self, name: str) -> Iterator[list[str]]:
        for subject in self.ids:
            yield [name + subject, *(field.cells.get(subject, MISSING) for field in self.fields)]


def rolls(
    predictions: Sequence[PredictionResult],
    deletions: Sequence[DeletionResult],
    follow_up: FollowUpRecords | None,
    words: Words,
    spent: int,
) -> list[Roll]:
    """The study's own subjects, then each prediction's new patients. The figures took `spent`."""
    made = [p for p in predictions if p.landmarks]
    own = [p for p in made if p.sample != "new_patients"]
    views = [view(d) for d in deletions if d.unit == "subject" and d.units]
    known = (*[follow_up.subjects if follow_up else ()], *(seen.stored.units for seen in views))
    groups = [("", _ids(known, own), own, views, follow_up)]
    groups += [(p.id, _ids((), [p]), [p], [], None) for p in made if p.sample == "new_patients"]
    found, room = [], ROOM - spent
    for whose, ids, chosen, deleted, records in (group for group in groups if group[1]):
        risks = [(p, RiskView(at, e)) for p in chosen for at in p.landmarks for e in at.events]
        is_brief = len(ids) * (2 + len(risks) + 2 * len(deleted)) > MOST_CELLS
        shifts = [list(_influence(seen, words, is_brief)) for seen in deleted]
        fields = [
            *(field for each in shifts[:1] for field in each),
            *(_risks(p.id, seen, ids, records, words, is_brief) for p, seen in risks),
            *(field for each in shifts[1:] for field in each),
        ]
        if records and not (is_brief and fields):
            fields.insert(0, _endings(records, words))
        sizes = np.cumsum([_size(ids), *(_size(field.cells.values()) for field in fields)])
        kept = max(int(np.sum(sizes <= room)) - 1, 0)
        room -= sizes[kept] if kept else 0
        if fields:
            found.append(Roll(whose, ids, fields[:kept], fields[kept:], is_brief))
    return found


def _ids(known: Iterable[Sequence[str]], predictions: Iterable[PredictionResult]) -> list[str]:
    at_risk = (at.subjects for p in predictions for at in p.landmarks)
    return list(dict.fromkeys(subject for some in (*known, *at_risk) for subject in some))


def _size(cells: Iterable[str]) -> int:
    return len(escape("\t".join(cells)).encode())


def _endings(follow_up: FollowUpRecords, words: Words) -> Field:
    records = zip(follow_up.subjects, follow_up.event, follow_up.time, strict=True)
    cells = {s: f"{event or words['censored']}, {brief(t or 0)}" for s, event, t in records}
    return Field("ending", cells)


def _influence(seen: DeletionView, words: Words, is_brief: bool) -> Iterator[Field]:
    """The shift in the first estimand, and the largest in a parameter. In brief, only one."""
    deletion = seen.stored
    failed = {refit.unit: words["refit_failed"] for refit in deletion.failed_refits}

    def worded(value: float | None, is_exact: bool, parameter: str = "") -> str:
        if value is None or np.isnan(value):
            return MISSING
        return (
            "~" * (not is_exact)
            + shift(value)
            + f" ({parameter})" * bool(parameter and not is_brief)
        )

    for column in (c for c in seen.columns if c.stored is deletion.shifts[0] and c.stored.estimand):
        found = zip(deletion.units, column.shown, column.is_exact, strict=True)
        cells = {unit: worded(value, is_exact) for unit, value, is_exact in found}
        yield Field("estimand", cells | failed, deletion.id, column.stored.parameter)
        if is_brief:
            return
    if not (columns := [c for c in seen.columns if not c.stored.estimand]):
        return
    sizes = np.nan_to_num(np.abs([column.shown for column in columns]), nan=-1)
    cells, largest = {}, dict(zip(deletion.units, sizes.max(axis=0), strict=True))
    for k, (unit, top) in enumerate(zip(deletion.units, sizes.argmax(axis=0), strict=True)):
        column = columns[top]
        cells[unit] = worded(column.shown[k], column.is_exact[k], column.stored.parameter)
    # Of the other parameters, only the leading subject's shift is stored.
    for other in deletion.shifts:
        leader, size = other.largest_unit, abs(other.largest_shift or 0)
        if leader is not None and not other.estimand and size > largest[leader]:
            cells[leader] = worded(other.largest_shift, other.largest_is_exact, other.parameter)
            largest[leader] = size
    yield Field("largest", cells | failed, deletion.id)


def _risks(
    prediction: str,
    seen: RiskView,
    ids: Sequence[str],
    follow_up: FollowUpRecords | None,
    words: Words,
    is_brief: bool,
) -> Field:
    start = seen.at.landmark
    cells = dict.fromkeys(ids, words["not_asked" if follow_up else "not_at_risk"])
    if follow_up:
        records = (follow_up.subjects, follow_up.entry, follow_up.time, follow_up.event)
        for subject, entry, time, event in zip(*records, strict=True):
            if (entry or 0) > start:
                cells[subject] = words["not_entered"]
            elif (time or 0) <= start:
                cells[subject] = words["event"].format(event) if event else words["left"]
    for row in seen.rows:
        text = probability(row.risk)
        if not is_brief and None not in (row.lower, row.upper) and row.lower != row.upper:
            text += f" ({probability(row.lower)} to {probability(row.upper)})"
        if row.doubt:
            text = f"□ {words[row.doubt]}" if row.risk is None else f"[{text}] □ {words[row.doubt]}"
        cells[row.subject] = text
    return Field("risk", cells, prediction, seen.stored.event, start)
