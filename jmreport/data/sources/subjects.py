"""Who is in the study, and whose each row is."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from jmreport.data.readers.values import appearance, natural_order
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.ties import tied
from jmreport.errors import listed, quoted
from jmreport.model.arrays import Ints
from jmreport.spec.sources import Source

_ZERO_DECIMALS = re.compile(r"\.0+$")
_ROUNDED_BY_SPREADSHEET = r"(?i)\d[.,]\d+E\+\d+"
_SUMMARY = r"(?i)((grand )?totals?|sum|mean|average):?"
_REMOVED, _UNKNOWN = -1, -2


def join_subjects(
    roll: Source | None, selections: dict[Source, Selection]
) -> tuple[tuple[str, ...], dict[Source, Selection]]:
    """The sorted ids, and each source with its rows sorted by subject and time.

    The subjects are those of `roll`, or without it everyone in any source.
    """
    selections = {source: _with_ids(selection) for source, selection in selections.items()}
    members = [selections[roll]] if roll else list(selections.values())
    ids = {text for member in members for text in member.cells(member.source.id).texts}
    known = set(ids)
    if roll:
        table = selections[roll].table
        known.update(table.columns[str(table.find(roll.id))].texts)
    _refuse_look_alikes(list(selections.values()), known)
    order = tuple(sorted(ids, key=natural_order))
    index = dict.fromkeys(known, _REMOVED) | {text: i for i, text in enumerate(order)}
    roll_file = members[0].table.name
    return order, {
        source: _sorted(_joined(selection, index, roll_file))
        for source, selection in selections.items()
    }


def _with_ids(selection: Selection) -> Selection:
    name = selection.source.id
    cells = selection.cells(name)
    missing = cells.is_missing()
    selection.refuse(missing, f"The id ({name}) is missing.", "Give every row its subject's id.")
    rounded = cells.matches(_ROUNDED_BY_SPREADSHEET)
    cause = f"Ids such as {selection.examples(name, rounded)} have lost their digits."
    selection.refuse(rounded, cause, "Export the id column as text.")
    summary = cells.matches(_SUMMARY)
    cause = f"The id {selection.examples(name, summary)} marks a summary, and not a subject."
    selection.refuse(summary, cause, "Remove the row, or give that subject another id.")
    return selection.take(~missing & ~summary)


def _refuse_look_alikes(selections: list[Selection], known: set[str]) -> None:
    ids = [selection.cells(selection.source.id) for selection in selections]
    spellings = defaultdict(list)
    for text in known.union(*(cells.texts for cells in ids)):
        spellings[natural_order(_ZERO_DECIMALS.sub("", appearance(text)))[0]].append(text)
    twins = sorted(sorted(texts) for texts in spellings.values() if len(texts) > 1)
    suspects = {text for texts in twins for text in texts}
    pairs = listed((" and ".join(map(quoted, texts)) for texts in twins), 3)
    for selection, cells in zip(selections, ids, strict=True):
        selection.refuse(
            cells.mapped(lambda text: text in suspects, bool),
            "Some ids differ only by leading zeros, letter case, spacing, invisible characters "
            f"or a final .0: {pairs}.",
            "Ids are text. Write each subject's id in the same way in every row and file.",
        )


def _subjects(selection: Selection, index: dict[str, int]) -> Ints:
    return selection.cells(selection.source.id).mapped(lambda t: index.get(t, _UNKNOWN), np.intp)


def _joined(selection: Selection, index: dict[str, int], roll_file: str) -> Selection:
    name, subjects = selection.source.id, _subjects(selection, index)
    if (spare := selection.spare) is not None:
        spare = replace(spare, subjects=_subjects(spare, index))
        selection = replace(selection, spare=spare.take(spare.subjects >= 0))
    unknown = subjects == _UNKNOWN
    cause = f"The subject is not in {roll_file}: {selection.examples(name, unknown)}."
    selection.refuse(unknown, cause, "Correct the id, add the subject, or use `where`.")
    selection = replace(selection, subjects=subjects).take(~unknown)
    reason = f"the subject was removed from {roll_file} by `where`"
    return selection.without(selection.subjects == _REMOVED, reason)


def _sorted(selection: Selection) -> Selection:
    name = selection.source.time
    selection = selection.take(np.lexsort((selection.times, selection.subjects)))
    twins = tied(selection.subjects, selection.times)
    if twins.any() and selection.source.same_time != "keep":
        who = selection.examples(selection.source.id, twins)
        cause = f"A subject has more than one row{' at one time' if name else ''}: {who}."
        remedy = "Keep one, or choose it by `where`."
        otherwise = "If all are measurements or occurrences, add `same_time: keep` to the source."
        selection.refuse(twins, cause, f"{remedy} {otherwise if name else 'Visits need a `time`.'}")
    return selection
