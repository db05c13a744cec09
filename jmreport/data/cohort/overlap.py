"""Which new patients are really the study's own subjects.

An id alone cannot say: two cohorts may both count from 1, and a copy may have been renumbered.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Bools
from jmreport.model.dataset import Dataset
from jmreport.model.design import Cause

RARE = 0.05
FEWEST_AGREEING = 3
TELLING = 6
"""A record with this many different numbers does not recur by chance."""
SURELY_SOME = 10
"""An expected count that does not come out as zero by chance."""

Key = tuple[float, ...]


@dataclass(frozen=True)
class Identities:
    """Three keys for each subject, in single precision, which a change of file format keeps."""

    ids: Sequence[str]
    starts: list[Key]
    """The hazards' covariates and the first measurements, which longer follow-up leaves alone."""
    ends: list[Key]
    """Those covariates, and when and how follow-up ended."""
    records: list[Key]
    """That, and every measurement."""

    @staticmethod
    def of(ids: Sequence[str], data: Dataset, causes: Sequence[Cause]) -> Identities:
        follow_up, everyone = data.follow_up, np.arange(len(data))
        assert follow_up is not None
        entry = follow_up.entry[:, None]
        covariates = np.hstack([c.design.at(data.subjects, entry).covariates[:, 0] for c in causes])
        ending = np.column_stack([covariates, follow_up.time, follow_up.cause])
        starts, ends = (
            [tuple(row) for row in t.astype("f4").tolist()] for t in (covariates, ending)
        )
        records = ends.copy()
        for rows in data.measurements:
            values = np.split(rows.y.astype("f4"), np.searchsorted(rows.unit, everyone[1:]))
            for k, own in enumerate(values):
                starts[k] += tuple(own[:1].tolist())
                records[k] += tuple(own.tolist())
        return Identities(ids, starts, ends, records)


def in_study(new: Identities, study: Identities) -> Bools:
    """For each new patient, whether it cannot be told apart from the study's subjects."""
    found = _copied(new.records, study.records)
    place = {subject: k for k, subject in enumerate(study.ids)}
    shared = {k: place[subject] for k, subject in enumerate(new.ids) if subject in place}
    if _same_people(shared, new.starts, study.starts) or _same_people(shared, new.ends, study.ends):
        found[list(shared)] = True
    return found


def _same_people(shared: dict[int, int], new: list[Key], study: list[Key]) -> bool:
    """Whether shared ids mostly agree, among the keys too rare in the study to agree by chance."""
    counts, most = Counter(study), max(RARE * len(study), 1)
    agree = [new[k] == study[j] for k, j in shared.items() if counts[study[j]] <= most]
    return sum(agree) > len(agree) / 2 and sum(agree) >= min(FEWEST_AGREEING, len(shared))


def _copied(new: list[Key], study: list[Key]) -> Bools:
    """Whole records that the study has too, whatever their ids."""
    counts = Counter(study)
    holders = np.array([counts[record] for record in new])
    lone, pairs = (list(counts.values()).count(size) for size in (1, 2))
    # By Good and Turing's estimate, a stranger matches no record about as often as a study subject
    # is alone, and a lone record about as often as one has a twin. The second has a wide margin.
    unmatched, matched = len(new) / len(study) * np.array([lone, 2 * (pairs + 3 * pairs**0.5 + 3)])
    if np.sum(holders == 1) > 2 * matched + 2 or (holders.all() and unmatched > SURELY_SOME):
        # Copies of common records, such as those censored at the end, hide among the strangers.
        return (holders > 0) | np.any(holders > 1)
    return np.array([counts[record] == 1 and len(set(record)) >= TELLING for record in new])
