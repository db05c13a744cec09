"""More zeros than the counts' law gives."""

from collections.abc import Iterator

from jmreport.repairs.edits import Edit, Repairable

_INFLATED = {
    "poisson": "zero_inflated_poisson",
    "negative_binomial": "zero_inflated_negative_binomial",
}


def edits(model: Repairable) -> Iterator[Edit]:
    for edit in model.with_families(_INFLATED):
        if not model.cohort.dataset.measurements[model.place(edit.target)].y.all():
            yield edit
