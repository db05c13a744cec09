"""Each subject's covariates at entry, for the table of subjects."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from jmreport.data.formulas.design import Indicators, TermColumns
from jmreport.data.readers.values import ValueKind
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.spec.syntax.formula import Variable


@dataclass(frozen=True, eq=False)
class AtEntry:
    column: str
    part: str
    """The first endpoint or event that uses it, where its name has other values elsewhere."""
    values: Floats
    kind: ValueKind
    is_factor: bool


def covariates_at_entry(
    formulas: Iterable[tuple[str, dict[Variable, TermColumns]]], data: Dataset
) -> tuple[AtEntry, ...]:
    """The `formulas` come with the name of their endpoint or event."""
    entry = np.zeros(len(data)) if data.follow_up is None else data.follow_up.entry
    found: dict[tuple[str, bytes], tuple[str, Floats, ValueKind]] = {}
    factors = set()
    for part, term in ((part, term) for part, terms in formulas for term in terms.values()):
        for name, steps in term.columns:
            values = steps.at(data.subjects, entry)
            found.setdefault((name, values.tobytes()), (part, values, steps.kind))
            coded = isinstance(term.basis, Indicators) and term.value.payload is steps
            if coded or steps.kind.labels or steps.kind.binary:
                factors.add(name)
    uses = Counter(name for name, _ in found)
    return tuple(
        AtEntry(name, part * (uses[name] > 1), values, kind, name in factors)
        for (name, _), (part, values, kind) in found.items()
    )
