"""The simulated reference: each replicate is drawn, refitted, reduced to statistics and let go."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter

import numpy as np

from jmreport.checks.base import Check, Value, Values
from jmreport.checks.reference.given_visits import visit_summaries
from jmreport.checks.sample import Memo, Sample
from jmreport.failures import Failure, attempt
from jmreport.inference.optimize import NotConverged
from jmreport.inference.refit import Refit, refitted
from jmreport.inference.study import Study
from jmreport.inference.summaries import ratio
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Scheme
from jmreport.model.simulation.recurrences import Explosive
from jmreport.results.checks import Label
from jmreport.seeds import OBSERVED

TOO_EXTREME = "the estimates are too extreme to compute the statistic"
REESTIMATES = "estimands"
Reestimate = Callable[[Refit], Floats]
"""Takes further numbers from a refit, which are kept beside the readings and are not judged."""
SUMMARIES = "visual"
Summarize = Callable[[Dataset], Floats]
"""Likewise from a simulated data set, whether or not it can then be refitted."""


@dataclass(frozen=True)
class Reading:
    """One check on one replicate: the centred statistics end to end, and each one's noise."""

    values: Floats
    noise: Floats
    failure: str | None = None
    seconds: float = field(default=0.0, compare=False)
    observed: Floats | None = None
    """Under `posterior`: the observed data's statistics, at this replicate's draw."""
    visits: Floats | None = None
    """How the visits followed the outcomes, if the check is judged given that."""

    @property
    def stored(self) -> Floats:
        """What the run folder keeps of it, which depends on no other replicate."""
        return self.values if self.observed is None else self.values - self.observed


@dataclass(frozen=True)
class Layout:
    """The statistics that a check has on the observed data, and so must have on each replicate."""

    labels: tuple[Label, ...]
    sizes: tuple[int, ...]

    @staticmethod
    def of(observed: Values) -> Layout:
        return Layout(tuple(observed), tuple(len(value.values) for value in observed.values()))

    def read(self, values: Values, failure: str | None = None, seconds: float = 0.0) -> Reading:
        found = [
            values.get(label) or Value(np.full(size, np.nan))
            for label, size in zip(self.labels, self.sizes, strict=True)
        ]
        flat = np.concatenate([np.empty(0), *(value.centred for value in found)])
        return Reading(flat, np.array([value.noise for value in found]), failure, seconds)

    def split(self, flat: Floats) -> list[Floats]:
        """Each statistic's columns."""
        return np.split(flat, np.cumsum(self.sizes), axis=-1)[:-1]


def measure(check: Check, sample: Sample) -> Values:
    rng = sample.study.randomization_stream(check.plan.id).generator(sample.index)
    return check.measure(sample, rng)


def observed_values(check: Check, sample: Sample) -> Values:
    """They settle which statistics the check has, and each of those counts once."""
    rng = sample.study.randomization_stream(check.plan.id).generator(sample.index)
    duplicates = check.duplicates(sample, rng)
    return {label: v for label, v in measure(check, sample).items() if label not in duplicates}


def observed_samples(study: Study, checks: Sequence[Check], index: int) -> dict[str, Sample]:
    """By the id of each check. Those with the same estimates share one. Raises NotConverged."""
    samples = Sample.observed(study, (check.plan.reference for check in checks), index)
    return {check.plan.id: samples[check.plan.reference] for check in checks}


def templates_of(study: Study, checks: Sequence[Check]) -> dict[str, Values]:
    """Which statistics each check has, and of what kind. Raises NotConverged."""
    samples = observed_samples(study, checks, OBSERVED)
    return {check.plan.id: observed_values(check, samples[check.plan.id]) for check in checks}


def summaries_for(check: Check, sample: Sample) -> Floats | None:
    """Under any other reference, the error of the estimates swamps what they would explain."""
    wanted = check.plan.rests_on_visits and check.plan.reference == "refit"
    return sample.memo.once("visits", lambda: visit_summaries(sample)) if wanted else None


def read(check: Check, layout: Layout, sample: Sample, seconds_before: float = 0.0) -> Reading:
    started, failure = perf_counter(), None
    try:
        values = measure(check, sample)
    except FloatingPointError, np.linalg.LinAlgError:
        values, failure = {}, TOO_EXTREME
    except Explosive as stopped:
        values, failure = {}, stopped.cause
    visits = summaries_for(check, sample)
    reading = layout.read(values, failure, seconds_before + perf_counter() - started)
    return replace(reading, visits=visits)


def sharing_replicates(checks: Sequence[Check]) -> list[tuple[Check, ...]]:
    groups: dict[tuple[str, Scheme], list[Check]] = {}
    for check in checks:
        groups.setdefault((check.plan.reference, check.scheme), []).append(check)
    return [tuple(group) for group in groups.values()]


