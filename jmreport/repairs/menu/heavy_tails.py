"""More outlying values than normal errors give."""

from collections.abc import Iterator

from jmreport.repairs.edits import Edit, Repairable


def edits(model: Repairable) -> Iterator[Edit]:
    yield from model.with_families({"gaussian": "student_t"})
