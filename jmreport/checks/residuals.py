"""Each endpoint's residuals: distribution, dispersion, zeros, serial correlation and trends."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from jmreport.checks.base import Details, Value, Values, scatter
from jmreport.checks.centring import DependenceCheck, Randomized
from jmreport.checks.quantile_residuals import Residuals, residuals
from jmreport.checks.sample import Sample
from jmreport.checks.variogram import LagBins, variograms
from jmreport.inference import summaries
from jmreport.model.arrays import Floats, Ints
from jmreport.results.checks import Label


def uniformity(sample: Sample, j: int, found: Residuals) -> Iterator[tuple[str, Value]]:
    """What holds of any kind of residual under the model."""
    if not (rows := len(found.rows)):
        return
    positions = summaries.qq_positions(len(sample.study.cohort.dataset.measurements[j]))

    @summaries.in_parts
    def all_three(values: Floats) -> Floats:
        r = np.sort(values, axis=1)
        return np.column_stack(
            [summaries.quantiles(r, positions), summaries.histogram(r), r.var(axis=1)]
        )

    qq, densities, variances = np.hsplit(all_three(found.values), [len(positions), -1])
    yield "qq", Value.averaged(qq, rows, positions)
    yield "histogram", Value.averaged(densities, rows, summaries.BIN_CENTRES)
    yield "dispersion", Value.averaged(variances, rows)


def serial_correlations(sample: Sample, found: dict[int, Residuals]) -> Randomized:
    """Of each residual with the same subject's next."""
    return {
        Label(kind="serial_correlation", of=(sample.name(j),)): (
            summaries.in_parts(partial(_with_next, r.successive))(r.values),
            len(r.successive),
        )
        for j, r in found.items()
        if len(r.successive)
    }


def _with_next(rows: Ints, values: Floats) -> Floats:
    return summaries.correlation(values.take(rows, axis=1), values.take(rows + 1, axis=1))


@dataclass(frozen=True)
class ResidualCheck(DependenceCheck):
    against: tuple[str, ...]
    by: tuple[str, ...]
    lag_bins: tuple[LagBins, ...]
    """Of every endpoint of the study."""

    def within_subjects(self, sample: Sample, found: dict[int, Residuals]) -> Randomized:
        return serial_correlations(sample, found) | variograms(self.lag_bins, sample, found)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        values: Values = {}
        every = residuals(sample, self.plan.target, self.endpoints, rng)
        repeated = {j: found for j, found in every.items() if len(found.successive)}
        serial = self.centred(sample, repeated, self.within_subjects, rng)
        for j, found in every.items():
            of, rows = (sample.name(j),), len(found.rows)
            if not rows:
                continue
            values |= {Label(kind=kind, of=of): v for kind, v in uniformity(sample, j, found)}
            values |= {label: value for label, value in serial.items() if label.of == of}
            if sample.study.cohort.endpoints[j].family.counts:
                values[Label(kind="zeros", of=of)] = _excess_zeros(found)
            for axis in self.against:
                x = _axis(sample, j, found, axis)
                if _varies(x):
                    at, mean, sd = summaries.smooth(found.values, x)
                    values[Label(kind="trend", of=of, against=axis)] = Value.averaged(
                        mean, rows, at
                    )
                    values[Label(kind="spread", of=of, against=axis)] = Value.averaged(sd, rows, at)
            for column in self.by:
                for group, value in _group_means(sample, j, found, column):
                    values[Label(kind="mean", of=of, group=group)] = value
        return values

    def duplicates(self, sample: Sample, rng: np.random.Generator) -> set[Label]:
        """An axis counts through its ranks, and under `~ time` the fitted value has time's."""
        repeated = set()
        for j, found in residuals(sample, self.plan.target, self.endpoints, rng).items():
            axes = {axis: np.atleast_2d(_axis(sample, j, found, axis))[0] for axis in self.against}
            ranks = {a: summaries.axis_ranks(x) for a, x in axes.items() if _varies(x)}
            for first, second in combinations(sorted(ranks, key=lambda a: a == "fitted"), 2):
                if any(np.allclose(ranks[first], r) for r in (ranks[second], 1 - ranks[second])):
                    label = partial(Label, of=(sample.name(j),), against=second)
                    repeated |= {label(kind="trend"), label(kind="spread")}
        return repeated

    def details(self, sample: Sample, rng: np.random.Generator) -> Details:
        cohort, tables, scatters = sample.study.cohort, [], []
        for j, found in residuals(sample, self.plan.target, self.endpoints, rng).items():
            endpoint, rows = cohort.endpoints[j], found.rows
            levels = cohort.levels.get(endpoint.name)
            columns = {
                "subject": np.array(cohort.subject_ids)[rows.unit],
                "time": rows.time if endpoint.repeated else np.nan,
                "endpoint": endpoint.name,
                "observed": np.array(levels)[rows.y.astype(np.intp)] if levels else rows.y,
                "pit_lower": np.atleast_2d(found.jump.lower)[0],
                "pit_upper": np.atleast_2d(found.jump.upper)[0],
                "residual": found.values[0],
            }
            tables.append(pd.DataFrame(columns))
            axis = "time" if endpoint.repeated else "fitted"
            x = np.atleast_2d(_axis(sample, j, found, axis))[0]
            scatters.append(scatter((endpoint.name,), axis, x, found.values[0]))
        return Details(tuple(scatters), pd.concat(tables, ignore_index=True))


def _varies(x: Floats) -> bool:
    return bool(x.size and np.ptp(x) > 1e-9 * np.abs(x).max())


def _axis(sample: Sample, j: int, found: Residuals, name: str) -> Floats:
    built_in = {"time": found.rows.time, "fitted": found.fitted}
    if name in built_in:
        return built_in[name]
    subjects = sample.data.subjects[found.rows.unit]
    return sample.study.cohort.column(name, subjects, found.rows.time, j)


def _excess_zeros(found: Residuals) -> Value:
    """The share of zeros, less the share that the model predicts."""
    y = found.rows.y
    predicted = np.atleast_2d(found.predictive.tails(np.zeros(len(y)))[0]).mean(axis=1)
    # A share moves in steps of 1/n, not 1/√n: one zero where none is due is a finding.
    return Value.averaged(np.mean(y == 0) - predicted, len(y) ** 2)


def _group_means(
    sample: Sample, j: int, found: Residuals, column: str
) -> Iterator[tuple[str, Value]]:
    subjects = sample.data.subjects[found.rows.unit]
    codes, labels = sample.study.cohort.grouping(column, subjects, found.rows.time, j)
    counts = np.bincount(codes, minlength=len(labels))
    sums = summaries.binned_sums(codes, len(labels), found.values)
    for code in np.flatnonzero(counts):
        yield (
            f"{column}={labels[code]}",
            Value.averaged(sums[:, code] / counts[code], int(counts[code])),
        )
