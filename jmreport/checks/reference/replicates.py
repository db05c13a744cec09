"""The stored form of a check's replicates."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jmreport.checks.reference.simulation import Layout
from jmreport.model.arrays import Floats

CURVE_DIGITS = 6
"""Curves make up nearly all of the columns, and nothing is computed from their stored points."""
POSTERIOR_DRAWS = "posterior-draws"


@dataclass(frozen=True)
class Replicates:
    names: tuple[str, ...]
    on_curves: tuple[bool, ...]
    observed: Floats
    values: Sequence[Floats] | Floats
    failures: Sequence[str | None]

    @staticmethod
    def of(
        layout: Layout,
        observed: Floats,
        values: Sequence[Floats] | Floats,
        failures: Sequence[str | None],
    ) -> Replicates:
        columns = [
            (label.name + f" | {label.group}" * bool(label.group), k, size > 1)
            for label, size in zip(layout.labels, layout.sizes, strict=True)
            for k in range(size)
        ]
        names = tuple(name + f" #{k + 1}" * on_curve for name, k, on_curve in columns)
        return Replicates(names, tuple(each[2] for each in columns), observed, values, failures)

    def texts(self, values: Floats) -> list[str]:
        return [
            "" if math.isnan(value) else f"{value:.{CURVE_DIGITS}}" if on_curve else repr(value)
            for value, on_curve in zip(values.tolist(), self.on_curves, strict=True)
        ]

    def lines(self) -> Iterator[bytes]:
        """As CSV, a row at a time. Row 0 is the observed data."""
        yield _line(["replicate", "failure", *self.names])
        yield _line([0, "", *self.texts(self.observed)])
        for k, (values, failure) in enumerate(zip(self.values, self.failures, strict=True), 1):
            yield _line([k, failure or "", *self.texts(values)])


def _line(cells: Sequence[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode()
