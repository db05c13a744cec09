"""The numbers of a panel's marks, as the tables that the HTML keeps under each figure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import NDArray

from jmreport.report.formats import MISSING
from jmreport.report.outline import Outline

# The characters that all of a report's tables may take. A longer table, or one that comes after
# they are spent, lists only its outlying points.
ROOM, MOST_ROWS, OUTLYING = 2_500_000, 5_000, 100


@dataclass(frozen=True)
class Series:
    """Columns of values, by heading, at places on one axis."""

    places: NDArray[np.float64]
    columns: tuple[tuple[str, NDArray[np.float64]], ...]
    names: Sequence[str] = ()
    """Of the places, where they stand for rows or levels."""
    units: Sequence[str] = ()
    """Whose each point is."""


@dataclass(frozen=True)
class Listing:
    series: Series
    rows: Markup
    listed: int
    points: int


def joined(marks: Iterable[Series]) -> Iterator[Series]:
    """Marks that were drawn one at a time, such as a forest's rows, under their shared headings."""
    alike: dict[object, list[Series]] = {}
    for k, mark in enumerate(marks):
        is_single = len(mark.places) == 1 and not mark.units
        alike.setdefault(tuple(dict(mark.columns)) if is_single else k, []).append(mark)
    for some in alike.values():
        values = np.hstack([[column for _, column in mark.columns] for mark in some])
        columns = tuple(zip(dict(some[0].columns), values, strict=True))
        yield Series(np.hstack([mark.places for mark in some]), columns, units=some[0].units)


def side_by_side(marks: Iterable[Series]) -> tuple[Series, ...]:
    """Marks at the same places share a table."""
    tables: dict[object, Series] = {}
    for mark in marks:
        key = (mark.places.tobytes(), tuple(mark.units))
        earlier = tables[key].columns if key in tables else ()
        tables[key] = Series(mark.places, earlier + mark.columns, mark.names, mark.units)
    return tuple(tables.values())


def listing(series: Series, outline: Outline) -> Listing:
    values = np.array([column for _, column in series.columns])
    drawn = np.flatnonzero(np.isfinite(series.places) & np.isfinite(values).any(axis=0))
    shown = drawn
    if len(drawn) > (MOST_ROWS if outline.counts["plotted"] < ROOM else OUTLYING):
        first = np.nan_to_num(values[0, drawn])
        shown = np.sort(drawn[np.argsort(-abs(first - np.median(first)), stable=True)[:OUTLYING]])
    cells = [_texts(column[shown]) for column in (series.places, *values)]
    if series.names:
        cells[0] = [escape(series.names[k]) for k in shown.tolist()]
    if series.units:
        cells.insert(0, [escape(series.units[k]) for k in shown.tolist()])
    # HTML needs no closing tags here, and they would double the size.
    rows = "".join(f"<tr><td>{'<td>'.join(row)}" for row in zip(*cells, strict=True))
    outline.counts["plotted"] += len(rows)
    return Listing(series, Markup(rows), len(shown), len(drawn))


def _texts(values: NDArray[np.float64]) -> list[str]:
    """Four significant digits, and more where the values lie close together. A plain minus sign
    lets them be pasted into a spreadsheet."""
    finite = values[np.isfinite(values)]
    size = np.abs(finite).max(initial=0)
    spread = (np.ptp(finite) if len(finite) else 0) or size or 1
    digits = 4 + min(int(np.log10(max(size / spread, 1))), 8)
    digits = max(digits, min(len(f"{size:.0f}"), 12))
    return [f"{value:z.{digits}g}" if value - value == 0 else MISSING for value in values.tolist()]
