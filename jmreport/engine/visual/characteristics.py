"""The table of subjects: their values at entry, and how their follow-up ended."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jmreport.checks.visual.bands import Summaries
from jmreport.checks.visual.groups import FEWEST, FEWEST_COUNTED, Arms
from jmreport.checks.visual.scales import Scale
from jmreport.data import Cohort
from jmreport.data.readers.values import level_label
from jmreport.model.arrays import Bools, Floats
from jmreport.model.dataset import ROUNDING, Dataset
from jmreport.results.visual.description import Cell, Characteristic

MOST_LEVELS = 8


def characteristics(cohort: Cohort, summaries: Summaries) -> Iterator[Characteristic]:
    arms, data = summaries.arms, cohort.dataset
    for each in cohort.at_entry:
        if each.column.casefold() == (arms.treatment or "").casefold():
            continue
        name = f"{each.column} ({each.part})" if each.part else each.column
        rows = _Rows(arms, "covariate", name)
        if each.is_factor:
            codes, words = np.unique(each.values[~np.isnan(each.values)]), each.kind.words
            labels = {c: words[int(c)] if words else level_label(c, each.kind) for c in codes}
            yield from rows.levels(each.values, labels, each.kind.binary)
        else:
            yield from rows.quartiles(each.values)
    for scale in (each.scale for each in summaries.endpoints if each.scale.endpoint.repeated):
        values, rows = _at_entry(scale, data), _Rows(arms, "endpoint", scale.endpoint.name)
        # Where most subjects are first measured later, the endpoint has no baseline.
        if np.isnan(values).mean() > 0.5:
            continue
        if scale.is_categorical and scale.endpoint.trials is None:
            labels = {float(k): level for k, level in enumerate(scale.levels or ("0", "1"))}
            yield from rows.levels(values, labels, not scale.levels)
        else:
            yield from rows.quartiles(scale.shown(values), scale.label)
    if (follow_up := data.follow_up) is None:
        return
    if follow_up.entry.any():
        yield from _Rows(arms, "time", "entry").quartiles(follow_up.entry)
    yield from _Rows(arms, "time", "at_risk").quartiles(follow_up.time - follow_up.entry)
    endings = [("event", c.name, follow_up.cause == k) for k, c in enumerate(cohort.causes)]
    endings += [("censored", status, who) for status, who in cohort.censored_as.items()]
    apart = not any(_gives_away(arms, who) for *_, who in endings)
    for kind, name, who in endings:
        yield _Rows(arms, kind, name).counted(who, apart)
    for k, cause in enumerate(cohort.recurrent, len(cohort.causes)):
        who = follow_up.counts(k) > 0
        apart = not (_gives_away(arms, who) or _gives_away(arms, ~who))
        yield _Rows(arms, "recurrent", cause.name).counted(who, apart)


def _at_entry(scale: Scale, data: Dataset) -> Floats:
    """Each subject's last measurement up to its entry, or NaN."""
    rows, values = data.measurements[scale.place], np.full(len(data), np.nan)
    entry = np.zeros(len(data)) if data.follow_up is None else data.follow_up.entry
    rows = rows.where(rows.time <= entry[rows.unit] * (1 + ROUNDING))
    rows = rows.where(np.diff(rows.unit, append=len(data)) > 0)
    values[rows.unit] = scale.per_trial(rows.y, rows.unit, rows)
    return values


def _gives_away(arms: Arms, who: Bools) -> bool:
    counts = np.bincount(arms.codes[who])
    return arms.aggregate and bool(((counts > 0) & (counts < FEWEST_COUNTED)).any())


@dataclass(frozen=True)
class _Rows:
    """Of one characteristic. A count that is withheld would follow from its other rows, so all of
    them are given by arm or none is."""

    arms: Arms
    kind: Any
    name: str

    def quartiles(self, values: Floats, scale: str = "") -> Iterator[Characteristic]:
        known = ~np.isnan(values)

        def cell(own: Floats) -> Cell:
            own = own[~np.isnan(own)]
            enough = len(own) >= (FEWEST if self.arms.aggregate else 1)
            quartiles = tuple(np.quantile(own, [0.25, 0.5, 0.75])) if enough else ()
            return Cell(quartiles=quartiles)

        by_arm = tuple(cell(values[who]) for who in self.arms.members if self.arms.treatment)
        yield Characteristic(
            kind=self.kind,
            name=self.name,
            level=scale,
            summary="quartiles",
            by_arm=by_arm,
            overall=cell(values),
        )
        if not known.all():
            yield self.counted(~known, not _gives_away(self.arms, ~known), "missing")

    def levels(
        self, values: Floats, labels: dict[float, str], binary: bool
    ) -> Iterator[Characteristic]:
        """Of a binary column, the upper level alone. Of many levels, the commonest."""
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        common = counts >= (FEWEST_COUNTED if self.arms.aggregate and not binary else 1)
        codes, counts = codes[common], counts[common]
        most = MOST_LEVELS - (len(codes) > MOST_LEVELS)
        codes = np.sort(codes[np.argsort(-counts, kind="stable")[:most]])
        groups = [("level", labels[code], values == code) for code in codes]
        groups += [("other_levels", "", ~np.isin(values, codes) & ~np.isnan(values))]
        groups += [("missing", "", np.isnan(values))]
        apart = not any(_gives_away(self.arms, who) for *_, who in groups)
        for summary, level, who in groups[binary and len(codes) > 1 :]:
            if who.any():
                yield self.counted(who, apart, summary, level)

    def counted(
        self, who: Bools, apart: bool, summary: Any = "level", level: str = ""
    ) -> Characteristic:
        def cell(own: Bools) -> Cell:
            return Cell(count=int(own.sum()), share=own.mean())

        members = self.arms.members if apart and self.arms.treatment else ()
        return Characteristic(
            kind=self.kind,
            name=self.name,
            level=level,
            summary=summary,
            by_arm=tuple(cell(who[own]) for own in members),
            overall=cell(who),
        )
