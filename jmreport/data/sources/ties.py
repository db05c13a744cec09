"""Several measurements of one subject at one time, which `same_time: keep` allows."""

from collections import Counter
from collections.abc import Mapping
from hashlib import blake2b

import numpy as np

from jmreport.data.sources.selection import Selection
from jmreport.errors import RefusalError
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Measurements


def tied(subjects: Ints, times: Floats) -> Bools:
    """Of rows that are sorted by subject and time."""
    same = (np.diff(subjects) == 0) & (np.diff(times) == 0)
    return np.asarray(np.append(same, False) | np.append(False, same))[: len(times)]


def order_of_ties(rows: Selection, y: Floats) -> Ints:
    """An order that follows neither the file's nor the values' size, as simulated ties do not.

    A serial statistic would take either for a pattern, so each row is ranked by a hash.
    """
    ranks, seen = np.zeros(len(y), np.int64), Counter[str]()
    for k in np.flatnonzero(tied(rows.subjects, rows.times)):
        row = f"{rows.subjects[k]} {rows.times[k]:.9g} {y[k]:.9g}"
        seen[row] += 1
        ranks[k] = int(blake2b(f"{row} {seen[row]}".encode(), digest_size=7).hexdigest(), 16)
    return np.lexsort((ranks, rows.times, rows.subjects))


def refuse_ties(endpoints: Mapping[str, Measurements], effect: str, remedy: str) -> None:
    for name, rows in endpoints.items():
        if tied(rows.unit, rows.time).any():
            raise RefusalError(f"{name} has several measurements at one time, so {effect}.", remedy)
