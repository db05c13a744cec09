"""An endpoint's percentiles or shares, within each arm's bins of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.checks.visual.groups import Arms, distinct, even_cuts
from jmreport.checks.visual.scales import Scale
from jmreport.inference.summaries import binned_sums, ratio
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Dataset, Measurements
from jmreport.results.visual.courses import Course, EndpointCourses, Series, SeriesKind

PERCENTILES = (90, 50, 10)
MOST_LEVELS = 3
MANY_ZEROS = 0.1


@dataclass(frozen=True, eq=False)
class EndpointSummary:
    """The observed data settle its bins and its series."""

    scale: Scale
    arms: Arms
    cuts: dict[int, Floats]
    """By arm, for those that have enough measurements."""
    series: tuple[tuple[SeriesKind, str], ...]
    """Any percentiles come first, and the count of measurements last."""

    @staticmethod
    def of(scale: Scale, arms: Arms, data: Dataset) -> EndpointSummary:
        rows, cuts = data.measurements[scale.place], {}
        shared = even_cuts(rows.time)
        for arm in range(len(arms.labels)):
            own = rows.where(arms.codes[rows.unit] == arm)
            if (filled := arms.filled(shared, own.time, own.unit)) is not None:
                cuts[arm] = filled
        return EndpointSummary(scale, arms, cuts, (*_series(scale, rows), ("measurements", "")))

    def values(self, data: Dataset) -> Iterator[Floats]:
        """For each arm, (series, bins) on the model's scale. An empty bin has NaN."""
        scale, rows = self.scale, data.measurements[self.scale.place]
        subjects = data.subjects[rows.unit]
        y, arms = scale.per_trial(rows.y, subjects, rows), self.arms.codes[subjects]
        averaged = [
            self._averaged(kind, of, y, subjects, rows)
            for kind, of in self.series[:-1]
            if kind != "percentile"
        ]
        for arm, cuts in self.cuts.items():
            own = arms == arm
            bins = np.searchsorted(cuts, rows.time[own])
            sizes = np.bincount(bins, minlength=len(cuts) + 1)
            means = [
                ratio(binned_sums(bins, len(sizes), v[own].astype(float))[0], 1.0 * sizes)
                for v in averaged
            ]
            if not scale.is_categorical:
                shares = 0.5 + scale.direction * (np.array(PERCENTILES) / 100 - 0.5)
                means = [*_quantiles(y[own], bins, sizes, shares), *means]
            yield np.array([*means, sizes], float)

    def _averaged(
        self, kind: SeriesKind, of: str, y: Floats, subjects: Ints, rows: Measurements
    ) -> Floats | Bools:
        match kind:
            case "at_least":
                return y >= self.scale.levels.index(of)
            case "zero":
                return np.asarray(y == 0)
            case "below_limit" | "above_limit":
                side = _sides(self.scale, subjects, rows)
                return np.asarray(side == (1 if kind == "above_limit" else -1))
        return y

    def record(self, data: Dataset, numbers: Sequence[Floats]) -> EndpointCourses:
        """For each arm, `numbers` has `values` of the data, stacked on any lower ends, medians and
        upper ends of the bands."""
        scale, rows, courses = self.scale, data.measurements[self.scale.place], []
        for (arm, cuts), block in zip(self.cuts.items(), numbers, strict=True):
            own = rows.where(self.arms.codes[rows.unit] == arm)
            bins = np.searchsorted(cuts, own.time)
            each = [own.where(bins == k) for k in range(len(cuts) + 1)]
            series = (
                Series.holding(kind, of, self._shown(kind, block[:, k]))
                for k, (kind, of) in enumerate(self.series)
            )
            courses.append(
                Course(
                    arm=self.arms.labels[arm],
                    times=tuple(float(np.median(part.time)) for part in each),
                    subjects=tuple(distinct(part.unit) for part in each),
                    cuts=tuple(cuts),
                    series=tuple(series),
                )
            )
        return EndpointCourses(
            endpoint=scale.endpoint.name,
            scale=scale.label,
            transformed=scale.inverse is not None,
            courses=tuple(courses),
        )

    def _shown(self, kind: SeriesKind, numbers: Floats) -> Floats:
        if kind != "percentile":
            return numbers
        # A falling transformation swaps the ends of a band.
        return self.scale.shown(np.vstack([numbers[:1], numbers[1:][:: self.scale.direction]]))


def _series(scale: Scale, rows: Measurements) -> Iterator[tuple[SeriesKind, str]]:
    if scale.levels:
        count = len(scale.levels) - 1
        # Of many levels, those nearest the quartiles.
        quartiles = np.quantile(rows.y, np.arange(1, MOST_LEVELS + 1) / (MOST_LEVELS + 1))
        codes = range(1, count + 1) if count <= MOST_LEVELS else np.clip(quartiles + 1, 1, count)
        yield from (("at_least", scale.levels[k]) for k in sorted(set(map(int, codes))))
    elif scale.is_share:
        yield "share", ""
    else:
        yield from (("percentile", str(each)) for each in PERCENTILES)
        if scale.endpoint.family.counts and np.mean(rows.y == 0) >= MANY_ZEROS:
            yield "zero", ""
        sides = _sides(scale, rows.unit, rows)
        if (sides < 0).any():
            yield "below_limit", ""
        if (sides > 0).any():
            yield "above_limit", ""


def _sides(scale: Scale, subjects: Ints, rows: Measurements) -> Ints:
    """−1 at a lower limit of the scale that is shown, 1 at an upper one, and else 0."""
    sides = scale.endpoint.family_at(subjects, rows.time).sides(rows.y)
    return np.zeros(len(rows), np.intp) if sides is None else scale.direction * sides


def _quantiles(y: Floats, bins: Ints, sizes: Ints, shares: Floats) -> Floats:
    """(shares, bins), interpolated as R does by default."""
    ordered = np.concatenate([*(np.sort(y[bins == k]) for k in range(len(sizes))), [np.nan]])
    within = shares[:, None] * (sizes - 1)
    first, low = np.cumsum(sizes) - sizes, np.floor(within).astype(np.intp)
    below, above = ordered[first + low], ordered[first + np.ceil(within).astype(np.intp)]
    return np.asarray(np.where(sizes > 0, below + (within - low) * (above - below), np.nan))