@dataclass(frozen=True)
class Reference:
    """The checks that share replicates, since they have one reference and one follow-up scheme."""

    study: Study
    checks: tuple[Check, ...]
    layouts: tuple[Layout, ...]
    reestimate: Reestimate | None = None
    summarize: Summarize | None = None

    @property
    def name(self) -> str:
        return self.checks[0].plan.reference

    @property
    def scheme(self) -> Scheme:
        return self.checks[0].scheme

    def simulated(self, index: int) -> tuple[Dataset, Floats]:
        """The data set of replicate `index`, counted from 1, and the parameters behind it."""
        rng = self.study.replicate_stream(self.name, self.scheme).generator(index)
        theta = self.study.fit.theta
        if self.name == "posterior":
            assert self.study.posterior is not None
            theta = self.study.posterior.spread_evenly(index)
        return self.study.simulated(theta, self.scheme, rng), theta

    def sample(self, index: int, by_schedule: Memo | None = None) -> Sample:
        """Raises NotConverged or Explosive."""
        return self._sample(*self.simulated(index), index, by_schedule)

    def _sample(self, data: Dataset, theta: Floats, index: int, by_schedule: Memo | None) -> Sample:
        if self.name == "refit" and self.study.refits_roughly:
            return Sample(self.study, data, self.study.working.estimates(data), index)
        if self.name == "refit":
            refit = refitted(self.study.fit, data)
            return Sample(self.study, data, refit.theta, index, refit=refit)
        if self.name == "posterior" or self.scheme is Scheme.SIMULATED or by_schedule is None:
            by_schedule = Memo()
        return Sample(self.study, data, theta, index, by_schedule)

    def __call__(self, indices: Sequence[int]) -> list[dict[str, Reading | Failure]]:
        by_schedule = Memo()
        return [self._attempted(index, by_schedule) for index in indices]

    def _attempted(self, index: int, by_schedule: Memo) -> dict[str, Reading | Failure]:
        due = [check for check in self.checks if index <= check.plan.replicates]
        together = attempt(partial(self.readings, index, due, by_schedule))
        if not isinstance(together, Failure):
            return dict(together)
        # Each alone, to find which of them is at fault.
        found: dict[str, Reading | Failure] = {}
        for check in due:
            own = attempt(partial(self.readings, index, [check]), f" in replicate {index}")
            found |= {check.plan.id: own} if isinstance(own, Failure) else own
        return found

    def readings(
        self, index: int, due: Sequence[Check], by_schedule: Memo | None = None
    ) -> dict[str, Reading]:
        layouts = {c.plan.id: layout for c, layout in zip(self.checks, self.layouts, strict=True)}
        started, readings = perf_counter(), dict[str, Reading]()
        try:
            data, theta = self.simulated(index)
            if self.summarize is not None:
                readings[SUMMARIES] = _summarized(self.summarize, data)
            sample = self._sample(data, theta, index, by_schedule)
        except (NotConverged, Explosive) as stopped:
            return readings | {c.plan.id: layouts[c.plan.id].read({}, stopped.cause) for c in due}
        share = (perf_counter() - started) / len(due)
        readings |= {c.plan.id: read(c, layouts[c.plan.id], sample, share) for c in due}
        if self.reestimate is not None and sample.refit is not None:
            readings[REESTIMATES] = Reading(self.reestimate(sample.refit), np.empty(0))
        if self.name == "posterior":
            shared = Memo() if self.scheme is Scheme.SIMULATED else sample.by_schedule
            observed = Sample(self.study, self.study.fit.data, sample.theta, index, shared)
            for check in due:
                name = check.plan.id
                own = read(check, layouts[name], observed, readings[name].seconds)
                readings[name] = replace(readings[name], observed=own.values, seconds=own.seconds)
        return readings


def _summarized(summarize: Summarize, data: Dataset) -> Reading:
    found, none = attempt(partial(summarize, data)), np.empty(0)
    return Reading(none, none, found.cause) if isinstance(found, Failure) else Reading(found, none)


def paired(observed: Values, readings: list[Reading]) -> tuple[Values, list[Reading]]:
    """Under `posterior`, each replicate is to be compared with the observed data at its own draw.

    So the observed value becomes its mean over the draws, and each replicate keeps its distance
    from its own.
    """
    owns = np.array([reading.observed for reading in readings])
    defined = np.isfinite(owns)
    mean = ratio(np.sum(owns, axis=0, where=defined), defined.sum(axis=0).astype(float))
    parts = zip(observed.items(), Layout.of(observed).split(mean), strict=True)
    values = {label: replace(v, values=part + (v.values - v.centred)) for (label, v), part in parts}
    moved = (
        replace(r, values=r.values + (mean - own)) for r, own in zip(readings, owns, strict=True)
    )
    return values, list(moved)
