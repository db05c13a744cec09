"""Counts that vary more than Poisson counts do."""

from collections.abc import Iterator

from jmreport.repairs.edits import Edit, Repairable

_WIDER = {
    "poisson": "negative_binomial",
    "zero_inflated_poisson": "zero_inflated_negative_binomial",
}


def edits(model: Repairable) -> Iterator[Edit]:
    yield from model.with_families(_WIDER)
