"""Values heaped at a floor or a ceiling, which are better taken as censored there."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jmreport.repairs.edits import CONTINUOUS, Edit, Repairable

LEAST_HEAP, NEIGHBOURS = 5, 10


def edits(model: Repairable) -> Iterator[Edit]:
    """A censored value has a probability where it had a density f. To compare the two, the old
    model gives it the probability f δ, where δ is the usual gap between the values next to it."""
    for part, raw in zip(model.endpoint_parts, model.cohort.raw_responses, strict=True):
        values, counts = np.unique(raw.values, return_counts=True)
        if not raw.is_column or len(values) < CONTINUOUS:
            continue
        for key, side, does in (("lower", -1, "a floor"), ("upper", 1, "a ceiling")):
            inward, heap = values[::-side], int(counts[::-side][0])
            if heap >= LEAST_HEAP and side not in raw.censoring:
                limit, gap = float(inward[0]), np.median(np.abs(np.diff(inward[:NEIGHBOURS])))
                edit = part.edit(f"censor it at {does} of {limit:.15g}", limits={key: limit})
                yield replace(edit, beyond=1, log_measure=-heap * float(np.log(gap)))
