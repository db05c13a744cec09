"""What follow-up holds beside its end: the interval in which a terminal event lies, and the
occurrences of each recurrent event."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from jmreport.data.cohort.follow_up import one_a_subject, time_reader, unread_times
from jmreport.data.designs.scope import Scope
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.ties import tied
from jmreport.data.sources.times import time_in_where
from jmreport.errors import Problem
from jmreport.model.arrays import Floats
from jmreport.model.dataset import ROUNDING, FollowUp, Occurrences
from jmreport.spec import SpecFile, limits
from jmreport.spec.sources import Source
from jmreport.spec.survival import EXACT, RecurrentSettings


def with_intervals(
    spec_file: SpecFile, follow_up: FollowUp, records: Scope, *, whole_file: bool
) -> tuple[FollowUp, dict[str, Floats]]:
    """With the last time at which each terminal event had not yet happened. Also, by event, for
    how long each subject without it was followed after being last seen free of it."""
    survival, after = spec_file.spec.survival, follow_up.time.copy()
    assert survival is not None
    problems, unconfirmed = records.selections[0].build_log.problems, {}
    for k, (name, event) in enumerate(survival.events.items()):
        if event.after is None or event.after == EXACT or k not in follow_up.cause:
            continue
        with problems.gathering(), spec_file.at("survival", "events", name, "after"):
            owner, clock = time_reader(event.after, records.selections, whole_file)
            cells = clock.read(event.after, owner)
            owner, cells = owner.take(~np.isnan(cells)), cells[~np.isnan(cells)]
            own = follow_up.cause[owner.subjects] == k
            entry, end = follow_up.entry[owner.subjects], follow_up.time[owner.subjects]
            early = ~own & (cells < end * (1 - ROUNDING))
            unconfirmed[name] = np.zeros(len(after))
            unconfirmed[name][owner.subjects[early]] = (end - np.maximum(cells, entry))[early]
            owner, cells = owner.take(own), cells[own]
            one_a_subject(owner, event.after, cells, len(after))
            what = f"The last time free of {name} ({event.after})"
            after[owner.subjects] = _interval_starts(owner, cells, follow_up, what)
    return replace(follow_up, after=after if (after < follow_up.time).any() else None), unconfirmed


def _interval_starts(rows: Selection, after: Floats, follow_up: FollowUp, what: str) -> Floats:
    entry, time = follow_up.entry[rows.subjects], follow_up.time[rows.subjects]
    rows.refuse(
        after > time * (1 + ROUNDING),
        f"{what} is later than the time at which the event was found.",
        "Check that both have one unit and origin. For an exact time, leave the cell empty.",
    )
    rows.refuse(
        after < 0,
        f"{what} is negative.",
        "For an event that was found at the first look, give the start of follow-up.",
    )
    rows.refuse(
        (after >= 0) & (after < entry * (1 - ROUNDING)),
        f"{what} is before the subject's entry.",
        "Everyone is free of the event at entry, so give the time of entry.",
    )
    return np.where(after >= time * (1 - ROUNDING), time, np.maximum(after, entry))


def unknown_gap_clocks(spec_file: SpecFile, follow_up: FollowUp) -> Iterator[Problem]:
    spec, late = spec_file.spec, np.count_nonzero(follow_up.entry > 0)
    for name, event in spec.recurrent.items():
        if event.timescale == "gap" and late:
            cause = (
                f"Gap time counts from the last occurrence, which is not known for those who enter "
                f"after time 0: {late:,} of {len(follow_up.entry):,} subjects."
            )
            remedy = "Use `timescale: total`, or count every time from the subject's entry."
            yield spec_file.problem(("recurrent", name, "timescale"), cause, remedy)


def with_recurrences(
    spec_file: SpecFile, follow_up: FollowUp, selections: Mapping[Source, Selection]
) -> FollowUp:
    spec = spec_file.spec
    next(iter(selections.values())).build_log.problems.extend(
        unknown_gap_clocks(spec_file, follow_up)
    )
    recurrences = {
        k: read_occurrences(name, event, selections[event.data], follow_up)
        for k, (name, event) in enumerate(spec.hazards.items())
        if isinstance(event, RecurrentSettings)
    }
    return replace(follow_up, recurrences=recurrences)


def read_occurrences(
    name: str, event: RecurrentSettings, rows: Selection, follow_up: FollowUp
) -> Occurrences:
    """`rows` are joined to the subjects. Those with a problem, which is noted, are left out."""
    entry, end = follow_up.entry[rows.subjects], follow_up.time[rows.subjects]
    times = np.where((rows.times > end) & (rows.times <= end * (1 + ROUNDING)), end, rows.times)
    time = time_in_where(rows)
    rows.refuse(
        np.isnan(times) & ~unread_times(rows),
        f"An occurrence of {name} has no time ({rows.source.time}).",
        "Fill it in. If such a row stands for a subject with no occurrence, add "
        f"`where: not missing({time})`.",
    )
    rows.refuse(
        times > end,
        f"An occurrence of {name} is after the end of the subject's follow-up.",
        "Check that both times have one unit, origin and rounding, or remove the row by `where`.",
    )
    rows.refuse(
        times <= entry,
        f"An occurrence of {name} is not after the start of the subject's follow-up.",
        "Remove an earlier one by `where`. Give one on the first day a time within that day.",
    )
    within = (times > entry) & (times <= end)
    rows, times = rows.take(within), times[within]
    if event.timescale == "gap":
        reported = tied(rows.subjects, rows.times) & (rows.source.same_time != "keep")
        rows.refuse(
            tied(rows.subjects, times) & ~reported,
            f"A subject has two occurrences of {name} at one time, and gap time has no gap of 0.",
            "Keep one, give each its own time, or use `timescale: total`.",
        )
    rows.refuse(
        np.bincount(rows.subjects)[rows.subjects] > limits.OCCURRENCES,
        f"A subject has over {limits.OCCURRENCES:,} occurrences of {name}, which is the limit.",
        "Model an event that is so frequent as an endpoint of counts, one for each period.",
    )
    return Occurrences.at(rows.subjects, times)
